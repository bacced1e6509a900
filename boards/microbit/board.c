/* nRF51822. The UART is wired to the USB interface chip. */
#include "cortex_m.h"

#define CLOCK_HFCLKSTART REGISTER(0x40000000)
#define CLOCK_HFCLKSTARTED REGISTER(0x40000100)
#define GPIO_OUTSET REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))
#define UART_STARTRX REGISTER(0x40002000)
#define UART_STARTTX REGISTER(0x40002008)
#define UART_RXDRDY REGISTER(0x40002108)
#define UART_TXDRDY REGISTER(0x4000211c)
#define UART_INTENSET REGISTER(0x40002304)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_PSELTXD REGISTER(0x4000250c)
#define UART_PSELRXD REGISTER(0x40002514)
#define UART_RXD REGISTER(0x40002518)
#define UART_TXD REGISTER(0x4000251c)
#define UART_BAUDRATE REGISTER(0x40002524)
#define TIMER_START REGISTER(0x40008000)
#define TIMER_SHORTS REGISTER(0x40008200)
#define TIMER_CC0 REGISTER(0x40008540)
#define NVMC_READY REGISTER(0x4001e400)
#define NVMC_CONFIG REGISTER(0x4001e504)
#define NVMC_ERASEPAGE REGISTER(0x4001e508)

enum { TX_PIN = 24, RX_PIN = 25, UART_IRQ = 2 };
enum { READ_ONLY, WRITING, ERASING };
enum { STORAGE = 0x8000, STORAGE_END = 0x40000, PAGE = 1024 };
enum { SLOT = BOARD_STORAGE_BYTES + FERNS_SLOT_OVERHEAD };

static void on_uart(void)
{
    while (UART_RXDRDY) {
        UART_RXDRDY = 0; /* first, since reading may raise it for the next byte */
        board_received((uint8_t)UART_RXD);
    }
}

VECTORS(UART_IRQ, on_uart);

static void send(void *context, uint8_t byte)
{
    (void)context;
    UART_TXDRDY = 0;
    UART_TXD = byte;
    while (!UART_TXDRDY) {}
}

static void set_flash(uint32_t mode)
{
    while (!NVMC_READY) {}
    NVMC_CONFIG = mode;
    while (!NVMC_READY) {}
}

static void write_flash(void *base, uint32_t offset, const void *bytes, size_t count)
{
    size_t at;
    for (at = 0; at < count; at += 4) {
        set_flash(WRITING);
        REGISTER((uintptr_t)base + offset + at) = ((const uint32_t *)bytes)[at / 4];
    }
    set_flash(READ_ONLY);
}

static void erase_flash(void *base, uint32_t offset, uint32_t count)
{
    uint32_t at;
    for (at = 0; at < count; at += PAGE) {
        set_flash(ERASING);
        NVMC_ERASEPAGE = (uintptr_t)base + offset + at;
    }
    set_flash(READ_ONLY);
}

void board_start(ferns_board_t *board)
{
    static const ferns_storage_t storage = {
        board_read_mapped, write_flash, erase_flash,
        (void *)STORAGE,   SLOT,        (STORAGE_END - STORAGE) / SLOT};

    CLOCK_HFCLKSTART = 1; /* the crystal: the internal oscillator is too inexact for a UART */
    while (!CLOCK_HFCLKSTARTED) {}
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = 3;      /* output */
    GPIO_PIN_CNF(RX_PIN) = 3 << 2; /* input, pulled up */
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    UART_BAUDRATE = 0x01d7e000; /* 115,200 */
    UART_ENABLE = 4;
    UART_INTENSET = 1 << 2; /* RXDRDY */
    UART_STARTTX = 1;
    UART_STARTRX = 1;
    enable_interrupt(UART_IRQ);

    /* QEMU notices that the receiver is on only at its next event, so give it one in 1 ms. */
    TIMER_CC0 = 1000;
    TIMER_SHORTS = 1 << 8; /* COMPARE0_STOP */
    TIMER_START = 1;

    board->send = send;
    board->storage = &storage;
}
