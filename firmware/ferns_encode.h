/* The encoder: from raw values to 8-bit codes, with integer operations only. */
#ifndef FERNS_ENCODE_H
#define FERNS_ENCODE_H

#include "ferns_port.h"

/* An integer that sorts as the float does, with both zeros equal. */
FERNS_INLINE int32_t ferns_float_order(int32_t bits)
{
    return bits < 0 ? -(bits & 0x7fffffff) : bits;
}

/* floor(x / 2^shift) of a float, for a shift in -100..96. Past 2^30 it only keeps the sign. */
FERNS_INLINE int32_t ferns_float_floor(int32_t bits, int shift)
{
    const uint32_t mantissa = ((uint32_t)bits << 8 | 0x80000000) >> 1;
    const int down = 157 + shift - (int)((uint32_t)bits << 1 >> 24);
    uint32_t sign = (uint32_t)bits << 1 ? 0 - ((uint32_t)bits >> 31) : 0;
    FERNS_SETTLE(sign);
    if ((unsigned)down > 31) return (int32_t)(down < 0 ? 0x40000000 ^ sign : sign);
    return (int32_t)((mantissa + sign) >> down ^ sign);
}

/* value - offset, saturated to a byte. */
FERNS_INLINE uint8_t ferns_saturate(int32_t value, int32_t offset)
{
    const uint32_t code = (uint32_t)value - (uint32_t)offset;
    return (uint8_t)(value < offset ? 0 : code > 255 ? 255 : code);
}

/* How many of the `count` rising borders from `first` on, at least one, are less than `value`. */
FERNS_INLINE uint8_t ferns_rank(int32_t value, const void *borders, unsigned size, unsigned first,
                                unsigned count)
{
    const uint8_t *const start = (const uint8_t *)borders + first * size, *low = start;
    FERNS_OPAQUE(count);
    do {
        const uint8_t *const middle = low + count / 2 * size;
        if (ferns_signed_at(middle, size, 0) < value) {
            low = middle + size;
            count--;
        }
    } while (count >>= 1);
    return (uint8_t)((unsigned)(low - start) / size);
}

#endif
