/* The head: from scores to a class and a confidence, or to a value. */
#ifndef FERNS_HEAD_H
#define FERNS_HEAD_H

#include "ferns_port.h"

/* The highest score wins, and the lowest index wins a tie. */
FERNS_INLINE int ferns_argmax(const int32_t *scores, int count)
{
    int best = 0, index;
    int32_t top = scores[0];
    for (index = 1; index < count; index++) {
        if (scores[index] > top) {
            top = scores[index];
            best = index;
        }
    }
    return best;
}

/* The softmax probability of the score `top`, in percent. A score that is d behind has
 * 2^-((d * factor >> shift) / 16) its odds; from `reach` on they do not count. */
FERNS_INLINE int ferns_percent(const int32_t *scores, int count, int32_t top, uint32_t factor,
                               unsigned shift, uint32_t reach)
{
    uint32_t total = 0, left;
    int percent = 0;
    do {
        const uint32_t behind = (uint32_t)(top - scores[--count]);
        const uint32_t halvings = (behind < reach ? behind : reach) * factor >> shift;
        total += (32 - (halvings & 15)) << 11 >> (halvings >> 4);
        FERNS_OPAQUE(count);
    } while (count);
    /* Divide by subtracting: a Cortex-M0 would need 270 bytes of library for `/`. */
    for (left = 6553600 + total / 2; left >= total; left -= total) {
        percent++;
        FERNS_OPAQUE(percent);
    }
    return percent;
}

/* whole * 2^exponent, for a whole number below 2^24. Built from its bits, it needs no library. */
FERNS_INLINE float ferns_float_of(int32_t whole, int exponent)
{
    union {
        uint32_t bits;
        float real;
    } same;
    uint32_t mantissa = (uint32_t)(whole < 0 ? -whole : whole);
    for (exponent += 149; mantissa && mantissa < 0x800000; mantissa <<= 1) exponent--;
    same.bits = mantissa ? ((uint32_t)whole & 0x80000000) + ((uint32_t)exponent << 23) + mantissa : 0;
    return same.real;
}

#endif
