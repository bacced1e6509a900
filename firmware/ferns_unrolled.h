/* For ferns whose nodes are spelled out as code. Each class counts in one byte of a word. */
#ifndef FERNS_UNROLLED_H
#define FERNS_UNROLLED_H

#include "ferns_port.h"

/* Byte `index` of some words, the lowest first, is at this position in memory. */
FERNS_INLINE unsigned ferns_byte(unsigned index)
{
    const uint32_t one = 1;
    return *(const uint8_t *)&one ? index : index ^ 3;
}

/* Inlined, the counts stay in registers. AVR has too few for that, and little flash. */
#if defined(__AVR__)
FERNS_FUNCTION
#else
FERNS_INLINE
#endif
void ferns_add_row(uint32_t *counts, const uint32_t *row, unsigned words)
{
#define FERNS_ADD(word) counts[word] += FERNS_READ32(row + (word))
    FERNS_REPEAT(words, FERNS_ADD);
}

/* The class with the highest count, if that leads by the margin; otherwise -1. */
FERNS_FUNCTION int ferns_leader(const uint32_t *counts, unsigned columns, unsigned margin)
{
    unsigned column, best = 0, top = 0, second = 0;
    for (column = 0; column < columns; column++) {
        const unsigned count = ((const uint8_t *)counts)[ferns_byte(column)];
        if (count <= second) continue;
        second = count;
        if (count <= top) continue;
        second = top;
        top = count;
        best = column;
    }
    return top - second >= margin ? (int)best : -1;
}

#endif
