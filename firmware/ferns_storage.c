#include "ferns_storage.h"

/* A slot starts with this, which is written last. The CRC covers the rest of it, and the blob. */
typedef struct {
    uint32_t sequence; /* from 1; no chip lasts for 2^32 saves */
    uint32_t size;
    uint32_t crc;
} stamp_t;

uint32_t ferns_crc(uint32_t crc, const void *bytes, size_t count)
{
    const uint8_t *byte = bytes;
    unsigned bit;
    for (crc = ~crc; count; count--) {
        crc ^= *byte++;
        for (bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ UINT32_C(0xedb88320) : crc >> 1;
    }
    return ~crc;
}

/* Whether a slot's blob matches the stamp's CRC, or, given `blob`, matches that byte for byte. */
static int matches(const ferns_storage_t *storage, unsigned slot, const stamp_t *stamp,
                   const uint8_t *blob)
{
    const uint32_t start = slot * storage->slot_bytes + FERNS_SLOT_OVERHEAD;
    uint32_t crc = ferns_crc(0, stamp, 8), at;
    uint8_t piece[16];
    for (at = 0; at < stamp->size; at += sizeof piece) {
        const size_t count = stamp->size - at < sizeof piece ? stamp->size - at : sizeof piece;
        size_t i;
        storage->read(storage->context, start + at, piece, count);
        for (i = 0; blob && i < count; i++) {
            if (piece[i] != blob[at + i]) return 0;
        }
        if (!blob) crc = ferns_crc(crc, piece, count);
    }
    return blob || crc == stamp->crc;
}

/* The newest whole slot and its stamp. If there is none, the last slot and a size of 0. */
static unsigned newest(const ferns_storage_t *storage, stamp_t *best)
{
    uint32_t below = UINT32_MAX; /* erased flash */
    for (;;) {
        unsigned slot, found = storage->slots - 1u, whole = 0;
        uint32_t top = 0;
        stamp_t stamp;
        for (slot = 0; slot < storage->slots; slot++) {
            storage->read(storage->context, slot * storage->slot_bytes, &stamp, sizeof stamp);
            if (stamp.sequence < below && stamp.sequence > top) top = stamp.sequence;
        }
        /* A failed slot may share its number with the one that took its place. */
        for (slot = 0; top && !whole && slot < storage->slots; slot++) {
            storage->read(storage->context, slot * storage->slot_bytes, best, sizeof *best);
            whole = best->sequence == top && best->size <= storage->slot_bytes - FERNS_SLOT_OVERHEAD
                 && matches(storage, slot, best, NULL);
            found = slot;
        }
        if (whole) return found;
        if (!top) {
            best->sequence = best->size = 0;
            return found;
        }
        below = top;
    }
}

ferns_status_t ferns_save(const ferns_storage_t *storage, const void *blob, size_t size)
{
    stamp_t stamp, written;
    unsigned slot, tries;
    if (size > storage->slot_bytes - FERNS_SLOT_OVERHEAD) return FERNS_TOO_LARGE;
    slot = newest(storage, &stamp);
    if (stamp.size == size && matches(storage, slot, &stamp, blob)) return FERNS_OK;

    stamp.sequence++;
    stamp.size = (uint32_t)size;
    stamp.crc = ferns_crc(ferns_crc(0, &stamp, 8), blob, size);
    for (tries = storage->slots - 1u; tries; tries--) { /* a worn-out slot is passed over */
        uint32_t start;
        if (++slot == storage->slots) slot = 0;
        start = slot * storage->slot_bytes;
        if (storage->erase) {
            storage->erase(storage->context, start, stamp.size + FERNS_SLOT_OVERHEAD);
        }
        storage->write(storage->context, start + FERNS_SLOT_OVERHEAD, blob, size);
        if (!matches(storage, slot, &stamp, blob)) continue;
        storage->write(storage->context, start, &stamp, sizeof stamp);
        storage->read(storage->context, start, &written, sizeof written);
        if (written.sequence == stamp.sequence && written.size == size
            && written.crc == stamp.crc) {
            return FERNS_OK;
        }
    }
    return FERNS_STORAGE_FAILED;
}

size_t ferns_restore(const ferns_storage_t *storage, void *blob, size_t room_bytes)
{
    stamp_t stamp;
    const uint32_t start = newest(storage, &stamp) * storage->slot_bytes + FERNS_SLOT_OVERHEAD;
    if (stamp.size > room_bytes) return 0;
    storage->read(storage->context, start, blob, (size_t)stamp.size);
    return (size_t)stamp.size;
}
