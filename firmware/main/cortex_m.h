/* What all Cortex-M boards have in common. Include it in the board's one source file. */
#ifndef CORTEX_M_H
#define CORTEX_M_H

#include "board.h"

#define NVIC_ISER(irq) REGISTER(0xe000e100 + (irq) / 32 * 4)
#define AIRCR REGISTER(0xe000ed0c)

/* The vector table of a program with one interrupt. */
#define VECTORS(irq, handler)                                      \
    __attribute__((section(".start"), used)) static const struct { \
        uint32_t *stack;                                           \
        void (*handlers[15 + (irq) + 1])(void);                    \
    } vectors = {board_stack_top, {board_reset, on_fault, on_fault, [15 + (irq)] = handler}}

static void on_fault(void)
{
    __asm__ volatile("dsb" ::: "memory");
    AIRCR = 0x05fa0004; /* reset */
    for (;;) {}
}

static void enable_interrupt(unsigned irq)
{
    NVIC_ISER(irq) = 1u << irq % 32;
}

void board_sleep(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
    if (board_is_idle()) __asm__ volatile("wfi");
    __asm__ volatile("cpsie i" ::: "memory");
}

#endif
