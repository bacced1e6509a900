/* Runs an ATmega328P program under simavr, with its UART on standard input and output. Analog pin
 * i is held at (i + 1) / 2 volts. If the stack runs into the variables, the chip stops. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <simavr/avr_adc.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>

enum { RAM_START = 0x100 };
enum { HERTZ = 16000000, CYCLES_A_BYTE = HERTZ / 11520, FIFO_BYTES = 128, QUIET_BYTES = 2000 };

static FILE *line;
static avr_irq_t *receiver;
static int quiet; /* byte times since the line last carried one */
static int full;

static void on_byte(avr_irq_t *irq, uint32_t byte, void *unused)
{
    (void)irq, (void)unused;
    fputc((int)byte, line);
    quiet = 0;
}

static void on_flow(avr_irq_t *irq, uint32_t value, void *stop)
{
    (void)irq, (void)value;
    full = stop != NULL;
}

/* Bytes arrive at 115,200 baud of the chip's own time. While nothing goes on, that time slows. */
static avr_cycle_count_t feed(avr_t *avr, avr_cycle_count_t now, void *unused)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    const int idle = avr->state == cpu_Sleeping && quiet > FIFO_BYTES;
    uint8_t byte;
    (void)unused;
    fflush(line);
    if (!full && poll(&input, 1, idle ? 1000 : quiet > QUIET_BYTES) > 0) {
        if (read(STDIN_FILENO, &byte, 1) != 1) exit(0);
        avr_raise_irq(receiver, byte);
        quiet = 0;
    }
    quiet += quiet <= QUIET_BYTES;
    return now + CYCLES_A_BYTE;
}

static void do_not_sleep(avr_t *avr, avr_cycle_count_t cycles)
{
    (void)avr, (void)cycles;
}

int main(int count, char **arguments)
{
    static elf_firmware_t firmware;
    avr_t *avr;
    uint32_t no_flags = 0;
    unsigned stack, variables_end, overflowing = 0;
    int pin, state;

    line = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO); /* simavr's own messages stay off the line */
    avr = avr_make_mcu_by_name("atmega328p");
    if (count != 2 || !avr || elf_read_firmware(arguments[1], &firmware)) return 1;
    avr_init(avr);
    firmware.frequency = HERTZ;
    firmware.vcc = firmware.avcc = 5000;
    avr_load_firmware(avr, &firmware);
    variables_end = RAM_START + firmware.datasize + firmware.bsssize;
    avr->sleep = do_not_sleep;

#define UART(signal) avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), signal)
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    receiver = UART(UART_IRQ_INPUT);
    avr_irq_register_notify(UART(UART_IRQ_OUTPUT), on_byte, NULL);
    avr_irq_register_notify(UART(UART_IRQ_OUT_XON), on_flow, NULL);
    avr_irq_register_notify(UART(UART_IRQ_OUT_XOFF), on_flow, avr);
    for (pin = 0; pin < 6; pin++) {
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, pin), 500 * (pin + 1));
    }
    avr_cycle_timer_register(avr, CYCLES_A_BYTE, feed, NULL);
    do {
        state = avr_run(avr);
        stack = avr->data[R_SPL] | avr->data[R_SPH] << 8;
        /* Between the two halves of a write, the pointer is neither old nor new. */
        overflowing = stack < variables_end ? overflowing + 1 : 0;
    } while (state != cpu_Done && state != cpu_Crashed && overflowing < 4);
    return 1;
}
