/* Keeping a blob through power cuts. See docs/firmware.md. */
#ifndef FERNS_STORAGE_H
#define FERNS_STORAGE_H

#include "ferns.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Flash or EEPROM, as equal slots that are written in turn. Offsets count from the first slot's
 * start. No callback reports failure: every write is read back. */
typedef struct {
    void (*read)(void *context, uint32_t offset, void *bytes, size_t count);
    /* To erased memory. The offset and the count are multiples of four, and `bytes` is aligned. */
    void (*write)(void *context, uint32_t offset, const void *bytes, size_t count);
    /* At least the first `count` bytes of the slot at `offset`. NULL if there is no need. */
    void (*erase)(void *context, uint32_t offset, uint32_t count);
    void *context;
    uint32_t slot_bytes; /* whole erase blocks */
    uint16_t slots;      /* two or more */
} ferns_storage_t;

#define FERNS_SLOT_OVERHEAD 12u

/* Save to the slot after the newest, unless that already holds these bytes. If the power fails, the
 * newest slot stays whole. Gives FERNS_OK, FERNS_TOO_LARGE or FERNS_STORAGE_FAILED. */
ferns_status_t ferns_save(const ferns_storage_t *storage, const void *blob, size_t size);

/* Read the newest blob that is whole. Returns its size, or 0 if there is none that fits. */
size_t ferns_restore(const ferns_storage_t *storage, void *blob, size_t room_bytes);

/* CRC-32 as in zlib. Start with 0. */
uint32_t ferns_crc(uint32_t crc, const void *bytes, size_t count);

#ifdef __cplusplus
}
#endif

#endif
