/* What differs between compilers and chips. */
#ifndef FERNS_PORT_H
#define FERNS_PORT_H

#include <stdint.h>

#if defined(__AVR__) && !defined(FERNS_FROM_BLOB)
#include <avr/pgmspace.h>
#define FERNS_FLASH PROGMEM
#define FERNS_READ8(address) pgm_read_byte(address)
#define FERNS_READ16(address) pgm_read_word(address)
#define FERNS_READ32(address) pgm_read_dword(address)
#else
#define FERNS_FLASH
#define FERNS_READ8(address) (*(address))
#define FERNS_READ16(address) (*(address))
#define FERNS_READ32(address) (*(address))
#endif

/* Inlining lets a model's constant shape fold away every test of it. An opaque value must be
 * computed right there, which keeps the compiler from running out of registers by working ahead,
 * and from turning a short loop into a library call. */
#if defined(__GNUC__)
#define FERNS_INLINE static inline __attribute__((always_inline, unused))
#define FERNS_FUNCTION static __attribute__((noinline, unused))
#define FERNS_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#else
#define FERNS_INLINE static inline
#define FERNS_FUNCTION static inline
#define FERNS_OPAQUE(variable) (void)0
#endif

/* On Cortex-M, compilers run out of registers, so a model's header has its ferns in assembly too.
 * Define FERNS_PORTABLE to use the C alone. So does a compiler that would put a stack guard in
 * the assembly's function, or that takes it to leave all registers alone (gcc before 9). */
#if defined(__has_attribute) && defined(__ARM_ARCH_PROFILE) && !defined(FERNS_PORTABLE)
#if __ARM_ARCH_PROFILE == 'M' && !defined(__ARMEB__) && !defined(__SSP_ALL__) && \
    __has_attribute(no_profile_instrument_function) &&                           \
    (defined(__clang__) || __GNUC__ >= 9 || !defined(__thumb2__))
#define FERNS_ASSEMBLY                                                     \
    static __attribute__((naked, noinline, unused, no_instrument_function, \
                          no_profile_instrument_function))
#endif
#endif

/* Opaque only where registers are scarce and 32 bits wide. */
#if defined(__thumb__)
#define FERNS_SETTLE(variable) FERNS_OPAQUE(variable)
#else
#define FERNS_SETTLE(variable) (void)0
#endif

/* Do step(0) to step(count - 1), unrolled even under -Os for the first eight if count is known. */
#define FERNS_REPEAT(count, step)                                    \
    do {                                                             \
        unsigned turn;                                               \
        if ((count) > 0) step(0u);                                   \
        if ((count) > 1) step(1u);                                   \
        if ((count) > 2) step(2u);                                   \
        if ((count) > 3) step(3u);                                   \
        if ((count) > 4) step(4u);                                   \
        if ((count) > 5) step(5u);                                   \
        if ((count) > 6) step(6u);                                   \
        if ((count) > 7) step(7u);                                   \
        for (turn = 8; turn < (count); turn++) step(turn);           \
    } while (0)

/* index + 1, for loops that would cost flash if the compiler unrolled them. */
FERNS_INLINE unsigned ferns_next(unsigned index)
{
    FERNS_OPAQUE(index);
    return index + 1;
}

/* Shift the answer to `limit >= value` into `answers`, or start them if it is the first. */
FERNS_INLINE unsigned ferns_push(unsigned answers, int first, uint32_t limit, uint32_t value)
{
#if defined(__GNUC__) && defined(__thumb__) && !defined(__CC_ARM)
    /* Compilers take four or five instructions for this, and a register to keep the 0 in. */
    if (first) {
        __asm__ volatile(".syntax unified\n\tcmp %0, %1\n\tmovs %0, #0\n\tadcs %0, %0"
                         : "+l"(limit) : "l"(value) : "cc");
        return (unsigned)limit;
    }
    __asm__ volatile(".syntax unified\n\tcmp %1, %2\n\tadcs %0, %0"
                     : "+l"(answers) : "l"(limit), "l"(value) : "cc");
    return answers;
#else
    return (first ? 0 : answers + answers) + (limit >= value);
#endif
}

/* Floats are read as integers, which needs no library and survives -ffast-math. */
FERNS_INLINE int32_t ferns_float_bits(const float *value)
{
    union {
        float real;
        int32_t bits;
    } same;
    same.real = *value;
    return same.bits;
}

FERNS_INLINE int ferns_is_nan(int32_t bits)
{
    return (uint32_t)bits << 1 > 0xff000000;
}

/* Entry `index` of a flash array whose entries are `size` bytes wide. */
FERNS_INLINE uint32_t ferns_unsigned_at(const void *array, unsigned size, unsigned index)
{
    if (size == 1) return FERNS_READ8((const uint8_t *)array + index);
    if (size == 2) return FERNS_READ16((const uint16_t *)array + index);
    return FERNS_READ32((const uint32_t *)array + index);
}

FERNS_INLINE int32_t ferns_signed_at(const void *array, unsigned size, unsigned index)
{
    const uint32_t entry = ferns_unsigned_at(array, size, index);
    return size == 1 ? (int8_t)entry : size == 2 ? (int16_t)entry : (int32_t)entry;
}

#endif
