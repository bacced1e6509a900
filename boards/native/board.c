/* Standard input and output are the serial port.
 *
 * FERNS_STORAGE may name a file that keeps the saved model from one run to the next. FERNS_SENSOR
 * may name a file of samples, each FERNS_SENSOR_FEATURES of int16_t, which are taken in turn. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "board.h"

static FILE *sensor;
static size_t sample_bytes;

static void send(void *context, uint8_t byte)
{
    (void)context;
    putchar(byte);
}

static void sense(void *context, void *sample)
{
    (void)context;
    if (fread(sample, sample_bytes, 1, sensor)) return;
    rewind(sensor);
    if (!fread(sample, sample_bytes, 1, sensor)) exit(1);
}

static void read_file(void *file, uint32_t offset, void *bytes, size_t count)
{
    const ssize_t got = pread(fileno(file), bytes, count, offset);
    if (got < (ssize_t)count) memset(bytes, 0, count);
}

static void write_file(void *file, uint32_t offset, const void *bytes, size_t count)
{
    if (pwrite(fileno(file), bytes, count, offset) < 0) perror("storage");
}

void board_start(ferns_board_t *board)
{
    static ferns_storage_t storage = {
        read_file, write_file, NULL, NULL, BOARD_STORAGE_BYTES + FERNS_SLOT_OVERHEAD, 4};
    const char *stored = getenv("FERNS_STORAGE"), *sensed = getenv("FERNS_SENSOR");
    const char *features = getenv("FERNS_SENSOR_FEATURES");

    storage.context = stored ? fopen(stored, access(stored, F_OK) ? "w+b" : "r+b") : tmpfile();
    if (storage.context) board->storage = &storage;
    if (sensed && features && (sensor = fopen(sensed, "rb"))) {
        board->sense = sense;
        board->sensor_input = FERNS_INT16;
        board->sensor_features = (uint16_t)atoi(features);
        sample_bytes = 2u * board->sensor_features;
    }
    board->send = send;
}

void board_sleep(void)
{
    uint8_t bytes[BOARD_PAYLOAD];
    ssize_t count, i;
    fflush(stdout);
    if ((count = read(STDIN_FILENO, bytes, sizeof bytes)) <= 0) exit(0);
    for (i = 0; i < count; i++) board_received(bytes[i]);
}
