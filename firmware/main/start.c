/* What a C library would do, for the 32-bit chips. It goes with sections.ld. */
#include "board.h"

extern uint8_t board_data_image[], board_data[], board_bss[], board_bss_end[];
int main(void);

/* The compiler calls these by itself. Volatile, or it would make them call themselves. */
__attribute__((used)) void *memcpy(void *target, const void *source, size_t count)
{
    while (count--) ((volatile uint8_t *)target)[count] = ((const uint8_t *)source)[count];
    return target;
}

__attribute__((used)) void *memset(void *target, int value, size_t count)
{
    while (count--) ((volatile uint8_t *)target)[count] = (uint8_t)value;
    return target;
}

void board_read_mapped(void *base, uint32_t offset, void *bytes, size_t count)
{
    memcpy(bytes, (const uint8_t *)base + offset, count);
}

__attribute__((used)) void board_reset(void)
{
    memcpy(board_data, board_data_image, (uintptr_t)board_bss - (uintptr_t)board_data);
    memset(board_bss, 0, (uintptr_t)board_bss_end - (uintptr_t)board_bss);
    main();
}
