/* One prediction, or one learned sample, for the emulator to count. */
#include "ferns.h"

static uint32_t blob[] = {
#include "blob.inc"
};
static uint32_t scratch[1024];
static ferns_model_t model;

static void start(void)
{
    ferns_open(&model, blob, sizeof blob, scratch, sizeof scratch);
    ferns_allow_learning(&model, (uint8_t *)blob + sizeof blob - model.state_bytes,
                         model.state_bytes);
}

/* A record is a label, three spare bytes and a sample. */
static int step(const uint8_t *record)
{
    if (LEARNS && model.header->head) return ferns_learn_normal(&model, record + 4);
    return LEARNS ? ferns_learn(&model, record + 4, record[0]) : ferns_predict(&model, record + 4);
}

typedef void (*function_t)(void);

__attribute__((section(".entries"), used)) const function_t entries[] = {(function_t)step, start};
