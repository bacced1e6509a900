/* The kernel for deep ferns, whose tables list only some leaves. */
#ifndef FERNS_SPARSE_H
#define FERNS_SPARSE_H

#include "ferns_kernel.h"

/* Number `index` of those that are packed into words, with 2^log_bits bits each. */
FERNS_INLINE uint32_t ferns_field(const uint32_t *words, uint32_t index, unsigned log_bits)
{
    const uint32_t word = FERNS_READ32(words + (index >> (5 - log_bits)));
    return word >> (index << log_bits & 31) & 0xffffffff >> (32 - (1u << log_bits));
}

/* Add a sparse group's ferns to `sums`. In `words`, a fern has its number of rows, their leaves in
 * rising order, and their entries. Every entry of a leaf that is not listed is `empty`. */
FERNS_INLINE void ferns_add_sparse(const ferns_group_t *group, const void *input, uint32_t empty,
                                   int32_t *sums)
{
    const unsigned log_leaf = group->depth > 16 ? 5 : 4;
    uint32_t fern;
    ferns_cursor_t at;

    at.bytes = group->bytes;
    at.indices = group->indices;
    at.words = group->words;
    for (fern = group->ferns; fern; fern--) {
        const uint32_t rows = FERNS_READ32(at.words++);
        uint32_t leaf = 0, row = 0, span;
        unsigned i;
        int listed;
#if defined(FERNS_FROM_BLOB)
        leaf =
            ~ferns_leaf(group, &at, (const uint8_t *)input) & ((UINT32_C(1) << group->depth) - 1);
#else
        for (i = 0; i < group->depth; i = ferns_next(i)) {
            uint32_t limit;
            const uint32_t value = ferns_next_node(group, &at, input, i, &limit);
            leaf += leaf + (value > limit);
        }
#endif
        for (span = rows; span > 1; span -= span / 2) {
            if (ferns_field(at.words, row + span / 2, log_leaf) <= leaf) row += span / 2;
        }
        listed = ferns_field(at.words, row, log_leaf) == leaf;
        at.words += ((rows << log_leaf) + 31) / 32;
        for (i = 0; i < group->columns; i = ferns_next(i)) {
            const uint32_t entry = ferns_field(at.words, row * group->columns + i, group->log_bits);
            sums[i] += (int32_t)((listed ? entry : empty) << group->shift);
        }
        at.words += ((rows * group->columns << group->log_bits) + 31) / 32;
        FERNS_OPAQUE(fern);
    }
}

#endif
