/* The fern kernel: from 8-bit codes, or from raw values, to sums. */
#ifndef FERNS_KERNEL_H
#define FERNS_KERNEL_H

#include "ferns_port.h"

enum { FERNS_UNSIGNED, FERNS_SIGNED, FERNS_FLOAT };

/* Ferns of one shape. Each array holds one record for each fern.
 *
 * A table word has one lane for each of several columns, and a lane holds the entries of several
 * leaves. So one shift and one mask fetch a leaf's entries, and one addition counts them all.
 * The columns that fill no whole word are stored as bytes. */
typedef struct {
    const uint8_t *bytes;    /* nodes, then the table's last columns */
    const uint16_t *indices; /* of codes, if they do not fit `bytes` */
    const uint32_t *words;   /* 32-bit thresholds, then the table: a run of rows for each word of columns */
    uint32_t ferns;
    uint32_t differences; /* a bit for each level that tests code[a] - code[b] > t */
    uint32_t sums;        /* a bit for each level that tests (code[a] + code[b]) / 2 > t */
    uint16_t stride; /* bytes that a fern takes in `bytes` */
    uint16_t batch;  /* ferns whose entries cannot overflow a lane */
    uint16_t columns;
    uint8_t terms;        /* if not 0, each node is instead a signed sum of this many codes */
    uint8_t raw_size;     /* if not 0, each node instead tests a raw value of this many bytes */
    uint8_t raw_kind;     /* FERNS_UNSIGNED, FERNS_SIGNED or FERNS_FLOAT */
    uint8_t wide;         /* whether `indices` is in use */
    uint8_t depth;
    uint8_t log_bits; /* log2 of the bits in a table entry */
    uint8_t log_lane; /* log2 of the bits in a lane */
    uint8_t shift;    /* an entry counts as entry << shift */
} ferns_group_t;

typedef struct {
    const uint8_t *bytes;
    const uint16_t *indices;
    const uint32_t *words;
    unsigned row;   /* of the table */
    unsigned place; /* within a lane */
} ferns_cursor_t;

#if defined(FERNS_FROM_BLOB)
/* All of a fern's "not greater" answers, the first in the highest bit. */
uint32_t ferns_leaf(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes);
#endif

/* How many of a fern's answers choose the table row; the others choose the place in a lane. */
FERNS_INLINE unsigned ferns_row_levels(const ferns_group_t *group)
{
    const unsigned log_places = (unsigned)group->log_lane - group->log_bits;
    return group->depth > log_places ? group->depth - log_places : 0;
}

FERNS_INLINE unsigned ferns_next_code(const ferns_group_t *group, ferns_cursor_t *at,
                                      const void *input)
{
    const uint8_t *codes = (const uint8_t *)input;
    return codes[group->wide ? FERNS_READ16(at->indices++) : FERNS_READ8(at->bytes++)];
}

/* A raw value as an unsigned number that sorts the same way. A NaN becomes the lowest or the
 * highest, as the fern's first bytes say for each level. */
FERNS_INLINE uint32_t ferns_next_raw(const ferns_group_t *group, ferns_cursor_t *at,
                                     const void *input, unsigned level)
{
    const unsigned index = FERNS_READ16(at->indices++);
    const uint32_t sign = (uint32_t)(group->raw_kind == FERNS_SIGNED) << (8 * group->raw_size - 1);
    int32_t bits;
    if (group->raw_size == 1) return ((const uint8_t *)input)[index] ^ sign;
    if (group->raw_size == 2) return ((const uint16_t *)input)[index] ^ sign;
    if (group->raw_kind != FERNS_FLOAT) return ((const uint32_t *)input)[index] ^ sign;
    bits = ferns_float_bits((const float *)input + index);
    if (ferns_is_nan(bits)) {
        return 0 - (uint32_t)(FERNS_READ8(at->bytes + level / 8) >> level % 8 & 1);
    }
    return (uint32_t)bits ^ ((uint32_t)(bits >> 31) | 0x80000000);
}

