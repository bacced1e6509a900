/* ExtraFerns on buffered samples. It finds the thresholds that edgeferns/train/extra/ finds. */
#include "ferns_blob.h"

#define MOST_DEPTH 8

typedef struct {
    const ferns_training_t *training;
    size_t row_bytes;
    unsigned classes, depth;
    uint16_t *counts; /* by leaf, then class */
    uint8_t *leaves;  /* by row, counted as ferns_entry does */
    uint8_t *values;  /* by node, then row: from 0 to 255 */
} tally_t;

/* A node's value is (code - low) * factor >> 16. */
typedef struct {
    uint8_t *threshold; /* in the blob */
    uint32_t low, factor;
} scale_t;

void ferns_keep(const ferns_model_t *model, const void *sample, uint8_t label, uint8_t *row)
{
    const uint8_t *codes = ferns_codes(model, sample);
    unsigned i;
    *row++ = label;
    for (i = 0; i < model->n_codes; i++) row[i] = codes[i];
}

static uint16_t *count_of(const tally_t *tally, unsigned row)
{
    const unsigned label = tally->training->rows[row * tally->row_bytes];
    return tally->counts + tally->leaves[row] * tally->classes + label;
}

static void count_rows(const tally_t *tally, const uint8_t *thresholds)
{
    const unsigned rows = tally->training->count;
    size_t cell = (size_t)tally->classes << tally->depth;
    unsigned row, level;
    while (cell--) tally->counts[cell] = 0;
    for (row = 0; row < rows; row++) {
        unsigned leaf = 0;
        for (level = 0; level < tally->depth; level++) {
            leaf = ferns_push(leaf, 0, thresholds[level], tally->values[level * rows + row]);
        }
        tally->leaves[row] = (uint8_t)leaf;
        ++*count_of(tally, row);
    }
}

/* floor(2^16 * S / N) of one leaf. */
static int32_t purity(const tally_t *tally, unsigned leaf)
{
    const uint16_t *count = tally->counts + leaf * tally->classes;
    uint32_t rows = 0, squares = 0;
    unsigned i;
    for (i = tally->classes; i; i--, count++) {
        rows += *count;
        squares += (uint32_t)*count * *count;
    }
    return rows ? (int32_t)((squares / rows << 16) + (squares % rows << 16) / rows) : 0;
}

/* Change one answer of the rows with values from `low` to `high`. Returns the objective's gain, if
 * that is wanted. */
static int32_t flip(const tally_t *tally, unsigned level, unsigned low, unsigned high, int weigh)
{
    const unsigned rows = tally->training->count, bit = 1u << (tally->depth - 1 - level);
    const uint8_t *const values = tally->values + level * rows;
    int32_t gain = 0;
    unsigned row;
    for (row = 0; row < rows; row++) {
        if (values[row] >= low && values[row] <= high) {
            const unsigned leaf = tally->leaves[row];
            if (weigh) gain -= purity(tally, leaf) + purity(tally, leaf ^ bit);
            --*count_of(tally, row);
            tally->leaves[row] = (uint8_t)(leaf ^ bit);
            ++*count_of(tally, row);
            if (weigh) gain += purity(tally, leaf) + purity(tally, leaf ^ bit);
        }
    }
    return gain;
}

/* The best threshold near `now`, with the other nodes held; the lowest one wins a tie. */
static uint8_t best_threshold(const tally_t *tally, unsigned level, unsigned now)
{
    const unsigned reach = tally->training->search_range;
    const unsigned low = now > reach ? now - reach : 0,
                   high = now + reach < 255 ? now + reach : 255;
    unsigned threshold, best = low;
    int32_t gain = 0, most = 0;
    flip(tally, level, low + 1, now, 0);
    for (threshold = low + 1; threshold <= high; threshold++) {
        gain += flip(tally, level, threshold, threshold, 1);
        if (gain > most) {
            most = gain;
            best = threshold;
        }
    }
    flip(tally, level, now + 1, high, 0);
    return (uint8_t)best;
}

/* Algorithm 1, on the nodes that are not `held`. It leaves the counts of its result. */
static void optimize(const tally_t *tally, uint8_t *thresholds, unsigned held)
{
    uint8_t next[MOST_DEPTH];
    unsigned updates = tally->training->updates, moved = 1, level;
    for (;;) {
        count_rows(tally, thresholds);
        if (!moved || !updates--) return;
        for (level = 0; level < tally->depth; level++) {
            next[level] = held >> level & 1 ? 0 : best_threshold(tally, level, thresholds[level]);
        }
        for (level = moved = 0; level < tally->depth; level++) {
            moved |= next[level] ^ thresholds[level];
            thresholds[level] = next[level];
        }
    }
}

/* 256 * log2(n), for n from 1 to 32,767. Each squaring gives a bit. */
static int32_t log2_fixed(uint32_t n)
{
    int32_t result = 15;
    unsigned bit;
    for (; n < 0x8000; n <<= 1) result--;
    for (bit = 0; bit < 8; bit++) {
        n = n * n >> 15;
        result += result + (int32_t)(n >> 16);
        n >>= n >> 16;
    }
    return result;
}

