/* Learning what is normal. edgeferns/train/anomaly/rule.py is its twin, bit for bit, and
 * docs/anomalies.md explains the rule.
 *
 * The steps are functions that are never inlined, so that their frames share the stack. */
#include "ferns_blob.h"
#include "ferns_encode.h"

#define UNSEEN 255  /* the entry of a leaf that no sample has reached */
#define CENTRE 128  /* the linear code of a feature's mean */
#define SETTLING 250 /* samples that centre the codes */
#define JUMPING 242  /* while more are left, each replaces the centre outright; */
#define STRIDING 190 /* then each moves it by an eighth of the way, and later by a 64th */
#define STRAYS 8    /* more trips than false alarms were due, and a guard that trips gives way */
#define GIVE 16     /* by so many codes beyond the sample */
#define PATIENCE 6  /* false alarms that fail to come, before the threshold falls ever faster */

static int32_t within(int32_t value, int32_t reach)
{
    return value < -reach ? -reach : value < reach ? value : reach - 1;
}

/* NULL unless the model is a detector that may learn. */
static ferns_baseline_t *baseline_of(const ferns_model_t *model)
{
    if (!model->writable || model->header->head != FERNS_HEAD_ANOMALY) return NULL;
    return (void *)((int32_t *)model->bias + 1);
}

static void move_bias(const ferns_model_t *model, int32_t by)
{
    *(int32_t *)model->bias = within(*model->bias + by, FERNS_MOST_BIAS);
}

/* What one more sample adds to about 16 * log2(1 + count), in 65,536ths. */
static uint32_t count_step(unsigned familiarity)
{
    return (32 - (familiarity & 15)) * UINT32_C(45056) >> (familiarity >> 4);
}

/* Move each linear channel's offset, so that this sample's code comes nearer to the centre. */
FERNS_FUNCTION void settle(const ferns_model_t *model, const void *values, unsigned left)
{
    const int floats = model->input == FERNS_FLOAT32;
    const int32_t gain = left > STRIDING ? 8 : 1, dither = left * 37 % 64;
    ferns_channel_t *channel = (ferns_channel_t *)model->channels;
    unsigned i;
    for (i = model->header->channels[FERNS_LINEAR]; i; i--, channel += 2) {
        int32_t *const offset = (void *)(channel + 1);
        const int32_t raw = ferns_raw(model, values, channel);
        int32_t error = ferns_scaled(raw, floats, (int8_t)channel->detail);
        if (floats && ferns_is_nan(raw)) continue;
        error = within(error, INT32_C(0x40000000)) - within(*offset, FERNS_MOST_OFFSET) - CENTRE;
        if (left <= JUMPING) error = (within(error, CENTRE) * gain + dither) >> 6;
        *offset = within(within(*offset, FERNS_MOST_OFFSET) + error, FERNS_MOST_OFFSET);
    }
}

/* Move the limit that the sample has crossed. No limit lies below code 0, so there the table
 * changes. A guard's bytes start with its high limit, and end with its table. */
static void widen(const ferns_view_t *view, const uint8_t *codes, unsigned guard, unsigned leaf)
{
    ferns_cursor_t at;
    uint32_t code, limit;
    uint8_t *bytes;
    ferns_seek(view, &at, guard);
    bytes = (uint8_t *)at.bytes;
    code = ferns_node(&view->group, &at, codes, 0, &limit);
    if (code > limit) {
        *bytes = (uint8_t)(code < 255 - GIVE ? code + GIVE : 255);
    } else if (code) {
        *(uint8_t *)at.bytes = (uint8_t)(code > GIVE ? code - GIVE : 0);
    } else {
        bytes[view->tail_at] &= (uint8_t) ~(1u << leaf);
    }
}

