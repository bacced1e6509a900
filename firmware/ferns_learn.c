/* Learning from one sample at a time. edgeferns/train/online/rule.py is its twin, bit for bit, and
 * docs/learning.md explains the rule. */
#include "ferns_blob.h"

#define YOUNG (74u << 8) /* the level that a class reaches after about 24 samples */
#define SETTLED (120u << 8) /* the level at which a class is no longer counted */
#define RUN 8            /* samples of one class in a row, after which the stream is not mixed */
#define MARGIN 3         /* for each fern */
#define NEWCOMER_LEAD 8  /* for each fern */

ferns_status_t ferns_allow_learning(ferns_model_t *model, void *room, size_t room_bytes)
{
    uint8_t *const state = room;
    size_t i;
    if (!model->header->learns) return FERNS_NO_LEARNER;
    if (room_bytes < model->state_bytes || FERNS_MISALIGNED(room)) return FERNS_TOO_LARGE;
    for (i = 0; i < model->state_bytes; i++) state[i] = model->state[i];
    ferns_resume_learning(model, room);
    return FERNS_OK;
}

void ferns_resume_learning(ferns_model_t *model, void *room)
{
    const uint8_t *const old = model->state;
    model->state = model->writable = room;
    model->bias = (const void *)(model->state + ((const uint8_t *)model->bias - old));
    model->learner = model->state + (model->learner - old);
    if (model->header->head == FERNS_HEAD_ANOMALY) model->channels = room;
}

/* What one more sample adds to an entry of about 8 * log2(1 + 25 * count), in 256ths. */
FERNS_INLINE unsigned count_step(int entry)
{
    if (entry < 40) return 10240 - 200 * (unsigned)(entry < 0 ? 0 : entry);
    return (16 - ((unsigned)entry & 7)) * 2304 >> (entry / 8 - 1);
}

/* These two take a chunk of ferns, and leave the column at the next. */
FERNS_FUNCTION unsigned count(ferns_column_t *column, const unsigned *leaf, const unsigned *end,
                              unsigned dither)
{
    do {
        uint8_t *const entry = ferns_entry(column, *leaf);
        unsigned raised;
        column->table += column->stride;
        dither = (uint8_t)(dither + 97);
        raised = *entry + ((count_step(*entry - FERNS_ZERO) + dither) >> 8);
        *entry = (uint8_t)(raised > 255 ? 255 : raised);
    } while (++leaf != end);
    return dither;
}

FERNS_FUNCTION void nudge(ferns_column_t *column, const unsigned *leaf, const unsigned *end, int by)
{
    do {
        uint8_t *const entry = ferns_entry(column, *leaf);
        const int moved = *entry + by;
        column->table += column->stride;
        if (!(moved >> 8)) *entry = (uint8_t)moved;
    } while (++leaf != end);
}

/* Count the sample for its class; or, given a rival, move both one step apart. */
FERNS_FUNCTION void update(const ferns_model_t *model, const uint8_t *codes, const uint8_t *kept,
                           unsigned label, int rival, unsigned dither)
{
    unsigned leaves[FERNS_CHUNK], fern, taken;
    ferns_view_t view;
    ferns_column_t own, other;
    ferns_view(&view, ferns_learner(model), model->n_codes);
    ferns_column(&own, &view, 0, label);
    if (rival >= 0) ferns_column(&other, &view, 0, (unsigned)rival);
    for (fern = 0; (taken = ferns_kept_leaves(&view, codes, fern, leaves, kept)); fern += taken) {
        if (rival < 0) {
            dither = count(&own, leaves, leaves + taken, dither);
        } else {
            nudge(&own, leaves, leaves + taken, 1);
            nudge(&other, leaves, leaves + taken, -1);
        }
    }
}

int ferns_learn(const ferns_model_t *model, const void *sample, unsigned label)
{
    const unsigned classes = model->header->classes;
    const int32_t *const scores = model->scores;
    const uint8_t *codes;
    uint8_t kept[FERNS_KEPT];
    int32_t *bias, lead, unit;
    ferns_class_t *own;
    ferns_stream_t *stream;
    const ferns_stored_group_t *stored;
    unsigned rival = !label, i;
    int best, counting;

    if (!model->writable || model->header->head || label >= classes) return -1;
    bias = (int32_t *)(void *)model->writable + label;
    own = (ferns_class_t *)(void *)model->writable + classes + label;
    stream = (ferns_stream_t *)(own - label + classes);
    codes = ferns_codes(model, sample);
    best = ferns_score(model, codes, kept);
    for (i = rival + 1; i < classes; i++) {
        if (i != label && scores[i] > scores[rival]) rival = i;
    }
    lead = scores[label] - scores[rival];
    stored = ferns_learner(model);
    unit = (int32_t)((uint32_t)stored->ferns << stored->shift);

    stream->streak = (uint8_t)(label == stream->last ? stream->streak + (stream->streak < 255) : 0);
    stream->last = (uint8_t)label;
    stream->dither = (uint8_t)(stream->dither + 159);
    counting = own->level < YOUNG || (stream->streak >= RUN && own->credit > 0);
    if (counting && own->level < SETTLED) {
        const unsigned level = own->level >> 8, step = count_step((int)level);
        int32_t moved = own->level ? *bias : 0;
        if (model->header->groups) { /* a newcomer should just win over the trained classes */
            const unsigned steadiness = level < 48 ? 0 : level < 64 ? level / 8 - 5 : 3;
            moved = *bias + ((NEWCOMER_LEAD * unit - lead) >> steadiness);
        }
        moved -= (int32_t)((uint32_t)stored->ferns * step >> 8 << stored->shift);
        if (moved > FERNS_MOST_BIAS) moved = FERNS_MOST_BIAS;
        *bias = moved < -FERNS_MOST_BIAS ? -FERNS_MOST_BIAS : moved;
        own->level = (uint16_t)(own->level + step);
        own->credit = (int16_t)(own->credit + (own->credit < INT16_MAX));
        update(model, codes, kept, label, -1, stream->dither);
    } else if (!counting && (unsigned)stream->dither * stream->streak < 256 * RUN) {
        /* The dither thins out a long run. */
        own->credit = (int16_t)(own->credit - (own->credit > INT16_MIN));
        if (lead < MARGIN * unit) update(model, codes, kept, label, (int)rival, 0);
    }
    return best;
}
