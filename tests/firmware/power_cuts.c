/* Cuts the power at every step of a save, on flash and on EEPROM, and counts erases. */
#include <assert.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "ferns_storage.h"

enum { SLOT = 64, MOST_SLOTS = 4 };

static uint8_t cells[SLOT * MOST_SLOTS];
static unsigned erases[MOST_SLOTS], writes;
static int is_flash, worn_slot = -1;
static long steps_left = -1;
static jmp_buf cut;

/* The byte that is being changed when the power fails is left in between. */
static void change(uint32_t at, uint8_t value)
{
    assert(at < sizeof cells);
    if (steps_left >= 0 && steps_left-- == 0) {
        cells[at] ^= (cells[at] ^ value) & 0x5a;
        longjmp(cut, 1);
    }
    cells[at] = (int)(at / SLOT) == worn_slot && at % SLOT == 20 ? 0xee : value;
}

static void read_cells(void *context, uint32_t offset, void *bytes, size_t count)
{
    (void)context;
    assert(offset + count <= sizeof cells);
    memcpy(bytes, cells + offset, count);
}

static void write_cells(void *context, uint32_t offset, const void *bytes, size_t count)
{
    const uint8_t *byte = bytes;
    (void)context;
    assert(offset % 4 == 0 && count % 4 == 0);
    for (writes++; count--; offset++, byte++) {
        change(offset, is_flash ? cells[offset] & *byte : *byte);
    }
}

static void erase_cells(void *context, uint32_t offset, uint32_t count)
{
    uint32_t at;
    (void)context;
    assert(count <= SLOT);
    erases[offset / SLOT]++;
    for (at = 0; at < SLOT; at++) change(offset + (at * 37 + 5) % SLOT, 0xff);
}

static size_t version(unsigned number, uint32_t *blob)
{
    const size_t size = number ? 16 + number % 9 * 4 : 0;
    memset(blob, (int)number, size);
    return size;
}

static int holds(const ferns_storage_t *storage, unsigned number)
{
    uint32_t wanted[SLOT / 4], found[SLOT / 4];
    const size_t size = version(number, wanted);
    return ferns_restore(storage, found, sizeof found) == size && !memcmp(found, wanted, size);
}

static ferns_status_t save(const ferns_storage_t *storage, unsigned number)
{
    uint32_t blob[SLOT / 4];
    return ferns_save(storage, blob, version(number, blob));
}

static int is_cut(const ferns_storage_t *storage, unsigned number, long steps)
{
    steps_left = steps;
    if (setjmp(cut)) return 1;
    assert(save(storage, number) == FERNS_OK);
    steps_left = -1;
    return 0;
}

static unsigned cut_everywhere(const ferns_storage_t *storage)
{
    uint8_t before[sizeof cells];
    unsigned number, cuts = 0;
    long steps;
    for (number = 1; number < 10; number++) {
        memcpy(before, cells, sizeof cells);
        for (steps = 0; is_cut(storage, number, steps); steps++, cuts++) {
            const unsigned woke = holds(storage, number) ? number : number - 1;
            assert(holds(storage, woke));
            /* A second cut, on top of what the first has left. */
            is_cut(storage, 100, steps * 7 % 90);
            assert(holds(storage, woke) || holds(storage, 100));
            assert(save(storage, 101) == FERNS_OK && holds(storage, 101));
            memcpy(cells, before, sizeof cells);
        }
        assert(holds(storage, number));
    }
    return cuts;
}

int main(void)
{
    ferns_storage_t storage = {read_cells, write_cells, NULL, NULL, SLOT, 2};
    uint32_t large[SLOT / 4] = {0};
    unsigned cuts = 0, i;
    for (i = 0; i < 8; i++) {
        is_flash = i & 1;
        storage.erase = is_flash ? erase_cells : NULL;
        storage.slots = i & 2 ? MOST_SLOTS : 2;
        memset(cells, i & 4 ? 0 : 0xff, sizeof cells);
        cuts += cut_everywhere(&storage);
    }

    memset(erases, 0, sizeof erases);
    for (i = 1; i <= 200; i++) assert(save(&storage, i) == FERNS_OK);
    for (i = 0; i < MOST_SLOTS; i++) assert(erases[i] == 200 / MOST_SLOTS);
    writes = 0;
    assert(save(&storage, 200) == FERNS_OK && writes == 0);
    assert(ferns_save(&storage, large, SLOT - 8) == FERNS_TOO_LARGE && holds(&storage, 200));

    worn_slot = 1;
    for (i = 1; i < 9; i++) assert(save(&storage, i) == FERNS_OK && holds(&storage, i));
    storage.slots = 2;
    memset(cells, 0xff, sizeof cells);
    assert(save(&storage, 1) == FERNS_OK);
    assert(save(&storage, 2) == FERNS_STORAGE_FAILED && holds(&storage, 1));
    printf("%u cuts\n", cuts);
    return 0;
}
