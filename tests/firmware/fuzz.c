/* Mutates the blobs named on the command line, and sends a device noise and odd commands. Every
 * buffer has its exact size, so that the sanitizers see the first byte too many. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ferns_device.h"

enum { PAYLOAD = 48, WINDOW = 2, MOST_BYTES = 1 << 16 };

static uint64_t state = 1;
static unsigned long opened, answered;

static uint32_t draw(uint32_t limit)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static uint8_t *noise(size_t count)
{
    uint8_t *bytes = malloc(count);
    while (count--) bytes[count] = (uint8_t)draw(256);
    return bytes;
}

static void use(ferns_model_t *model, uint8_t *blob, size_t size)
{
    const ferns_header_t *header = model->header;
    uint8_t *sample = noise(ferns_sample_bytes(header->input, header->features));
    assert(ferns_predict(model, sample) < header->classes + (header->head == FERNS_HEAD_ANOMALY));
    ferns_value(model, sample);
    if (ferns_allow_learning(model, blob + size - model->state_bytes, model->state_bytes)
        == FERNS_OK) {
        uint8_t *row = malloc(1 + (size_t)model->n_codes),
                *start = noise(ferns_learner_depth(model));
        const size_t need = FERNS_TRAINING_BYTES(1, ferns_learner_depth(model), header->classes);
        ferns_training_t training = {row, 1, 8, 2, malloc(need), need};
        unsigned turn;
        ferns_learn(model, sample, draw(header->classes + 1u));
        if (!draw(4)) ferns_forget(model);
        for (turn = draw(3) ? 1 : 12; turn; turn--) ferns_learn_normal(model, sample);
        ferns_keep(model, sample, (uint8_t)draw(header->classes + 1u), row);
        ferns_train(model, &training, draw(ferns_learner_ferns(model) + 1), start);
        ferns_predict(model, sample);
        /* What it has learned must open again. */
        assert(ferns_open(model, blob, size, model->scores, model->scratch_bytes) == FERNS_OK);
        free(row), free(start), free(training.scratch);
    }
    free(sample);
}

static void fuzz_blob(const uint8_t *whole, size_t whole_size, size_t scratch_bytes)
{
    const size_t size = draw(8) ? whole_size : draw((uint32_t)whole_size) + 1;
    const ferns_header_t *header = (const void *)whole;
    uint8_t *blob = memcpy(malloc(size), whole, size), *scratch = malloc(scratch_bytes);
    ferns_model_t model;
    unsigned changes;
    if (size >= sizeof *header) ((ferns_header_t *)(void *)blob)->size = (uint32_t)size;
    for (changes = draw(4); changes; changes--) {
        uint8_t *byte = blob + draw((uint32_t)(draw(2) && size > 120 ? 120 : size));
        const uint8_t choices[] = {0,
                                   255,
                                   (uint8_t)header->features,
                                   (uint8_t)(*byte + 1),
                                   (uint8_t)(*byte - 1),
                                   (uint8_t)draw(256)};
        *byte = choices[draw(sizeof choices)];
    }
    if (ferns_open(&model, blob, size, scratch, scratch_bytes) == FERNS_OK) {
        opened++;
        use(&model, blob, size);
    }
    free(blob), free(scratch);
}

static void count_byte(void *context, uint8_t byte)
{
    (void)context;
    answered += byte == FERNS_OK;
}

static void sense(void *context, void *sample)
{
    (void)context;
    memset(sample, (int)draw(256), 12);
}

static void request(ferns_device_t *device, unsigned command, const uint8_t *payload, size_t size)
{
    uint8_t frame[2 + 2 * PAYLOAD + 4];
    size_t at, end;
    uint32_t crc;
    frame[0] = (uint8_t)(device->expected - (draw(40) ? 0 : draw(5)));
    frame[1] = (uint8_t)command;
    memcpy(frame + 2, payload, size);
    crc = ferns_crc(0, frame, size + 2);
    memcpy(frame + 2 + size, &crc, 4);
    for (at = 0, size += 6; at <= size; at++) {
        for (end = at; end < size && frame[end];) end++;
        ferns_device_receive(device, (uint8_t)(end - at + 1));
        while (at < end) ferns_device_receive(device, frame[at++]);
    }
    ferns_device_receive(device, 0);
}

