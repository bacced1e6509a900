/* The flash from 32K on is storage. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 32K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(board_reset)
INCLUDE sections.ld