/* An entry is 255 + 4 * log2(count / the class's rows), or 0; the bias is the class prior. */
static void fill_table(const ferns_model_t *model, const tally_t *tally, const ferns_view_t *view,
                       unsigned fern)
{
    int32_t *const bias = (void *)model->writable;
    ferns_class_t *const classes = (void *)(bias + tally->classes);
    unsigned label, leaf;
    for (label = 0; label < tally->classes; label++) {
        uint32_t rows = 0;
        ferns_column_t column;
        ferns_column(&column, view, fern, label);
        for (leaf = 0; !(leaf >> tally->depth); leaf++) {
            rows += tally->counts[leaf * tally->classes + label];
        }
        for (leaf = 0; !(leaf >> tally->depth); leaf++) {
            const unsigned count = tally->counts[leaf * tally->classes + label];
            const int32_t rarity = count ? (log2_fixed(rows) - log2_fixed(count) + 32) >> 6 : 255;
            *ferns_entry(&column, leaf) = (uint8_t)(255 - rarity);
        }
        bias[label] = rows ? (log2_fixed(rows) + 32) >> 6 : FERNS_UNSEEN;
        classes[label].level = rows ? FERNS_TRAINED : 0;
    }
}

unsigned ferns_learner_depth(const ferns_model_t *model)
{
    return ferns_learner(model)->depth;
}

unsigned ferns_learner_ferns(const ferns_model_t *model)
{
    return ferns_learner(model)->ferns;
}

/* Read one node's values, and stretch them to 0..255. A held node's value is its answer. */
static scale_t read_values(const tally_t *tally, const ferns_group_t *group, ferns_cursor_t *at,
                           unsigned level, unsigned held)
{
    const unsigned rows = tally->training->count;
    const ferns_cursor_t node = *at;
    uint8_t *const values = tally->values + level * rows;
    unsigned low = held ? 0 : 255, high = 0, row;
    scale_t scale;
    for (row = 0; row < rows; row++) {
        const uint8_t *codes = tally->training->rows + row * tally->row_bytes + 1;
        uint32_t value, limit;
        *at = node;
        value = ferns_node(group, at, codes, level, &limit);
        values[row] = (uint8_t)(held ? value > limit : value);
        if (values[row] < low) low = values[row];
        if (values[row] > high) high = values[row];
    }
    high = high > low ? high - low : 1;
    scale.threshold = (uint8_t *)node.bytes; /* a single node starts with it */
    scale.low = low;
    scale.factor = (UINT32_C(0xff0000) + high - 1) / high;
    while (row--) values[row] = (uint8_t)((values[row] - low) * scale.factor >> 16);
    return scale;
}

/* The threshold on the code that gives the same answers. */
static void store_threshold(const scale_t *scale, uint32_t stretched)
{
    const uint32_t threshold = scale->low + ((stretched << 16) + 0xffff) / scale->factor;
    *scale->threshold = (uint8_t)(threshold < 255 ? threshold : 255);
}

ferns_status_t ferns_train(const ferns_model_t *model, const ferns_training_t *training,
                           unsigned fern, const uint8_t *start)
{
    const unsigned rows = training->count;
    uint8_t thresholds[MOST_DEPTH];
    scale_t scales[MOST_DEPTH];
    unsigned level, row, held;
    ferns_view_t view;
    const ferns_group_t *const group = &view.group;
    ferns_cursor_t at;
    tally_t tally;

    if (!model->writable || model->header->groups || model->header->head) return FERNS_NO_LEARNER;
    ferns_view(&view, ferns_learner(model), model->n_codes);
    if (fern >= group->ferns || !rows || rows > FERNS_MOST_ROWS) return FERNS_BAD_COMMAND;
    if (training->scratch_bytes < FERNS_TRAINING_BYTES(rows, group->depth, group->columns)) {
        return FERNS_FULL;
    }
    tally.training = training;
    tally.row_bytes = 1 + (size_t)model->n_codes;
    tally.classes = group->columns;
    tally.depth = group->depth;
    tally.counts = training->scratch;
    tally.leaves = (uint8_t *)(tally.counts + ((size_t)group->columns << group->depth));
    tally.values = tally.leaves + rows;
    for (row = 0; row < rows; row++) {
        if (training->rows[row * tally.row_bytes] >= tally.classes) return FERNS_BAD_LABEL;
    }

    ferns_seek(&view, &at, fern);
    held = (unsigned)(group->differences | group->sums);
    for (level = 0; level < group->depth; level++) {
        scales[level] = read_values(&tally, group, &at, level, held >> level & 1);
        thresholds[level] = held >> level & 1 ? 0 : start[level];
    }
    optimize(&tally, thresholds, held);
    for (level = 0; level < group->depth; level++) {
        if (!(held >> level & 1)) store_threshold(&scales[level], thresholds[level]);
    }
    fill_table(model, &tally, &view, fern);
    return FERNS_OK;
}
