/* Running a group whose shape is read from a blob.
 *
 * The kernel's own loops are made for a constant shape. These take a few ferns at a time, level by
 * level and then column by column, so that no test of the shape lies in an inner loop. */
#include "ferns_blob.h"

uint32_t ferns_view(ferns_view_t *view, const ferns_stored_group_t *stored, uint16_t n_codes)
{
    const unsigned depth = stored->depth, terms = stored->terms, wide = terms || n_codes > 256;
    const unsigned log_places = (unsigned)stored->log_lane - stored->log_bits;
    unsigned operands = terms ? depth * terms : depth, stride, indices, tail_at;
    uint32_t pairs, all_indices;

    for (pairs = stored->differences | stored->sums; pairs; pairs &= pairs - 1) operands++;
    stride = tail_at = terms ? operands : wide ? depth : depth + operands;
    if (stored->log_lane) {
        const unsigned tail = (((unsigned)stored->columns << stored->log_lane) % 32 + 7) / 8;
        stride += tail << (depth > log_places ? depth - log_places : 0);
    }
    indices = wide ? operands + (terms ? depth : 0) : 0;
    all_indices = (uint32_t)stored->ferns * indices;
    if (view) {
        ferns_group_t *const group = &view->group;
        view->indices = indices;
        view->tail_at = tail_at;
        group->words = (const uint32_t *)(stored + 1);
        group->indices = (const uint16_t *)(group->words + stored->words);
        group->bytes = (const uint8_t *)(group->indices + all_indices);
        group->ferns = stored->ferns;
        group->differences = stored->differences;
        group->sums = stored->sums;
        group->stride = (uint16_t)stride;
        group->columns = stored->columns;
        group->terms = stored->terms;
        group->raw_size = group->raw_kind = 0;
        group->wide = (uint8_t)wide;
        group->depth = stored->depth;
        group->log_bits = stored->log_bits;
        group->log_lane = stored->log_lane;
        group->shift = stored->shift;
    }
    return (uint32_t)sizeof *stored + 4 * stored->words
         + FERNS_ALIGNED(2 * all_indices + (uint32_t)stored->ferns * stride);
}

uint32_t ferns_node(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes,
                    unsigned level, uint32_t *threshold)
{
    ferns_group_t node; /* in which the compiler sees that no raw value is read */
    node.raw_size = node.raw_kind = 0;
    node.terms = group->terms;
    node.wide = group->wide;
    node.differences = group->differences;
    node.sums = group->sums;
    return ferns_next_node(&node, at, codes, level, threshold);
}

uint32_t ferns_leaf(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes)
{
    uint32_t leaf = 0, limit;
    unsigned level;
    for (level = 0; level < group->depth; level++) {
        const uint32_t value = ferns_node(group, at, codes, level, &limit);
        leaf += leaf + (limit >= value);
    }
    return leaf;
}

typedef struct {
    const uint8_t *codes;
    const uint8_t *bytes; /* of the first fern's node */
    const uint16_t *indices;
    unsigned *end; /* of the leaves */
    unsigned stride, index_stride;
} level_t;

enum { SINGLE, DIFFERENCE, SUM };

/* Add one level's answers to the ferns' leaves. */
FERNS_INLINE void ask(const level_t *level, unsigned *leaf, unsigned kind, uint8_t wide)
{
    const uint8_t *bytes = level->bytes, *const codes = level->codes;
    const uint16_t *indices = level->indices;
    const unsigned stride = level->stride, index_stride = level->index_stride;
    const unsigned *const end = level->end;
    ferns_group_t node;
    node.raw_size = node.raw_kind = node.terms = 0;
    node.wide = wide;
    node.differences = kind == DIFFERENCE;
    node.sums = kind == SUM;
    do {
        ferns_cursor_t at;
        uint32_t limit, value;
        at.bytes = bytes;
        at.indices = indices;
        at.words = NULL;
        value = ferns_next_node(&node, &at, codes, 0, &limit);
        *leaf = ferns_push(*leaf, 0, limit, value);
        bytes += stride;
        FERNS_SETTLE(bytes);
        if (wide) indices += index_stride;
        if (wide) FERNS_SETTLE(indices);
    } while (++leaf != end);
}

/* A function for each kind of level, so that its loop has the registers to itself. */
#define ASKING(name, kind, wide)                                    \
    FERNS_FUNCTION void name(const level_t *level, unsigned *leaves) \
    {                                                               \
        ask(level, leaves, kind, wide);                             \
    }
ASKING(ask_single, SINGLE, 0)
ASKING(ask_difference, DIFFERENCE, 0)
ASKING(ask_sum, SUM, 0)
ASKING(ask_wide_single, SINGLE, 1)
ASKING(ask_wide_difference, DIFFERENCE, 1)
ASKING(ask_wide_sum, SUM, 1)

unsigned ferns_leaves(const ferns_view_t *view, const uint8_t *codes, unsigned first,
                      unsigned *leaves)
{
    const ferns_group_t *const group = &view->group;
    const unsigned left = (unsigned)group->ferns - first;
    const unsigned count = left < FERNS_CHUNK ? left : FERNS_CHUNK;
    level_t level;
    unsigned i;
    if (!count || group->terms) {
        for (i = 0; i < count; i++) {
            ferns_cursor_t at;
            ferns_seek(view, &at, first + i);
            leaves[i] = (unsigned)ferns_leaf(group, &at, codes);
        }
        return count;
    }
    for (i = 0; i < count; i++) ((volatile unsigned *)leaves)[i] = 0; /* or it would be memset */
    level.codes = codes;
    level.end = leaves + count;
    level.stride = group->stride;
    level.index_stride = view->indices;
    level.bytes = group->bytes + first * level.stride;
    level.indices = group->indices + first * level.index_stride;
    for (i = 0; i < group->depth; i++) {
        const unsigned sum = group->sums >> i & 1, difference = group->differences >> i & 1;
        if (group->wide) {
            (sum          ? ask_wide_sum
             : difference ? ask_wide_difference
                          : ask_wide_single)(&level, leaves);
            level.indices += 1 + sum + difference;
            level.bytes++;
        } else {
            (sum ? ask_sum : difference ? ask_difference : ask_single)(&level, leaves);
            level.bytes += 2 + sum + difference;
        }
    }
    return count;
}