/* Read one node, which asks whether the result exceeds `*threshold`. Levels are stored from the
 * leaf number's highest bit down. */
FERNS_INLINE uint32_t ferns_next_node(const ferns_group_t *group, ferns_cursor_t *at,
                                      const void *input, unsigned level, uint32_t *threshold)
{
    uint32_t value, limit;
    if (group->raw_size) {
        value = ferns_next_raw(group, at, input, level);
        limit = group->raw_size == 4 ? FERNS_READ32(at->words++) : FERNS_READ16(at->indices++);
    } else if (group->terms) {
        unsigned term;
        value = 0x8000; /* keeps the sum positive */
        for (term = 0; term < group->terms; term++) {
            const unsigned code = ferns_next_code(group, at, input);
            const unsigned sign = FERNS_READ8(at->bytes++);
            value += code & (0u - (sign & 1));
            value -= code & (0u - (sign >> 1));
        }
        limit = FERNS_READ16(at->indices++);
    } else if (group->sums >> level & 1) {
        value = ferns_next_code(group, at, input);
        value = (value + ferns_next_code(group, at, input)) >> 1;
        FERNS_SETTLE(value);
        limit = FERNS_READ8(at->bytes++);
    } else {
        limit = group->differences >> level & 1 ? ferns_next_code(group, at, input) : 0;
        limit += FERNS_READ8(at->bytes++);
        FERNS_SETTLE(limit);
        value = ferns_next_code(group, at, input);
    }
    *threshold = limit;
    return value;
}

/* Answer one node of a dense fern. */
FERNS_INLINE void ferns_ask(const ferns_group_t *group, ferns_cursor_t *at, const void *input,
                            unsigned level)
{
    const unsigned row_levels = ferns_row_levels(group);
    uint32_t limit;
    const uint32_t value = ferns_next_node(group, at, input, level, &limit);
    if (level < row_levels) {
        at->row = ferns_push(at->row, level == 0, limit, value);
    } else {
        at->place = ferns_push(at->place, level == row_levels, limit, value);
    }
}

/* Add one fern's entries to the lanes, and move on to the next fern. */
FERNS_INLINE void ferns_add_fern(const ferns_group_t *group, ferns_cursor_t *at,
                                 const void *input, volatile uint32_t *lanes)
{
    const unsigned rows = 1u << ferns_row_levels(group);
    const unsigned row_bits = (unsigned)group->columns << group->log_lane;
    const unsigned words = row_bits / 32, tail = (row_bits % 32 + 7) / 8;
    const uint32_t ones = group->log_lane == 2   ? 0x11111111
                          : group->log_lane == 3 ? 0x01010101
                          : group->log_lane == 4 ? 0x00010001 : 1;
    const uint32_t mask = (ones << (1u << group->log_bits)) - ones;
    unsigned shift;

    at->row = at->place = 0;
#define FERNS_ASK(level) ferns_ask(group, at, input, level)
    FERNS_REPEAT(group->depth, FERNS_ASK);
    if (group->raw_size) at->bytes += (group->depth + 7) / 8;
    shift = at->place << group->log_bits;

    if (tail) {
        const uint8_t *entry = at->bytes + at->row;
        uint32_t word = 0;
#define FERNS_GATHER(byte) word |= (uint32_t)FERNS_READ8(entry + (byte) * rows) << 8 * ((byte) & 3)
        FERNS_REPEAT(tail, FERNS_GATHER);
        lanes[words] += word >> shift & mask;
        at->bytes += tail * rows;
    }
    FERNS_OPAQUE(at->bytes);
    if (group->wide) FERNS_OPAQUE(at->indices);
    if (words) {
        const uint32_t *entry = at->words + at->row;
#define FERNS_COUNT(word) lanes[word] += FERNS_READ32(entry + (word) * rows) >> shift & mask
        FERNS_REPEAT(words, FERNS_COUNT);
        at->words += words * rows;
    }
    if (words || group->raw_size == 4) FERNS_OPAQUE(at->words);
}

