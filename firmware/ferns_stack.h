/* The rows of codes that a network's layer keeps, as it slides down its input. */
#ifndef FERNS_STACK_H
#define FERNS_STACK_H

#include "ferns_port.h"

/* Fill whole pixels, from `to` until `end`, with the codes that stand for the padding. */
FERNS_FUNCTION void ferns_pad(uint8_t *to, const uint8_t *end, const uint8_t *pads, unsigned channels)
{
    while (to != end) {
        unsigned channel = 0;
        do {
            *to++ = FERNS_READ8(pads + channel);
            channel = ferns_next(channel);
        } while (channel < channels);
    }
}

/* Move the codes from `from` until `end` to the start of the window. Returns where they end. */
FERNS_FUNCTION uint8_t *ferns_keep(uint8_t *window, const uint8_t *from, const uint8_t *end)
{
    while (from != end) {
        *window++ = *from++;
        FERNS_OPAQUE(from);
    }
    return window;
}

FERNS_INLINE void ferns_clear(volatile int32_t *sums, unsigned count)
{
    do {
        sums[count - 1] = 0;
    } while (--count);
}

#endif