static void begin(ferns_device_t *device, unsigned job, uint32_t record, uint32_t detail)
{
    uint8_t payload[9] = {(uint8_t)job};
    memcpy(payload + 1, &record, 4);
    memcpy(payload + 5, &detail, 4);
    request(device, FERNS_COMMAND_BEGIN, payload, sizeof payload);
}

static void fuzz_device(const uint8_t *blob, size_t size)
{
    const ferns_header_t *header = (const void *)blob;
    const uint32_t sample = ferns_sample_bytes(header->input, header->features);
    const size_t memory_bytes = (size + draw(1500)) / 4 * 4;
    const ferns_board_t board = {count_byte, sense, NULL, NULL, "a name that is too long",
        malloc(memory_bytes), memory_bytes, 0, malloc(FERNS_FRAME_BYTES(PAYLOAD, WINDOW)),
        PAYLOAD, WINDOW, FERNS_UINT8, 12};
    ferns_device_t device;
    size_t at, turn;

    ferns_device_start(&device, &board);
    request(&device, FERNS_COMMAND_HELLO, blob, 0);
    begin(&device, FERNS_JOB_LOAD, (uint32_t)size, ferns_crc(0, blob, size));
    for (at = 0; at < size; at += PAYLOAD) {
        request(&device, FERNS_COMMAND_DATA, blob + at, size - at < PAYLOAD ? size - at : PAYLOAD);
    }
    for (turn = 0; turn < 150; turn++) {
        const uint8_t sizes[] = {0, 1, 6, 8, 9, PAYLOAD, (uint8_t)draw(2 * PAYLOAD)};
        uint8_t *bytes = noise(300);
        const unsigned kind = draw(10), small = draw(3);
        for (at = 0; small && at < 300; at++) bytes[at] = draw(3) ? 0 : bytes[at] % 4;
        if (kind == 0) {
            for (at = draw(300); at; at--) ferns_device_receive(&device, bytes[at]);
            ferns_device_receive(&device, 0);
        } else if (kind == 1) {
            begin(&device, 2 + draw(5), sample + draw(2), draw(2));
        } else if (kind == 2) { /* around the end of the memory */
            const uint32_t offset = (uint32_t)device.spare - draw(PAYLOAD);
            uint8_t read[6] = {FERNS_SPACE_SAMPLE, 0, 0, 0, 0, (uint8_t)draw(PAYLOAD + 2)};
            memcpy(read + 1, &offset, 4);
            request(&device, FERNS_COMMAND_READ, read, sizeof read);
        } else {
            request(&device, kind < 6 ? FERNS_COMMAND_DATA : draw(10), bytes,
                    sizes[draw(sizeof sizes)]);
        }
        free(bytes);
    }
    free(board.memory), free(board.frames);
}

int main(int count, char **arguments)
{
    static uint32_t blob[MOST_BYTES / 4], scratch[MOST_BYTES / 4];
    int file, turn;
    for (file = 1; file < count; file++) {
        FILE *stream = fopen(arguments[file], "rb");
        const size_t size = fread(blob, 1, sizeof blob, stream);
        ferns_model_t model;
        fclose(stream);
        assert(ferns_open(&model, blob, size, scratch, sizeof scratch) == FERNS_OK);
        for (turn = 0; turn < 12000; turn++) {
            fuzz_blob((const uint8_t *)blob, size, model.scratch_bytes);
        }
        for (turn = 0; turn < 100; turn++) fuzz_device((const uint8_t *)blob, size);
    }
    printf("%lu %lu\n", opened, answered);
    return 0;
}
