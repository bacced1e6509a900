/* The inside of a blob, and what the firmware's own files share. Not for applications. */
#ifndef FERNS_BLOB_H
#define FERNS_BLOB_H

#define FERNS_FROM_BLOB
#include "ferns.h"
#include "ferns_kernel.h"

#define FERNS_ALIGNED(bytes) (((bytes) + 3) / 4 * 4)
typedef struct {
    uint8_t byte;
    uint32_t word;
} ferns_alignment_t;

#define FERNS_MISALIGNED(address) ((uintptr_t)(address) % offsetof(ferns_alignment_t, word))
#define FERNS_MOST_BIAS INT32_C(0x10000000)
#define FERNS_MOST_REACH INT32_C(0x10000000) /* of all tables together */
#define FERNS_MOST_OFFSET INT32_C(0x20000000) /* of a float's linear code */

enum { FERNS_LINEAR, FERNS_BORDERS, FERNS_MAP };

/* Followed by its offset as int32_t, its borders as int32_t, or its codes as bytes. */
typedef struct {
    uint16_t column;
    uint8_t missing;
    uint8_t detail; /* a linear channel's shift, as int8_t; else how long the list is */
} ferns_channel_t;

/* Followed by a ferns_group_t's words, indices and bytes. */
typedef struct {
    uint32_t differences;
    uint32_t sums;
    uint32_t words;
    uint16_t ferns;
    uint16_t empty;
    uint8_t depth;
    uint8_t log_bits;
    uint8_t log_lane; /* 0 if the tables are sparse */
    uint8_t shift;
    uint8_t terms;
    uint8_t columns; /* one for each class, or one for the second of two */
    uint8_t exits;   /* whether a ferns_exit_t comes after the bytes */
    uint8_t spare;
} ferns_stored_group_t;

typedef struct {
    int32_t margin, offset;
} ferns_exit_t;

/* After a regressor's groups: value = ((score * factor >> shift) + offset) * 2^exponent. */
typedef struct {
    uint32_t factor, shift, offset;
    int32_t exponent;
} ferns_scale_t;

/* A classifier's state is an int32_t bias for each class. With a learner, there follow a
 * ferns_class_t for each class, a ferns_stream_t, and a dense group of 8-bit tables with a column
 * for each class. */
typedef struct {
    uint16_t level; /* in 256ths: the entry of a leaf that every counted sample has reached */
    int16_t credit; /* samples counted, less those that went to the margin rule */
} ferns_class_t;

typedef struct {
    uint8_t dither; /* stands in for chance */
    uint8_t streak; /* samples in a row before this one that had its label */
    uint8_t last;   /* that label */
    uint8_t spare;
} ferns_stream_t;

/* A learning detector's state is its channels, its bias, this, a dense group of 8-bit tables, and
 * perhaps a group of guards. edgeferns/model/baseline.py describes the fields. */
typedef struct {
    uint32_t rate, pace, level, clock, due;
    uint16_t step, dither;
    uint8_t quiet, strays, settling, spare;
} ferns_baseline_t;

#define FERNS_ZERO 128 /* the entry that stands for nothing learned */
#define FERNS_UNSEEN (-INT32_C(0x4000000)) /* the bias of a class that has had no sample */
#define FERNS_TRAINED 0xffffu /* the level of a class that was not learned by counting */
#define FERNS_LEARNER_AT(classes) (8 * (size_t)(classes) + sizeof(ferns_stream_t))

FERNS_INLINE size_t ferns_channel_bytes(const ferns_channel_t *channel, unsigned kind)
{
    const size_t count = channel->detail;
    return 4
           + (kind == FERNS_LINEAR    ? 4
              : kind == FERNS_BORDERS ? 4 * count
                                      : FERNS_ALIGNED(count));
}

/* The kernel's view of a stored group. */
typedef struct {
    unsigned indices; /* a fern's share of them */
    unsigned tail_at; /* among a fern's bytes: where its nodes end */
    ferns_group_t group;
} ferns_view_t;

/* Ferns taken at a time. Their entries fit the narrowest lane; an 8-bit chip has little stack. */
#define FERNS_CHUNK (sizeof(size_t) < 4 ? 4u : 15u)

/* Returns the group's bytes in the blob. `view` may be NULL. */
uint32_t ferns_view(ferns_view_t *view, const ferns_stored_group_t *stored, uint16_t n_codes);

/* Put the cursor on a fern's first node. */
FERNS_INLINE void ferns_seek(const ferns_view_t *view, ferns_cursor_t *at, unsigned fern)
{
    at->bytes = view->group.bytes + (size_t)fern * view->group.stride;
    at->indices = view->group.indices + (size_t)fern * view->indices;
}

/* As ferns_next_node, of which it is the firmware's one general copy. */
uint32_t ferns_node(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes,
                    unsigned level, uint32_t *threshold);

/* The leaves of up to FERNS_CHUNK dense ferns from `first` on. Returns how many there are. */
unsigned ferns_leaves(const ferns_view_t *view, const uint8_t *codes, unsigned first,
                      unsigned *leaves);

/* So many of a learner's leaves are kept from scoring a sample, for learning it. */
#define FERNS_KEPT (FERNS_CHUNK * (sizeof(size_t) < 4 ? 1 : 6))

/* As ferns_leaves, but from `kept` as far as that goes. */
unsigned ferns_kept_leaves(const ferns_view_t *view, const uint8_t *codes, unsigned first,
                           unsigned *leaves, const uint8_t *kept);

/* `kept` may be NULL. */
void ferns_add_dense(const ferns_view_t *view, const uint8_t *codes, int32_t *sums, uint8_t *kept);

FERNS_INLINE const ferns_stored_group_t *ferns_learner(const ferns_model_t *model)
{
    return (const void *)model->learner;
}

int ferns_window_is_valid(const ferns_model_t *model, unsigned input);

/* What the channels read: the sample itself, or its window's features in the scratch. */
const void *ferns_values(const ferns_model_t *model, const void *sample);

/* What one channel reads: an integer's value, or a float's bits. */
int32_t ferns_raw(const ferns_model_t *model, const void *values, const ferns_channel_t *channel);

/* floor(x / 2^shift) of such a value. */
int32_t ferns_scaled(int32_t raw, int floats, int shift);

/* The codes of a sample: the sample itself, or a part of the scratch. */
const uint8_t *ferns_codes(const ferns_model_t *model, const void *sample);

/* Set the scores, and return what ferns_predict does. `kept` is for the learner's leaves. */
int ferns_score(const ferns_model_t *model, const uint8_t *codes, uint8_t *kept);

/* Where one column of a learner's tables lies. */
typedef struct {
    uint8_t *table; /* of one fern */
    size_t stride;  /* to the next fern's */
    unsigned row_step, place_step;
} ferns_column_t;

void ferns_column(ferns_column_t *found, const ferns_view_t *view, unsigned fern, unsigned column);

/* `leaf` counts as ferns_leaf does. */
FERNS_INLINE uint8_t *ferns_entry(const ferns_column_t *column, unsigned leaf)
{
    return column->table + (leaf >> 1) * column->row_step + (leaf & 1) * column->place_step;
}

#endif