unsigned ferns_kept_leaves(const ferns_view_t *view, const uint8_t *codes, unsigned first,
                           unsigned *leaves, const uint8_t *kept)
{
    unsigned count = 0;
    if (first >= FERNS_KEPT) return ferns_leaves(view, codes, first, leaves);
    for (; count < FERNS_CHUNK && first < view->group.ferns; first++) leaves[count++] = kept[first];
    return count;
}

/* Where a fern's entries are: their row's offset in bytes, and their place within a lane. */
typedef struct {
    uint32_t mask; /* of one entry in each lane */
    const struct spot *end;
    struct spot {
        size_t offset;
        unsigned shift;
    } spots[FERNS_CHUNK];
} rows_t;

FERNS_FUNCTION uint32_t add_words(const rows_t *rows, const uint8_t *column)
{
    const struct spot *spot = rows->spots, *const end = rows->end;
    const uint32_t mask = rows->mask;
    uint32_t lanes = 0;
    do {
        lanes += *(const uint32_t *)(const void *)(column + spot->offset) >> spot->shift & mask;
    } while (++spot != end);
    return lanes;
}

/* The same for a column of bytes, which belong `up` bits higher. */
FERNS_FUNCTION uint32_t add_bytes(const rows_t *rows, const uint8_t *column, unsigned up)
{
    const struct spot *spot = rows->spots, *const end = rows->end;
    const uint32_t mask = rows->mask;
    uint32_t lanes = 0;
    do {
        lanes += (uint32_t)column[spot->offset] << up >> spot->shift & mask;
    } while (++spot != end);
    return lanes;
}

/* For tables that lie `stride` bytes apart, and whose rows are 2^log_size bytes each. */
FERNS_FUNCTION void locate(rows_t *rows, const unsigned *leaf, const ferns_group_t *group,
                           size_t stride, unsigned log_size)
{
    const unsigned place_levels = group->depth - ferns_row_levels(group);
    const unsigned log_bits = group->log_bits;
    struct spot *spot = rows->spots;
    size_t start = 0;
    do {
        const unsigned row = *leaf >> place_levels;
        spot->offset = start + ((size_t)row << log_size);
        spot->shift = (*leaf++ - (row << place_levels)) << log_bits;
        start += stride;
    } while (++spot != rows->end);
}

void ferns_add_dense(const ferns_view_t *view, const uint8_t *codes, int32_t *sums, uint8_t *kept)
{
    const ferns_group_t *const group = &view->group;
    const unsigned n_rows = 1u << ferns_row_levels(group), lane_bits = 1u << group->log_lane;
    const unsigned row_bits = group->columns * lane_bits, shift = group->shift;
    const size_t table_bytes = (size_t)(row_bits / 32) * 4 * n_rows;
    const uint32_t lane_mask = UINT32_MAX >> (32 - lane_bits);
    unsigned leaves[FERNS_CHUNK], first, count, bit, i;
    rows_t rows;

    rows.mask = (UINT32_C(1) << (1u << group->log_bits)) - 1;
    for (bit = lane_bits; bit < 32; bit += bit) rows.mask |= rows.mask << bit;
    for (first = 0; (count = ferns_leaves(view, codes, first, leaves)); first += count) {
        const uint8_t *column = (const uint8_t *)group->words + first * table_bytes;
        int32_t *sum = sums;
        unsigned left = row_bits;
        rows.end = rows.spots + count;
        if (kept && first < FERNS_KEPT) {
            for (i = 0; i < count; i++) *kept++ = (uint8_t)leaves[i];
        }
        if (table_bytes) locate(&rows, leaves, group, table_bytes, 2);
        do {
            uint32_t lanes = 0;
            if (left >= 32) {
                lanes = add_words(&rows, column);
                column += 4 * n_rows;
                bit = 32;
            } else {
                column = group->bytes + first * group->stride + view->tail_at;
                locate(&rows, leaves, group, group->stride, 0);
                for (bit = 0; bit < left; bit += 8, column += n_rows) {
                    lanes += add_bytes(&rows, column, bit);
                }
                bit = left;
            }
            for (left -= bit; bit; bit -= lane_bits, lanes >>= lane_bits & 31) {
                *sum++ += (int32_t)((lanes & lane_mask) << shift);
            }
        } while (left);
    }
}

/* With 8-bit entries, a word holds two leaves of two columns. An odd last column is the tail. */
void ferns_column(ferns_column_t *found, const ferns_view_t *view, unsigned fern, unsigned column)
{
    const ferns_group_t *const group = &view->group;
    const unsigned rows = 1u << (group->depth - 1);
    if ((column | 1) < group->columns) {
        found->table = (uint8_t *)(group->words + (column >> 1) * rows) + 2 * (column & 1);
        found->stride = (size_t)(group->columns >> 1) * 4 * rows;
        found->row_step = 4;
        found->place_step = 1;
    } else {
        found->table = (uint8_t *)group->bytes + view->tail_at;
        found->stride = group->stride;
        found->row_step = 1;
        found->place_step = rows;
    }
    found->table += fern * found->stride;
}
