/* What a board's folder provides, to make a whole program of the firmware.
 *
 * Its board.toml gives the BOARD_* numbers, as macros. */
#ifndef BOARD_H
#define BOARD_H

#include "ferns_device.h"

/* Set up the clocks and the serial port, and fill in `send`. Storage and a sensor are optional. */
void board_start(ferns_board_t *board);

/* Sleep until a byte may have arrived. Test `board_is_idle` with interrupts off. */
void board_sleep(void);

/* Provided for the board: call the first for each byte that arrives, from its interrupt. */
void board_received(uint8_t byte);
int board_is_idle(void);

/* For chips with no C library; see start.c. */
void board_reset(void);
extern uint32_t board_stack_top[];
void board_read_mapped(void *base, uint32_t offset, void *bytes, size_t count);

#define REGISTER(address) (*(volatile uint32_t *)(address))

#endif
