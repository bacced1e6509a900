/* A learner that knows nothing yet. edgeferns/train/online/start.py draws the same one. */
#include "ferns_blob.h"

#define MOST_FERNS 160 /* beyond, deeper ferns use the memory better */

static unsigned draw(uint32_t *seed, unsigned limit)
{
    *seed = *seed * 1664525 + 1013904223;
    return (unsigned)((*seed >> 16) * limit >> 16);
}

/* A feature that varies, if there is one; and not `other`, if there are two. */
static unsigned draw_feature(uint32_t *seed, uint16_t features, const uint8_t *low,
                             const uint8_t *high, unsigned other)
{
    unsigned tries = 64, feature;
    do {
        feature = draw(seed, features);
    } while ((low[feature] >= high[feature] || feature == other) && --tries);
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
                      uint32_t *seed, uint16_t features, const uint8_t *low, const uint8_t *high)
{
    const int32_t point = (int32_t)draw(seed, 256);
    unsigned a = draw_feature(seed, features, low, high, features);
    int32_t threshold = low[a] * INT32_C(256) + point * (high[a] - low[a]);
    if (group->differences >> level & 1) {
        unsigned b = draw_feature(seed, features, low, high, a);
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
}

/* Set the depth and as many ferns as fit, and return the group's bytes. */
static uint32_t fit(ferns_stored_group_t *stored, unsigned depth, uint16_t features, uint32_t room)
{
    stored->depth = (uint8_t)depth;
    stored->differences = features > 1 ? (1u << depth / 2) - 1 : 0;
    for (stored->ferns = MOST_FERNS + (depth < 8); stored->ferns; stored->ferns--) {
        uint32_t bytes;
        stored->words = (uint32_t)stored->ferns * (stored->columns / 2u) << (depth - 1);
        bytes = ferns_view(NULL, stored, features) + 4 * stored->words;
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
    ferns_group_t group;
    ferns_cursor_t at;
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

    header->magic = FERNS_MAGIC;
    header->size = (uint32_t)before + bytes;
    header->features = features;
    header->classes = (uint8_t)classes;
    header->learns = 1;
    for (i = 0; i < classes; i++) ((int32_t *)(header + 1))[i] = FERNS_UNSEEN;
    for (i = sizeof *stored; i < bytes; i++) ((uint8_t *)stored)[i] = FERNS_ZERO;

    ferns_view(&group, stored, features);
    at.indices = group.indices;
    for (i = 0; i < group.ferns; i++) {
        at.bytes = group.bytes + i * group.stride;
        for (level = 0; level < group.depth; level++) {
            draw_node(&group, &at, level, &seed, features, low, high);
        }
    }
    return (size_t)header->size;
}
