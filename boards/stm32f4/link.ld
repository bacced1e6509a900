/* Sectors 5 to 11, from 128K on, are storage. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 128K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(board_reset)
INCLUDE sections.ld
