/* The boot loader jumps to 4M. The flash from 8M on is storage. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x20400000, LENGTH = 1M
    RAM (rwx) : ORIGIN = 0x80000000, LENGTH = 16K
}
ENTRY(start)
INCLUDE sections.ld
