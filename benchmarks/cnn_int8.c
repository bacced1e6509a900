/* The CNN twin in plain int8 C: three convolutions with ReLU, pooling, and a linear classifier. */
#include <stdint.h>

#include "weights.h" /* weights0..3 as (out, down, across, in), bias0..3, and SHIFT0..2 */

static void convolve(const uint8_t *in, int size, int channels, int kernel, const int8_t *weights,
                     const int32_t *bias, int shift, uint8_t *out)
{
    for (int y = -(kernel / 2); y < size - kernel / 2; y += 2) {
        for (int x = -(kernel / 2); x < size - kernel / 2; x += 2) {
            /* Padding is skipped, and what is left of each kernel row is one run of bytes. */
            const int top = y < 0 ? -y : 0, bottom = y + kernel > size ? size - y : kernel;
            const int left = x < 0 ? -x : 0, right = x + kernel > size ? size - x : kernel;
            for (int filter = 0; filter < 64; filter++) {
                int32_t sum = bias[filter];
                for (int down = top; down < bottom; down++) {
                    const uint8_t *value = in + ((y + down) * size + x + left) * channels;
                    const int8_t *weight = weights + ((filter * kernel + down) * kernel + left) * channels;
                    for (int i = 0; i < (right - left) * channels; i++) sum += value[i] * weight[i];
                }
                sum >>= shift;
                *out++ = (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
            }
        }
    }
}

static int predict(const uint8_t *image)
{
    uint8_t first[14 * 14 * 64], second[7 * 7 * 64];
    int32_t pooled[64] = {0}, top = INT32_MIN;
    int best = 0;
    convolve(image, 28, 1, 5, weights0, bias0, SHIFT0, first);
    convolve(first, 14, 64, 3, weights1, bias1, SHIFT1, second);
    convolve(second, 7, 64, 3, weights2, bias2, SHIFT2, first);
    for (int i = 0; i < 4 * 4 * 64; i++) pooled[i % 64] += first[i];
    for (int label = 0; label < 10; label++) {
        int32_t sum = bias3[label];
        for (int i = 0; i < 64; i++) sum += pooled[i] * weights3[label * 64 + i];
        if (sum > top) top = sum, best = label;
    }
    return best;
}

__attribute__((section(".entries"), used)) int (*const entries[])(const uint8_t *) = {predict};
