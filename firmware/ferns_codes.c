/* From a sample to its codes: the window's features, if any, and then the encoder. */
#include "ferns_blob.h"
#include "ferns_encode.h"

#if FERNS_WINDOWS
#include "ferns_window.h"

typedef struct {
    ferns_window_t window;
    const void *samples;
} source_t;

static void view_window(ferns_window_t *window, const ferns_model_t *model, unsigned input)
{
    const ferns_stored_window_t *stored = model->window;
    window->scales = (const uint32_t *)(stored + 1);
    window->features = window->scales + 2 * stored->scales;
    window->length = stored->length;
    window->n_features = stored->features;
    window->channels = stored->channels;
    window->n_scales = stored->scales;
    window->log_size = stored->log_size;
    window->raw_size = (uint8_t)(1 << input / 2);
    window->raw_kind = input == FERNS_FLOAT32 ? 2 : input == FERNS_INT32 || input % 2;
    window->kinds = 0xffff;
}

int ferns_window_is_valid(const ferns_model_t *model, unsigned input)
{
    ferns_window_t window;
    view_window(&window, model, input);
    return ferns_window_valid(&window);
}

static const int16_t *read_levels(const void *context, unsigned scale, int16_t *spare)
{
    const source_t *source = context;
    ferns_window_levels(&source->window, source->samples, scale, spare, source->window.length);
    return spare;
}
#endif

const void *ferns_values(const ferns_model_t *model, const void *sample)
{
#if FERNS_WINDOWS
    if (model->window) { /* the features end the scratch, and the work space lies before them */
        const ferns_stored_window_t *stored = model->window;
        int16_t *const end = (int16_t *)model->scores + model->scratch_bytes / 2;
        int16_t *const features = end - stored->features;
        source_t source;
        view_window(&source.window, model, model->header->input);
        source.samples = sample;
        ferns_window_features(&source.window, read_levels, &source,
                              features - stored->length - (1u << stored->log_size), features);
        return features;
    }
#endif
    (void)model;
    return sample;
}

uint32_t ferns_sample_bytes(unsigned input, uint16_t features)
{
    return (uint32_t)features << input / 2;
}

FERNS_INLINE int32_t raw_of(const void *values, unsigned input, unsigned column)
{
    if (input == FERNS_INT16) return ((const int16_t *)values)[column];
    if (input == FERNS_FLOAT32) return ferns_float_bits((const float *)values + column);
    if (input == FERNS_INT32) return ((const int32_t *)values)[column];
    if (input == FERNS_UINT16) return ((const uint16_t *)values)[column];
    return input ? ((const int8_t *)values)[column] : ((const uint8_t *)values)[column];
}

int32_t ferns_raw(const ferns_model_t *model, const void *values, const ferns_channel_t *channel)
{
    return raw_of(values, model->input, channel->column);
}

int32_t ferns_scaled(int32_t raw, int floats, int shift)
{
    return floats ? ferns_float_floor(raw, shift) : raw >> shift;
}

/* Most channels are linear, so the commonest types each get a copy of this loop. */
FERNS_INLINE void encode_lines(const ferns_channel_t *channel, const void *values, unsigned input,
                               uint8_t *code, const uint8_t *end)
{
    for (; code != end; channel += 2) {
        const int32_t raw = raw_of(values, input, channel->column);
        const int32_t offset = *(const int32_t *)(const void *)(channel + 1);
        if (input != FERNS_FLOAT32) {
            *code++ = ferns_saturate(raw >> channel->detail, offset);
        } else if (ferns_is_nan(raw)) {
            *code++ = channel->missing;
        } else {
            *code++ = ferns_saturate(ferns_float_floor(raw, (int8_t)channel->detail), offset);
        }
    }
}

FERNS_FUNCTION void encode_linear(const ferns_model_t *model, const void *values, uint8_t *codes)
{
    const ferns_channel_t *const first = (const void *)model->channels;
    const uint8_t *const end = codes + model->header->channels[FERNS_LINEAR];
    const unsigned input = model->input;
    if (input == FERNS_INT16) {
        encode_lines(first, values, FERNS_INT16, codes, end);
    } else if (input == FERNS_FLOAT32) {
        encode_lines(first, values, FERNS_FLOAT32, codes, end);
    } else {
        encode_lines(first, values, input, codes, end);
    }
}

static uint8_t encode_listed(const ferns_channel_t *channel, unsigned kind, int32_t raw, int floats)
{
    const void *list = channel + 1;
    if (floats && ferns_is_nan(raw)) return channel->missing;
    if (kind == FERNS_BORDERS) {
        return ferns_rank(floats ? ferns_float_order(raw) : raw, list, 4, 0, channel->detail);
    }
    raw = ferns_scaled(raw, floats, 0);
    return (uint32_t)raw < channel->detail ? ((const uint8_t *)list)[raw] : channel->missing;
}

const uint8_t *ferns_codes(const ferns_model_t *model, const void *sample)
{
    const ferns_header_t *header = model->header;
    const void *const values = ferns_values(model, sample);
    const uint8_t *at = model->channels + 8 * (size_t)header->channels[FERNS_LINEAR];
    uint8_t *const codes = (uint8_t *)model->scores + FERNS_SCRATCH_BYTES(header->classes, 0);
    uint8_t *code = codes + header->channels[FERNS_LINEAR];
    unsigned kind, i;
    encode_linear(model, values, codes);
    for (kind = FERNS_BORDERS; kind <= FERNS_MAP; kind++) {
        for (i = header->channels[kind]; i; i--) {
            const ferns_channel_t *channel = (const void *)at;
            const int32_t raw = ferns_raw(model, values, channel);
            *code++ = encode_listed(channel, kind, raw, model->input == FERNS_FLOAT32);
            at += ferns_channel_bytes(channel, kind);
        }
    }
    return code == codes ? sample : codes;
}
