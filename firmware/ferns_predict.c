/* From codes to scores: the kernel, with shapes that are read from a blob. */
#include "ferns_blob.h"
#include "ferns_head.h"
#include "ferns_sparse.h"

uint32_t ferns_view(ferns_group_t *group, ferns_cursor_t *at, const ferns_stored_group_t *stored,
                    uint16_t n_codes)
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
        static const uint16_t batches[] = {255, 85, 17, 257, 65535};
        at->words = group->words = (const uint32_t *)(stored + 1);
        at->indices = group->indices = (const uint16_t *)(group->words + stored->words);
        at->bytes = group->bytes = (const uint8_t *)(group->indices + indices);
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
    return (uint32_t)sizeof *stored + 4 * stored->words
         + FERNS_ALIGNED(2 * indices + (uint32_t)stored->ferns * stride);
}

/* A copy of the loop for each way of storing nodes, in which the kernel's tests of it fold away. */
FERNS_INLINE uint32_t leaf_of(const ferns_group_t *group, ferns_cursor_t *at, const uint8_t *codes,
                              uint8_t wide, uint8_t terms)
{
    ferns_group_t node;
    ferns_cursor_t next;
    uint32_t leaf = 0, limit, value, pairs = group->differences | group->sums;
    unsigned level = 0;
    node.raw_size = node.raw_kind = 0;
    node.wide = wide;
    node.terms = terms;
    next.bytes = at->bytes;
    next.indices = at->indices;
    next.words = NULL;
    do {
        node.differences = node.sums = 0;
        if (terms || !(pairs & 1)) {
            value = ferns_next_node(&node, &next, codes, 0, &limit);
        } else {
            node.differences = 1;
            node.sums = group->sums >> level;
            value = ferns_next_node(&node, &next, codes, 0, &limit);
        }
        leaf = sizeof(unsigned) < 4 ? 2 * leaf + (limit >= value) /* 30 answers need 32 bits */
                                    : ferns_push((unsigned)leaf, 0, limit, value);
        pairs >>= 1;
    } while (++level != group->depth);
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

int ferns_score(const ferns_model_t *model, const uint8_t *codes)
{
    const ferns_header_t *header = model->header;
    const unsigned classes = header->classes;
    const uint8_t *next = model->groups;
    int32_t *const scores = model->scores;
    unsigned i;

    for (i = 0; i < classes; i++) scores[i] = model->bias[i];
    for (i = 0; i < (unsigned)header->groups + header->learns; i++) {
        const ferns_stored_group_t *stored;
        ferns_group_t group;
        ferns_cursor_t at;
        int32_t *sums;
        if (i == header->groups) next = model->learner;
        stored = (const void *)next;
        next += ferns_view(&group, &at, stored, model->n_codes);
        sums = scores + classes - group.columns;
        if (group.log_lane) {
            ferns_add_group(&group, codes, (uint32_t *)scores + classes, sums);
        } else {
            ferns_add_sparse(&group, codes, stored->empty, sums);
        }
        if (stored->exits) {
            const ferns_exit_t *exit = (const void *)next;
            if (ferns_exits(sums, group.columns, exit->margin, exit->offset)) break;
            next += sizeof *exit;
        }
    }
    if (classes == 1) return header->head == FERNS_HEAD_ANOMALY && *scores > 0;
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

float ferns_value(const ferns_model_t *model, const void *sample)
{
    const ferns_scale_t *scale;
    uint32_t whole;
    if (model->header->head != FERNS_HEAD_VALUE) return 0;
    scale = (const ferns_scale_t *)(const void *)model->bias - 1;
    ferns_predict(model, sample);
    /* Unsigned, and cut to 25 bits, so that no scale can make it overflow. */
    whole = (uint32_t)((int32_t)((uint32_t)*model->scores * scale->factor) >> (scale->shift & 31));
    return ferns_float_of((int32_t)((whole + scale->offset) << 7) >> 7, (int8_t)scale->exponent);
}