/* Add ferns to the lanes until they could overflow or the group ends. */
FERNS_INLINE void ferns_add_batch(const ferns_group_t *group, ferns_cursor_t *at,
                                  const void *input, volatile uint32_t *lanes)
{
    const uint32_t span = (uint32_t)group->batch * group->stride;
    const uint8_t *const end = group->bytes + group->ferns * group->stride;
    const int last = group->ferns <= group->batch || (uint32_t)(end - at->bytes) <= span;
    const uint8_t *const volatile stop = last ? end : at->bytes + span;
    do {
        ferns_add_fern(group, at, input, lanes);
    } while (at->bytes != stop);
}

/* Add a group's ferns to `sums`. `lanes` is scratch: a word for every 32 bits of a table row, or
 * three with 4-bit lanes. What is volatile here stays out of the ferns' registers. */
FERNS_INLINE void ferns_add_group(const ferns_group_t *group, const void *input,
                                  volatile uint32_t *lanes, int32_t *sums)
{
    const unsigned words = (((unsigned)group->columns << group->log_lane) + 31) / 32;
    const unsigned nibbles = group->log_lane == 2, log_count = group->log_lane + nibbles;
    const uint8_t *const end = group->bytes + group->ferns * group->stride;
    volatile uint32_t *const counts = nibbles ? lanes + words : lanes;
    int32_t *const volatile parked = sums;
    ferns_cursor_t at;

    at.bytes = group->bytes;
    at.indices = group->indices;
    at.words = group->words;
    do {
        unsigned i = words + 2 * words * nibbles;
        do {
            lanes[i - 1] = 0;
        } while (i-- > 1);
        if (nibbles) {
            /* Nibbles fill up after 15 ferns. Even and odd ones go on in bytes, 17 times. */
            unsigned batches = 17;
            do {
                volatile uint32_t *lane = lanes, *count = counts;
                ferns_add_batch(group, &at, input, lanes);
                do {
                    const uint32_t word = *lane;
                    *lane++ = 0;
                    *count++ += word & 0x0f0f0f0f;
                    *count++ += word >> 4 & 0x0f0f0f0f;
                } while (lane != counts);
            } while (at.bytes != end && (group->ferns <= 255 || --batches));
        } else {
            ferns_add_batch(group, &at, input, lanes);
        }
        sums = parked;
        i = 0;
        do {
            const unsigned word = nibbles ? i / 8 * 2 + i % 2 : i >> (5 - log_count);
            const uint32_t count = counts[word] >> ((i >> nibbles << log_count) & 31);
            sums[i] += (int32_t)((count & 0xffffffff >> (32 - (1u << log_count))) << group->shift);
        } while (++i < group->columns);
    } while (group->ferns > (nibbles ? 255u : group->batch) && at.bytes != end);
}

/* By how much the highest sum exceeds the next. A single column stands against 0. */
FERNS_FUNCTION int32_t ferns_lead(const int32_t *sums, unsigned columns)
{
    int32_t top = *sums, second = -INT32_C(0x40000000);
    if (columns == 1) return top < 0 ? -top : top;
    do {
        const int32_t sum = sums[--columns];
        if (sum > second) second = sum < top ? sum : top;
        if (sum > top) top = sum;
        FERNS_OPAQUE(columns);
    } while (columns > 1);
    return top - second;
}

/* An early exit: whether to stop. If not, `offset` is added to every sum. */
FERNS_INLINE int ferns_exits(int32_t *sums, unsigned columns, int32_t margin, int32_t offset)
{
    if (ferns_lead(sums, columns) >= margin) return 1;
    while (offset && columns) sums[--columns] += offset;
    return 0;
}

/* Volatile, or the compiler would call memcpy, or hold the bias in a register all along. */
FERNS_INLINE void ferns_load_bias(const void *bias, unsigned size, unsigned columns,
                                  volatile int32_t *sums)
{
    unsigned column = 0;
    do {
        sums[column] = ferns_signed_at(bias, size, column);
    } while (++column < columns);
}

#endif
