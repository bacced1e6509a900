/* From codes to scores, and on to a class, an alarm or a value. */
#include "ferns_blob.h"
#include "ferns_head.h"
#include "ferns_sparse.h"

/* Not inlined, or its frame would lie on the stack beneath that of dense groups too. */
FERNS_FUNCTION void add_sparse(const ferns_view_t *view, const uint8_t *codes, unsigned empty,
                               int32_t *sums)
{
    ferns_add_sparse(&view->group, codes, empty, sums);
}

int ferns_score(const ferns_model_t *model, const uint8_t *codes, uint8_t *kept)
{
    const ferns_header_t *header = model->header;
    const unsigned classes = header->classes;
    const uint8_t *next = model->groups;
    int32_t *const scores = model->scores;
    unsigned i;

    for (i = 0; i < classes; i++) scores[i] = model->bias[i];
    for (i = 0; i < (unsigned)header->groups + header->learns; i++) {
        const ferns_stored_group_t *stored;
        ferns_view_t view;
        int32_t *sums;
        if (i == header->groups) next = model->learner;
        stored = (const void *)next;
        next += ferns_view(&view, stored, model->n_codes);
        sums = scores + classes - stored->columns;
        if (stored->log_lane) {
            ferns_add_dense(&view, codes, sums, i == header->groups ? kept : NULL);
        } else {
            add_sparse(&view, codes, stored->empty, sums);
        }
        if (stored->exits) {
            const ferns_exit_t *exit = (const void *)next;
            if (ferns_exits(sums, stored->columns, exit->margin, exit->offset)) break;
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
    return ferns_score(model, ferns_codes(model, sample), NULL);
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
