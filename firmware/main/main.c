/* A board that does nothing but serve the protocol. */
#include "board.h"

/* The port must hold the requests that wait while one runs. */
#define WAITING ((BOARD_PAYLOAD + 9) * (BOARD_WINDOW - 1) + 16)

#if WAITING < 256
typedef uint8_t index_t; /* an 8-bit chip cannot read two bytes at once */
#else
typedef uint16_t index_t;
#endif

static volatile uint8_t waiting[WAITING];
static volatile index_t head, tail;

static index_t after(index_t index)
{
    return (index_t)(index == WAITING - 1 ? 0 : index + 1);
}

/* A byte that finds no room is lost, as on a noisy line, and the host sends its frame again. */
void board_received(uint8_t byte)
{
    if (after(head) == tail) return;
    waiting[head] = byte;
    head = after(head);
}

int board_is_idle(void)
{
    return head == tail;
}

int main(void)
{
    static uint32_t memory[BOARD_MEMORY_BYTES / 4];
    static uint8_t frames[FERNS_FRAME_BYTES(BOARD_PAYLOAD, BOARD_WINDOW)];
    static ferns_board_t board;
    static ferns_device_t device;

    board.name = BOARD_NAME;
    board.memory = memory;
    board.memory_bytes = sizeof memory;
    board.model_bytes = BOARD_MODEL_BYTES;
    board.frames = frames;
    board.payload = BOARD_PAYLOAD;
    board.window = BOARD_WINDOW;
    board_start(&board);
    ferns_device_start(&device, &board);
    for (;;) {
        uint8_t byte;
        while (board_is_idle()) board_sleep();
        byte = waiting[tail];
        tail = after(tail);
        ferns_device_receive(&device, byte);
    }
}
