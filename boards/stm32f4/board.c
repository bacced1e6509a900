/* STM32F405, on its internal 16 MHz oscillator, so that any crystal will do. USART6 is on PC6 (TX,
 * the Netduino's D1) and PC7 (RX, D0). */
#include "cortex_m.h"

#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB2ENR REGISTER(0x40023844)
#define RCC_CR REGISTER(0x40023800)
#define RCC_CFGR REGISTER(0x40023808)
#define GPIOC_MODER REGISTER(0x40020800)
#define GPIOC_PUPDR REGISTER(0x4002080c)
#define GPIOC_AFRL REGISTER(0x40020820)
#define USART_SR REGISTER(0x40011400)
#define USART_DR REGISTER(0x40011404)
#define USART_BRR REGISTER(0x40011408)
#define USART_CR1 REGISTER(0x4001140c)
#define FLASH_ACR REGISTER(0x40023c00)
#define FLASH_KEYR REGISTER(0x40023c04)
#define FLASH_SR REGISTER(0x40023c0c)
#define FLASH_CR REGISTER(0x40023c10)
#define VTOR REGISTER(0xe000ed08)
#define LOCK 0x80000000u

enum { USART_IRQ = 71, ORE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7 };
enum { PROGRAM = 1, ERASE_SECTOR = 2, WORDS = 2 << 8, START = 1 << 16, BUSY = 1 << 16 };
enum { STORAGE = 0x08020000, FIRST_SECTOR = 5, SECTORS = 7 };
enum { SLOT = BOARD_STORAGE_BYTES + FERNS_SLOT_OVERHEAD };

static void on_usart(void)
{
    while (USART_SR & (RXNE | ORE)) board_received((uint8_t)USART_DR);
}

VECTORS(USART_IRQ, on_usart);

static void send(void *context, uint8_t byte)
{
    (void)context;
    while (!(USART_SR & TXE)) {}
    USART_DR = byte;
}

static void unlock_flash(uint32_t operation)
{
    if (FLASH_CR & LOCK) { /* the DFU loader may have left it open, and a second key is a fault */
        FLASH_KEYR = 0x45670123;
        FLASH_KEYR = 0xcdef89ab;
    }
    FLASH_SR = 0xf3; /* clears old errors */
    FLASH_CR = operation | WORDS;
}

static void wait_for_flash(void)
{
    __asm__ volatile("dsb" ::: "memory");
    while (FLASH_SR & BUSY) {}
}

static void write_flash(void *base, uint32_t offset, const void *bytes, size_t count)
{
    size_t at;
    unlock_flash(PROGRAM);
    for (at = 0; at < count; at += 4) {
        REGISTER((uintptr_t)base + offset + at) = ((const uint32_t *)bytes)[at / 4];
        wait_for_flash();
    }
    FLASH_CR = LOCK;
}

static void erase_flash(void *base, uint32_t offset, uint32_t count)
{
    (void)base;
    (void)count;
    unlock_flash(ERASE_SECTOR | (FIRST_SECTOR + offset / SLOT) << 3);
    FLASH_CR |= START;
    wait_for_flash();
    FLASH_CR = LOCK;
}

void board_start(ferns_board_t *board)
{
    static const ferns_storage_t storage = {
        board_read_mapped, write_flash, erase_flash, (void *)STORAGE, SLOT, SECTORS};

    /* The DFU loader jumps here without a reset, and may leave its own clock and vectors behind. */
    VTOR = (uintptr_t)&vectors;
    RCC_CR |= 1;
    RCC_CFGR = 0;
    while (RCC_CFGR & 3 << 2) {}
    FLASH_ACR = 0; /* no wait states, and no cache to go stale when storage is written */

    RCC_AHB1ENR |= 1 << 2; /* GPIOC */
    RCC_APB2ENR |= 1 << 5; /* USART6 */
    (void)RCC_APB2ENR;     /* a peripheral answers only two cycles after its clock starts */
    GPIOC_AFRL = (GPIOC_AFRL & 0x00ffffff) | 0x88000000;
    GPIOC_PUPDR = (GPIOC_PUPDR & ~0xf000u) | 0x4000;
    GPIOC_MODER = (GPIOC_MODER & ~0xf000u) | 0xa000;
    USART_BRR = (16000000 + 115200 / 2) / 115200;
    USART_CR1 = 1 << 13 | 1 << 5 | 1 << 3 | 1 << 2; /* UE, RXNEIE, TE, RE */
    enable_interrupt(USART_IRQ);

    board->send = send;
    board->storage = &storage;
}