/* Returns whether a guard trips. If they `give_way`, those that do are widened. */
FERNS_FUNCTION unsigned ask_guards(const ferns_model_t *model, const ferns_stored_group_t *stored,
                                   const uint8_t *codes, unsigned give_way)
{
    unsigned leaves[FERNS_CHUNK], trips = 0, guard = 0, count, i;
    ferns_view_t view;
    ferns_view(&view, stored, model->n_codes);
    while ((count = ferns_leaves(&view, codes, guard, leaves))) {
        for (i = 0; i < count; i++, guard++) {
            const unsigned table = view.group.bytes[guard * view.group.stride + view.tail_at];
            if (!(table >> leaves[i] & 1)) continue;
            trips = 1;
            if (give_way) widen(&view, codes, guard, leaves[i]);
        }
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

/* Returns how far the scores fall as the counts grow, which the bias must make up for. */
FERNS_FUNCTION int32_t count_sample(const ferns_model_t *model, const uint8_t *codes,
                                    const uint8_t *kept, ferns_baseline_t *baseline)
{
    const ferns_stored_group_t *const stored = ferns_learner(model);
    const uint32_t ferns = stored->ferns, before = ferns * baseline->level >> 16;
    const unsigned below = 32u - stored->depth, hand = (unsigned)(baseline->clock >> below);
    uint32_t level = baseline->level + count_step((unsigned)(baseline->level >> 16));
    unsigned leaves[FERNS_CHUNK], fern = 0, count, i;
    ferns_view_t view;
    ferns_column_t column;

    ferns_view(&view, stored, model->n_codes);
    ferns_column(&column, &view, 0, 0);
    if (level >> 16 >= UNSEEN) level = ((uint32_t)UNSEEN << 16) - 1;
    baseline->clock += baseline->pace;
    if (baseline->clock < baseline->pace) level = level >> 16 ? level - 65536 : 0;
    baseline->level = level;
    while ((count = ferns_kept_leaves(&view, codes, fern, leaves, kept))) {
        for (i = 0; i < count; i++, fern++, column.table += column.stride) {
            uint8_t *entry = ferns_entry(&column, leaves[i]);
            unsigned fall;
            baseline->dither = (uint16_t)(baseline->dither * 25173u + 13849);
            fall = (unsigned)((count_step(UNSEEN - *entry) + baseline->dither) >> 16);
            *entry = (uint8_t)(*entry > fall ? *entry - fall : 0);
            if (hand == baseline->clock >> below) continue;
            entry = ferns_entry(&column, hand); /* the clock has left it, so it fades */
            if (*entry < UNSEEN) ++*entry;
        }
    }
    return (int32_t)(ferns * level >> 16) - (int32_t)before;
}

int ferns_learn_normal(const ferns_model_t *model, const void *sample)
{
    ferns_baseline_t *const baseline = baseline_of(model);
    const uint8_t *codes, *guards;
    uint8_t kept[FERNS_KEPT];
    int32_t fall;
    int flagged;

    if (!baseline) return -1;
    if (baseline->settling) {
        settle(model, ferns_values(model, sample), baseline->settling--);
        return 0;
    }
    codes = ferns_codes(model, sample);
    flagged = ferns_score(model, codes, kept);
    guards = model->learner + ferns_view(NULL, ferns_learner(model), model->n_codes);
    if (flagged && model->header->learns > 1 /* a guard that trips always raises the alarm */
        && ask_guards(model, (const void *)guards, codes, baseline->strays >= STRAYS)
        && baseline->strays < STRAYS) {
        baseline->strays++;
    }
    fall = count_sample(model, codes, kept, baseline);
    move_bias(model, fall - threshold_move(baseline, flagged));
    return flagged;
}

ferns_status_t ferns_forget(const ferns_model_t *model)
{
    ferns_baseline_t *const baseline = baseline_of(model);
    ferns_view_t view;
    ferns_column_t column;
    unsigned fern, leaf;

    if (!baseline) return FERNS_NO_LEARNER;
    ferns_view(&view, ferns_learner(model), model->n_codes);
    move_bias(model, -(int32_t)(view.group.ferns * baseline->level >> 16));
    baseline->level = baseline->quiet = baseline->strays = 0;
    baseline->settling = SETTLING;
    for (fern = 0; fern < view.group.ferns; fern++) {
        ferns_column(&column, &view, fern, 0);
        for (leaf = 0; !(leaf >> view.group.depth); leaf++) *ferns_entry(&column, leaf) = UNSEEN;
    }
    return FERNS_OK;
}
