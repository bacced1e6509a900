/* Frames, and running each request once however often it comes. */
#include "ferns_device.h"

/* `frame` is a sequence number, a status and a payload, with room for the CRC. */
static void send_frame(const ferns_board_t *board, uint8_t *frame, unsigned size)
{
    uint32_t crc = ferns_crc(0, frame, size);
    unsigned at, end;
    for (end = size + 4; size < end; crc >>= 8) frame[size++] = (uint8_t)crc;
    board->send(board->context, 0);
    for (at = 0; at <= size; at++) { /* COBS: each run's length stands in for the zero after it */
        for (end = at; end < size && frame[end];) end++;
        board->send(board->context, (uint8_t)(end - at + 1));
        while (at < end) board->send(board->context, frame[at++]);
    }
    board->send(board->context, 0);
}

/* Undo COBS in place, so that the frame starts at the second byte. Says whether it is whole. */
static int decode(uint8_t *chunk, unsigned size)
{
    unsigned at = chunk[0];
    while (at < size) {
        const unsigned run = chunk[at];
        chunk[at] = 0;
        at += run;
    }
    /* Every message that ends in its own CRC has this one. */
    return at == size && size >= 7 && ferns_crc(0, chunk + 1, size - 1) == UINT32_C(0x2144df1c);
}

static void answer(ferns_device_t *device, const uint8_t *request, unsigned payload_bytes)
{
    const ferns_board_t *board = device->board;
    const uint8_t sequence = request[0], age = (uint8_t)(device->expected - sequence);
    /* A kept reply is its payload's size, and then the frame. */
    uint8_t *kept =
        board->frames + (board->payload + 7u) * (1u + (sequence & (board->window - 1u)));

    if (request[1] == FERNS_COMMAND_HELLO || (device->kept && age == 0)) {
        if (request[1] == FERNS_COMMAND_HELLO) device->kept = 0;
        if (device->kept < board->window) device->kept++;
        device->expected = (uint8_t)(sequence + 1);
        kept[1] = sequence;
        kept[2] = (uint8_t)ferns_device_run(device, request[1], request + 2, payload_bytes,
                                            kept + 3, kept);
    } else if (!device->kept || age > device->kept) {
        uint8_t refusal[6];
        refusal[0] = sequence;
        refusal[1] = device->kept ? FERNS_RESEND : FERNS_NO_SESSION;
        send_frame(board, refusal, 2);
        return;
    }
    send_frame(board, kept + 1, kept[0] + 2u);
}

void ferns_device_receive(ferns_device_t *device, uint8_t byte)
{
    const ferns_board_t *board = device->board;
    const unsigned size = device->received, room = board->payload + 7u;
    if (byte) {
        if (size < room) board->frames[size] = byte;
        if (size <= room) device->received++;
        return;
    }
    device->received = 0;
    if (size && size <= room && decode(board->frames, size)) {
        /* A line that echoes would bring our own replies back. */
        if (board->frames[2] < FERNS_OK) answer(device, board->frames + 1, size - 7);
    } else if (size) {
        uint8_t refusal[6] = {0, FERNS_RESEND};
        send_frame(board, refusal, 2);
    }
}
