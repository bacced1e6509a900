/* The kernel, called with shapes that are read from a blob. */
#include "ferns_blob.h"
#include "ferns_encode.h"
#include "ferns_head.h"
#include "ferns_sparse.h"

uint32_t ferns_view(ferns_group_t *group, const ferns_stored_group_t *stored, uint16_t n_codes)
{
    const unsigned depth = stored->depth, terms = stored->terms, wide = terms || n_codes > 256;
    const unsigned log_places = (unsigned)stored->log_lane - stored->log_bits;
    unsigned operands = terms ? depth * terms : depth, stride;
    uint32_t pairs, indices;

    for (pairs = stored->differences | stored->sums; pairs; pairs &= pairs - 1) operands++;
    stride = terms ? operands : wide ? depth : depth + operands;
    if (stored->log_lane) {
        const unsigned tail = (((unsigned)stored->columns << stored->log_lane) % 32 + 7) / 8;
        stride += tail << (depth > log_places ? depth - log_places : 0);
    }
    indices = wide ? (uint32_t)stored->ferns * (operands + (terms ? depth : 0)) : 0;
    if (group) {
        const uint16_t batches[] = {255, 85, 17, 257, 65535};
        group->words = (const uint32_t *)(stored + 1);
        group->indices = (const uint16_t *)(group->words + stored->words);
        group->bytes = (const uint8_t *)(group->indices + indices);
        group->ferns = stored->ferns;
        group->differences = stored->differences;
        group->sums = stored->sums;
        group->stride = (uint16_t)stride;
        group->batch = stored->log_lane == 2 ? 15 : batches[stored->log_bits];
        group->columns = stored->columns;
        group->terms = stored->terms;
        group->raw_size = group->raw_kind = 0;
        group->wide = (uint8_t)wide;
        group->depth = stored->depth;
        group->log_bits = stored->log_bits;
        group->log_lane = stored->log_lane;
        group->shift = stored->shift;
    }
    return (uint32_t)sizeof *stored + FERNS_ALIGNED(2 * indices + (uint32_t)stored->ferns * stride);
}

void ferns_view_learner(ferns_group_t *group, const ferns_model_t *model)
{
    const void *stored = model->state + FERNS_LEARNER_AT(model->header->classes);
    ferns_view(group, stored, model->n_codes);
}

/* A copy of the loop for each way of storing nodes, in which the kernel's tests of it fold away. */
FERNS_INLINE uint32_t leaf_of(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes,
                              uint8_t wide, uint8_t terms)
{
    ferns_group_t node;
    ferns_cursor_t next;
    uint32_t leaf = 0, limit;
    unsigned levels = group->depth;
    node.raw_size = node.raw_kind = 0;
    node.wide = wide;
    node.terms = terms;
    node.differences = group->differences;
    node.sums = group->sums;
    next.bytes = at->bytes;
    next.indices = at->indices;
    next.words = NULL;
    do {
        const uint32_t value = ferns_next_node(&node, &next, codes, 0, &limit);
        leaf = sizeof(unsigned) < 4 ? 2 * leaf + (limit >= value) /* 30 answers need 32 bits */
                                    : ferns_push((unsigned)leaf, 0, limit, value);
        node.differences >>= 1;
        node.sums >>= 1;
    } while (--levels);
    at->bytes = next.bytes;
    if (wide) at->indices = next.indices;
    return leaf;
}

uint32_t ferns_leaf(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes)
{
    if (!group->wide) return leaf_of(group, at, codes, 0, 0);
    if (!group->terms) return leaf_of(group, at, codes, 1, 0);
    return leaf_of(group, at, codes, 1, group->terms);
}

uint32_t ferns_sample_bytes(unsigned input, uint16_t features)
{
    return (uint32_t)features << input / 2;
}

/* An integer's value, or a float's bits. */
static int32_t raw_value(const void *sample, unsigned input, unsigned column)
{
    switch (input) {
    case FERNS_UINT8: return ((const uint8_t *)sample)[column];
    case FERNS_INT8: return ((const int8_t *)sample)[column];
    case FERNS_UINT16: return ((const uint16_t *)sample)[column];
    case FERNS_INT16: return ((const int16_t *)sample)[column];
    case FERNS_INT32: return ((const int32_t *)sample)[column];
    default: return ferns_float_bits((const float *)sample + column);
    }
}

static uint8_t encode(const ferns_channel_t *channel, unsigned kind, int32_t raw, int floats)
{
    const int32_t *list = (const void *)(channel + 1);
    const int shift = kind == FERNS_LINEAR ? (int8_t)channel->detail : 0;
    if (floats && ferns_is_nan(raw)) return channel->missing;
    if (kind == FERNS_BORDERS) {
        return ferns_rank(floats ? ferns_float_order(raw) : raw, list, 4, 0, channel->detail);
    }
    raw = floats ? ferns_float_floor(raw, shift) : raw >> shift;
    if (kind == FERNS_LINEAR) return ferns_saturate(raw, *list);
    return (uint32_t)raw < channel->detail ? ((const uint8_t *)list)[raw] : channel->missing;
}

const uint8_t *ferns_codes(const ferns_model_t *model, const void *sample)
{
    const ferns_header_t *header = model->header;
    const uint8_t *at = (const uint8_t *)(header + 1) + FERNS_ALIGNED((size_t)header->notes);
    uint8_t *const codes = (uint8_t *)model->scores + FERNS_SCRATCH_BYTES(header->classes, 0);
    uint8_t *code = codes;
    unsigned kind, i;
    for (kind = FERNS_LINEAR; kind <= FERNS_MAP; kind++) {
        for (i = header->channels[kind]; i; i--) {
            const ferns_channel_t *channel = (const void *)at;
            const int32_t raw = raw_value(sample, header->input, channel->column);
            *code++ = encode(channel, kind, raw, header->input == FERNS_FLOAT32);
            at += ferns_channel_bytes(channel, kind);
        }
    }
    return code == codes ? sample : codes;
}

int ferns_score(const ferns_model_t *model, const uint8_t *codes)
{
    const ferns_header_t *header = model->header;
    const unsigned classes = header->classes;
    const uint8_t *at = model->groups;
    int32_t *const scores = model->scores;
    unsigned i;

    ferns_load_bias(model->state, 4, classes, scores);
    for (i = 0; i < (unsigned)header->groups + header->learns; i++) {
        const ferns_stored_group_t *stored;
        ferns_group_t group;
        if (i == header->groups) at = model->state + FERNS_LEARNER_AT(classes);
        stored = (const void *)at;
        at += ferns_view(&group, stored, model->n_codes) + 4 * stored->words;
        if (group.log_lane) {
            uint32_t *const lanes = (uint32_t *)scores + classes;
            ferns_add_group(&group, codes, lanes, scores + classes - group.columns);
        } else {
            ferns_add_sparse(&group, codes, stored->empty, scores + classes - group.columns);
        }
    }
    if (classes == 2) {
        scores[1] -= scores[0];
        scores[0] = 0;
    }
    return ferns_argmax(scores, (int)classes);
}

int ferns_predict(const ferns_model_t *model, const void *sample)
{
    return ferns_score(model, ferns_codes(model, sample));
}
