/* A learner that knows nothing yet. edgeferns/train/online/start.py draws the same one. */
#include "ferns_blob.h"

#define MOST_FERNS 160 /* beyond, deeper ferns use the memory better */

typedef struct {
    const uint8_t *low, *high;
    uint32_t seed;
    uint16_t features;
    uint16_t phases[8]; /* by level: where among the features it is, as a fraction */
} source_t;

static unsigned draw(source_t *source, unsigned limit)
{
    source->seed = source->seed * 1664525 + 1013904223;
    return (unsigned)((source->seed >> 16) * limit >> 16);
}

/* `feature`, or a random one if that does not vary or is `other`. */
static unsigned varying(source_t *source, unsigned feature, unsigned other)
{
    unsigned tries;
    for (tries = 64; tries; tries--) {
        if (source->low[feature] < source->high[feature] && feature != other) break;
        feature = draw(source, source->features);
    }
    return feature;
}

static void put_code(const ferns_group_t *group, ferns_cursor_t *at, unsigned code)
{
    if (group->wide) {
        *(uint16_t *)at->indices++ = (uint16_t)code;
    } else {
        *(uint8_t *)at->bytes++ = (uint8_t)code;
    }
}

/* A node asks whether a feature, or a difference of two, is above some point of its range. */
static void draw_node(const ferns_group_t *group, ferns_cursor_t *at, unsigned level,
                      source_t *source)
{
    /* Fractions of the roots of primes. By such steps, each level visits the features evenly. */
    const uint16_t strides[] = {27146, 47976, 15471, 42320, 20750, 39685, 8068, 23521};
    const uint8_t *const low = source->low, *const high = source->high;
    const uint32_t features = source->features;
    const int32_t point = (int32_t)draw(source, 256);
    unsigned a =
        varying(source, (unsigned)(source->phases[level] * features >> 16), source->features);
    int32_t threshold = low[a] * INT32_C(256) + point * (high[a] - low[a]);
    if (group->differences >> level & 1) {
        unsigned b = varying(source, draw(source, source->features), a);
        threshold -= low[b] * INT32_C(256) + point * (high[b] - low[b]);
        if (threshold < 0) { /* the same question, the other way round */
            const unsigned swapped = a;
            a = b;
            b = swapped;
            threshold = ~threshold;
        }
        put_code(group, at, b);
    }
    *(uint8_t *)at->bytes++ = (uint8_t)(threshold >> 8);
    put_code(group, at, a);
    source->phases[level] = (uint16_t)(source->phases[level] + strides[level]);
}

/* Set the depth and as many ferns as fit, and return the group's bytes. */
static uint32_t fit(ferns_stored_group_t *stored, unsigned depth, uint16_t features, uint32_t room)
{
    stored->depth = (uint8_t)depth;
    stored->differences = features > 1 ? (1u << depth / 2) - 1 : 0;
    for (stored->ferns = MOST_FERNS + (depth < 8); stored->ferns; stored->ferns--) {
        uint32_t bytes;
        stored->words = (uint32_t)stored->ferns * (stored->columns / 2u) << (depth - 1);
        bytes = ferns_view(NULL, stored, features);
        if (bytes <= room) return bytes;
    }
    return 0;
}

size_t ferns_create(void *blob, size_t room_bytes, uint16_t features, unsigned classes,
                    const uint8_t *low, const uint8_t *high, uint32_t seed)
{
    const size_t before = sizeof(ferns_header_t) + FERNS_LEARNER_AT(classes);
    ferns_header_t *const header = blob;
    ferns_stored_group_t *stored;
    ferns_view_t view;
    ferns_cursor_t at;
    source_t source;
    uint32_t bytes, i;
    unsigned depth = 3, level;

    if (!features || classes < 2 || classes > 255 || room_bytes < before + sizeof *stored) return 0;
    stored = (void *)((uint8_t *)blob + before);
    for (i = 0; i < before + sizeof *stored; i++) ((uint8_t *)blob)[i] = 0;
    stored->log_bits = 3;
    stored->log_lane = 4;
    stored->columns = (uint8_t)classes;
    do {
        bytes = fit(stored, depth++, features, (uint32_t)(room_bytes - before));
    } while (stored->ferns > MOST_FERNS);
    if (!bytes) return 0;

    header->magic = FERNS_MAGIC(1);
    header->size = (uint32_t)before + bytes;
    header->features = features;
    header->classes = (uint8_t)classes;
    header->learns = 1;
    for (i = 0; i < classes; i++) ((int32_t *)(header + 1))[i] = FERNS_UNSEEN;
    for (i = sizeof *stored; i < bytes; i++) ((uint8_t *)stored)[i] = FERNS_ZERO;

    ferns_view(&view, stored, features);
    source.low = low;
    source.high = high;
    source.seed = seed;
    source.features = features;
    for (level = 0; level < stored->depth; level++) {
        source.phases[level] = (uint16_t)draw(&source, 0xffff);
    }
    for (i = 0; i < stored->ferns; i++) {
        ferns_seek(&view, &at, (unsigned)i);
        for (level = 0; level < stored->depth; level++) draw_node(&view.group, &at, level, &source);
    }
    return (size_t)header->size;
}
