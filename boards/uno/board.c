/* ATmega328P at 16 MHz. The two slots of storage are the halves of its EEPROM. */
#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/sleep.h>

#include "board.h"

enum { ANALOG_PINS = 6 };

ISR(USART_RX_vect)
{
    board_received(UDR0);
}

static void send(void *context, uint8_t byte)
{
    (void)context;
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

static void sense(void *context, void *sample)
{
    uint8_t pin;
    (void)context;
    for (pin = 0; pin < ANALOG_PINS; pin++) {
        ADMUX = _BV(REFS0) | pin; /* against the supply */
        ADCSRA |= _BV(ADSC);
        loop_until_bit_is_clear(ADCSRA, ADSC);
        ((int16_t *)sample)[pin] = (int16_t)ADC;
    }
}

static void read_eeprom(void *context, uint32_t offset, void *bytes, size_t count)
{
    (void)context;
    eeprom_read_block(bytes, (const void *)(uintptr_t)offset, count);
}

static void write_eeprom(void *context, uint32_t offset, const void *bytes, size_t count)
{
    (void)context;
    eeprom_update_block(bytes, (void *)(uintptr_t)offset, count); /* only the bytes that differ */
}

void board_start(ferns_board_t *board)
{
    static const ferns_storage_t storage = {
        read_eeprom, write_eeprom, NULL, NULL, BOARD_STORAGE_BYTES + FERNS_SLOT_OVERHEAD, 2};

    UCSR0A = _BV(U2X0);
    UBRR0 = 16; /* 117,647 baud: the nearest to 115,200, and what the USB chip uses too */
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UCSR0B = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);
    ADMUX = _BV(REFS0);     /* now, so that the reference has settled by the first sample */
    ADCSRA = _BV(ADEN) | 7; /* 125 kHz */
    sei();

    board->send = send;
    board->storage = &storage;
    board->sense = sense;
    board->sensor_input = FERNS_INT16;
    board->sensor_features = ANALOG_PINS;
}

void board_sleep(void)
{
    cli();
    if (board_is_idle()) {
        sleep_enable();
        sei(); /* takes effect after the next instruction */
        sleep_cpu();
        sleep_disable();
    }
    sei();
}
