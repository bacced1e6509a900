/* Included by a board's link.ld, which has named FLASH and RAM. */
SECTIONS
{
    .text : { KEEP(*(.start)) *(.text*) *(.rodata* .srodata*) . = ALIGN(4); } > FLASH
    .data : { board_data = .; *(.in_ram) *(.data* .sdata*) . = ALIGN(4); } > RAM AT > FLASH
    board_data_image = LOADADDR(.data);
    .bss (NOLOAD) : { board_bss = .; *(.bss* .sbss* COMMON) board_bss_end = .; } > RAM
    board_stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(board_stack_top - board_bss_end >= 1024, "too little RAM is left for the stack")
    /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame*) }
}
