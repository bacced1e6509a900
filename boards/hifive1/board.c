/* FE310-G000, on its 16 MHz crystal. UART0 is wired to the USB chip's second port. */
#include "board.h"

#define PRCI_HFROSCCFG REGISTER(0x10008000)
#define PRCI_HFXOSCCFG REGISTER(0x10008004)
#define PRCI_PLLCFG REGISTER(0x10008008)
#define PRCI_PLLOUTDIV REGISTER(0x1000800c)
#define GPIO_IOF_EN REGISTER(0x10012038)
#define GPIO_IOF_SEL REGISTER(0x1001203c)
#define UART_TXDATA REGISTER(0x10013000)
#define UART_RXDATA REGISTER(0x10013004)
#define UART_TXCTRL REGISTER(0x10013008)
#define UART_RXCTRL REGISTER(0x1001300c)
#define UART_IE REGISTER(0x10013010)
#define UART_DIV REGISTER(0x10013018)
#define SPI_CSMODE REGISTER(0x10014018)
#define SPI_FMT REGISTER(0x10014040)
#define SPI_TXDATA REGISTER(0x10014048)
#define SPI_RXDATA REGISTER(0x1001404c)
#define SPI_FCTRL REGISTER(0x10014060)
#define PLIC_PRIORITY(source) REGISTER(0x0c000000 + 4 * (source))
#define PLIC_ENABLE(word) REGISTER(0x0c002000 + 4 * (word))
#define PLIC_THRESHOLD REGISTER(0x0c200000)
#define PLIC_CLAIM REGISTER(0x0c200004)

#define TOP_BIT 0x80000000u /* ready, full or empty */
#define INTERRUPTS_OFF() __asm__ volatile("csrci mstatus, 8" ::: "memory")
#define INTERRUPTS_ON() __asm__ volatile("csrsi mstatus, 8" ::: "memory")
/* The program runs from the flash, which cannot be read while it takes a command. */
#define IN_RAM __attribute__((section(".in_ram"), noinline, noclone))

enum { UART_SOURCE = 3, UART_PINS = 3 << 16, PLL_SELECT = 1 << 16, PLL_CRYSTAL_BYPASS = 3 << 17 };
enum { PROGRAM_PAGE = 0x02, READ_STATUS = 0x05, ALLOW_WRITE = 0x06, ERASE_SECTOR = 0x20 };
enum { CS_AUTO = 0, CS_HOLD = 2, PAGE = 256, SECTOR = 4096 };
enum { FLASH = 0x20000000, STORAGE = 0x800000, SLOTS = 64 };

__asm__(".section .start, \"ax\"\n"
        ".global start\n"
        "start: csrci mstatus, 8\n"
        "       la sp, board_stack_top\n"
        "       j board_reset\n"
        ".previous");

__attribute__((interrupt, aligned(4))) static void on_interrupt(void)
{
    const uint32_t source = PLIC_CLAIM;
    uint32_t received;
    while (!((received = UART_RXDATA) & TOP_BIT)) board_received((uint8_t)received);
    PLIC_CLAIM = source;
}

static void send(void *context, uint8_t byte)
{
    (void)context;
    while (UART_TXDATA & TOP_BIT) {}
    UART_TXDATA = byte;
}

IN_RAM static uint32_t exchange(uint32_t byte)
{
    while (SPI_TXDATA & TOP_BIT) {}
    SPI_TXDATA = byte & 0xff;
    while ((byte = SPI_RXDATA) & TOP_BIT) {}
    return byte;
}

/* `bytes` must be in RAM too. */
IN_RAM static void command_flash(uint32_t command, uint32_t address, const uint8_t *bytes,
                                 size_t count)
{
    uint32_t busy;
    INTERRUPTS_OFF();
    SPI_FCTRL = 0;
    SPI_FMT = 8 << 16; /* bytes, on one line, highest bit first, received too */
    SPI_CSMODE = CS_AUTO;
    exchange(ALLOW_WRITE);
    SPI_CSMODE = CS_HOLD;
    exchange(command);
    exchange(address >> 16);
    exchange(address >> 8);
    exchange(address);
    while (count--) exchange(*bytes++);
    do {
        SPI_CSMODE = CS_AUTO;
        SPI_CSMODE = CS_HOLD;
        exchange(READ_STATUS);
        busy = exchange(0) & 1;
    } while (busy);
    SPI_CSMODE = CS_AUTO;
    SPI_FCTRL = 1;
    INTERRUPTS_ON();
}

static void write_flash(void *base, uint32_t offset, const void *bytes, size_t count)
{
    const uint8_t *next = bytes;
    (void)base;
    while (count) {
        const size_t room = PAGE - offset % PAGE, part = count < room ? count : room;
        command_flash(PROGRAM_PAGE, STORAGE + offset, next, part);
        offset += part;
        next += part;
        count -= part;
    }
}

static void erase_flash(void *base, uint32_t offset, uint32_t count)
{
    uint32_t at;
    (void)base;
    for (at = 0; at < count; at += SECTOR) {
        command_flash(ERASE_SECTOR, STORAGE + offset + at, NULL, 0);
    }
}

static void use_crystal(void)
{
    PRCI_HFROSCCFG |= 1 << 30; /* the internal oscillator runs the core during the switch */
    while (!(PRCI_HFROSCCFG & TOP_BIT)) {}
    PRCI_PLLCFG &= ~(uint32_t)PLL_SELECT;
    PRCI_HFXOSCCFG |= 1 << 30;
    while (!(PRCI_HFXOSCCFG & TOP_BIT)) {}
    PRCI_PLLCFG |= PLL_CRYSTAL_BYPASS;
    PRCI_PLLOUTDIV = 1 << 8; /* by 1 */
    PRCI_PLLCFG |= PLL_SELECT;
}

void board_start(ferns_board_t *board)
{
    static const ferns_storage_t storage = {board_read_mapped, write_flash, erase_flash,
        (void *)(FLASH + STORAGE), BOARD_STORAGE_BYTES + FERNS_SLOT_OVERHEAD, SLOTS};

    __asm__ volatile("fence.i"); /* code has been copied to RAM */
    use_crystal();
    GPIO_IOF_SEL &= ~(uint32_t)UART_PINS;
    GPIO_IOF_EN |= UART_PINS;
    UART_DIV = (16000000 + 115200 / 2) / 115200 - 1;
    UART_TXCTRL = 1;
    UART_RXCTRL = 1;
    UART_IE = 2; /* any byte received */

    PLIC_PRIORITY(UART_SOURCE) = 1;
    PLIC_ENABLE(0) = 1 << UART_SOURCE;
    PLIC_ENABLE(1) = 0;
    PLIC_THRESHOLD = 0;
    __asm__ volatile("csrw mtvec, %0; csrw mie, %1" : : "r"(on_interrupt), "r"(1 << 11));
    INTERRUPTS_ON();

    board->send = send;
    board->storage = &storage;
}

void board_sleep(void)
{
    INTERRUPTS_OFF();
    if (board_is_idle()) __asm__ volatile("wfi");
    INTERRUPTS_ON();
}
