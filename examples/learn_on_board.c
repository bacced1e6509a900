/* An application that learns by itself, with no host and no serial link.
 *
 *     cc -I firmware examples/learn_on_board.c firmware/ferns_*.c -o learn && ./learn */
#include <stdio.h>

#include "ferns.h"

enum { FEATURES = 4, CLASSES = 3 };

static uint32_t blob[2048 / 4];
static uint32_t scratch[FERNS_SCRATCH_BYTES(CLASSES, 0) / 4];

/* Stands in for a sensor: in class c, feature c is higher than the others. */
static void read_sensor(int label, uint8_t *sample)
{
    static uint32_t noise = 1;
    int i;
    for (i = 0; i < FEATURES; i++) {
        noise = noise * 69069 + 1;
        sample[i] = (uint8_t)((noise >> 25) + (i == label ? 110 : 0));
    }
}

int main(void)
{
    const uint8_t low[FEATURES] = {0, 0, 0, 0}, high[FEATURES] = {240, 240, 240, 240};
    const size_t size = ferns_create(blob, sizeof blob, FEATURES, CLASSES, low, high, 1);
    uint8_t sample[FEATURES];
    ferns_model_t model;
    int i, right = 0;

    if (ferns_open(&model, blob, size, scratch, sizeof scratch) != FERNS_OK) return 1;
    ferns_allow_learning(&model, (uint8_t *)blob + size - model.state_bytes, model.state_bytes);

    for (i = 0; i < 20 * CLASSES; i++) { /* 20 samples of each class, one class after another */
        read_sensor(i / 20, sample);
        ferns_learn(&model, sample, (unsigned)i / 20);
    }
    for (i = 0; i < 100; i++) {
        read_sensor(i % CLASSES, sample);
        right += ferns_predict(&model, sample) == i % CLASSES;
    }
    printf("%d of 100 right\n", right);
    return 0;
}
