/* Learning what is normal. edgeferns/train/anomaly/rule.py is its twin, bit for bit, and
 * docs/anomalies.md explains the rule. */
#include "ferns_blob.h"
#include "ferns_encode.h"

#define UNSEEN 255  /* the entry of a leaf that no sample has reached */
#define CENTRE 128  /* the linear code of a feature's mean */
#define SETTLING 64 /* samples that centre the codes, */
#define JUMPS 8     /* of which the first ones replace the centre outright */
#define STRAYS 8    /* more trips than false alarms were due, and a guard that trips gives way */
#define PATIENCE 6  /* false alarms that fail to come, before the threshold falls ever faster */

static int32_t within(int32_t value, int32_t reach)
{
    return value < -reach ? -reach : value < reach ? value : reach - 1;
}

static int32_t *bias_of(const ferns_model_t *model)
{
    return (int32_t *)model->bias; /* learning is allowed, so the state is in RAM */
}

/* What one more sample adds to about 16 * log2(1 + count), in 65,536ths. */
static uint32_t count_step(unsigned familiarity)
{
    return (32 - (familiarity & 15)) * UINT32_C(45056) >> (familiarity >> 4);
}

/* Move each linear channel's offset, so that this sample's code comes nearer to the centre. */
static void settle(const ferns_model_t *model, const void *values, unsigned left)
{
    const int floats = model->input == FERNS_FLOAT32;
    ferns_channel_t *channel = (ferns_channel_t *)model->channels;
    unsigned i;
    for (i = model->header->channels[FERNS_LINEAR]; i; i--, channel += 2) {
        int32_t *const offset = (void *)(channel + 1);
        const int32_t raw = ferns_raw(model, values, channel);
        int32_t error = ferns_scaled(raw, floats, (int8_t)channel->detail);
        if (floats && ferns_is_nan(raw)) continue;
        error = within(error, INT32_C(0x40000000)) - within(*offset, FERNS_MOST_OFFSET) - CENTRE;
        if (left <= SETTLING - JUMPS) error = (within(error, CENTRE) + 4) >> 3;
        *offset = within(within(*offset, FERNS_MOST_OFFSET) + error, FERNS_MOST_OFFSET);
    }
}

/* Returns whether a guard trips. If they `give_way`, those that do never will again. */
static unsigned ask_guards(const ferns_model_t *model, const ferns_stored_group_t *stored,
                           const uint8_t *codes, unsigned give_way)
{
    unsigned trips = 0;
    ferns_group_t guards;
    ferns_cursor_t at;
    ferns_view(&guards, &at, stored, model->n_codes);
    for (; guards.ferns; guards.ferns--) {
        const unsigned leaf = (unsigned)ferns_leaf(&guards, &at, codes);
        uint8_t *const table = (uint8_t *)at.bytes++;
        trips |= *table >> leaf & 1;
        *table = (uint8_t)(*table & ~(give_way << leaf));
    }
    return trips;
}

/* The threshold rises a step at each alarm, and falls one for each false alarm that is due. */
static int32_t threshold_move(ferns_baseline_t *baseline, int flagged)
{
    int32_t move = flagged ? baseline->step : 0;
    if (flagged) baseline->quiet = 0;
    if ((baseline->due += baseline->rate) < baseline->rate) {
        const unsigned quiet = baseline->quiet < PATIENCE + 4 ? baseline->quiet + 1u : PATIENCE + 4;
        move -= (int32_t)baseline->step << (quiet > PATIENCE ? quiet - PATIENCE : 0);
        baseline->quiet = (uint8_t)quiet;
        if (baseline->strays) baseline->strays--;
    }
    return move;
}

int ferns_learn_normal(const ferns_model_t *model, const void *sample)
{
    ferns_baseline_t *baseline;
    const uint8_t *codes, *guards;
    ferns_group_t group;
    ferns_cursor_t at;
    uint32_t level, before;
    unsigned hand;
    int32_t bias;
    int flagged, fades;

    if (!model->writable || model->header->head != FERNS_HEAD_ANOMALY) return -1;
    baseline = (void *)(bias_of(model) + 1);
    if (baseline->settling) {
        settle(model, ferns_values(model, sample), baseline->settling--);
        return 0;
    }
    codes = ferns_codes(model, sample);
    flagged = ferns_score(model, codes);
    guards = model->learner + ferns_view(&group, &at, ferns_learner(model), model->n_codes);
    if (model->header->learns > 1
        && ask_guards(model, (const void *)guards, codes, baseline->strays >= STRAYS)
        && baseline->strays < STRAYS) {
        baseline->strays++;
    }
    bias = *model->bias - threshold_move(baseline, flagged);

    /* As the counts grow, all scores fall, and the bias makes up for that. */
    hand = (unsigned)(baseline->clock >> (32 - group.depth));
    before = group.ferns * baseline->level >> 16;
    level = baseline->level + count_step((unsigned)(baseline->level >> 16));
    if (level >> 16 >= UNSEEN) level = ((uint32_t)UNSEEN << 16) - 1;
    if ((baseline->clock += baseline->pace) < baseline->pace) level = level >> 16 ? level - 65536 : 0;
    baseline->level = level;
    bias += (int32_t)(group.ferns * level >> 16) - (int32_t)before;
    *bias_of(model) = within(bias, FERNS_MOST_BIAS);

    fades = hand != baseline->clock >> (32 - group.depth);
    for (; group.ferns; group.ferns--) {
        const unsigned leaf = (unsigned)ferns_leaf(&group, &at, codes);
        uint8_t *entry = ferns_entry(&group, &at, leaf, 0);
        unsigned fall;
        baseline->dither = (uint16_t)(baseline->dither * 25173u + 13849);
        fall = (unsigned)((count_step(UNSEEN - *entry) + baseline->dither) >> 16);
        *entry = (uint8_t)(*entry > fall ? *entry - fall : 0);
        entry = ferns_entry(&group, &at, hand, 0);
        if (fades && *entry < UNSEEN) ++*entry;
        ferns_pass_table(&group, &at);
    }
    return flagged;
}

ferns_status_t ferns_forget(const ferns_model_t *model)
{
    ferns_baseline_t *baseline;
    ferns_group_t group;
    ferns_cursor_t at;
    size_t i;

    if (!model->writable || model->header->head != FERNS_HEAD_ANOMALY) return FERNS_NO_LEARNER;
    baseline = (void *)(bias_of(model) + 1);
    ferns_view(&group, &at, ferns_learner(model), model->n_codes);
    *bias_of(model) =
        within(*model->bias - (int32_t)(group.ferns * baseline->level >> 16), FERNS_MOST_BIAS);
    baseline->level = baseline->quiet = baseline->strays = 0;
    baseline->settling = SETTLING;
    for (; group.ferns; group.ferns--) {
        at.bytes += group.stride;
        for (i = (size_t)1 << group.depth; i; i--) *(uint8_t *)(at.bytes - i) = UNSEEN;
    }
    return FERNS_OK;
}
