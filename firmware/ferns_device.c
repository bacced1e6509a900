/* The protocol's commands. */
#include "ferns_device.h"

#define ALIGNED(bytes) (((bytes) + 3) / 4 * 4)

typedef struct {
    uint8_t *at;
    const uint8_t *limit;
} reply_t;

static ferns_status_t append(reply_t *reply, const uint8_t *bytes, unsigned count)
{
    if (count > (unsigned)(reply->limit - reply->at)) return FERNS_BAD_COMMAND;
    while (count--) *reply->at++ = *bytes++;
    return FERNS_OK;
}

static uint32_t get(const uint8_t *bytes, unsigned count)
{
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

static uint8_t *put(uint8_t *bytes, uint32_t value, unsigned count)
{
    for (; count; count--, value >>= 8) *bytes++ = (uint8_t)value;
    return bytes;
}

static uint32_t sample_bytes(const ferns_header_t *header)
{
    return ferns_sample_bytes(header->input, header->features);
}

static uint32_t checksum(const ferns_device_t *device)
{
    const ferns_header_t *header = device->model.header;
    return header ? ferns_crc(0, header, (size_t)header->size) : 0;
}

static void drop_model(ferns_device_t *device)
{
    device->model.header = NULL;
    device->sample = (uint8_t *)device->board->memory;
    device->spare = device->board->memory_bytes;
    device->rows = 0;
}

/* Open the blob at the start of the memory, and lay out the rest behind it. */
static ferns_status_t adopt(ferns_device_t *device, size_t size)
{
    ferns_model_t *model = &device->model;
    uint8_t *const memory = (uint8_t *)device->board->memory;
    const size_t room = device->board->memory_bytes - size;
    const ferns_status_t status = ferns_open(model, memory, size, memory + size, room);
    const ferns_header_t *header = model->header;
    uint32_t scratch;
    if (status != FERNS_OK) return status;
    scratch = ALIGNED((uint32_t)model->scratch_bytes);
    if (scratch + sample_bytes(header) + 1 > room) {
        model->header = NULL;
        return FERNS_TOO_LARGE;
    }
    device->sample = memory + size + scratch;
    device->spare = room - (size_t)scratch;
    ferns_allow_learning(model, memory + size - model->state_bytes, model->state_bytes);
    return FERNS_OK;
}

static ferns_status_t restore(ferns_device_t *device)
{
    const ferns_board_t *board = device->board;
    const size_t size =
        board->storage ? ferns_restore(board->storage, board->memory, board->memory_bytes) : 0;
    ferns_status_t status;
    if (!size) return FERNS_NOTHING_SAVED;
    drop_model(device);
    status = adopt(device, size);
    device->saved = checksum(device);
    return status;
}

void ferns_device_start(ferns_device_t *device, const ferns_board_t *board)
{
    device->board = board;
    device->saved = device->job = device->received = device->expected = device->kept = 0;
    drop_model(device);
    restore(device);
}

static uint8_t *greet(ferns_device_t *device, uint8_t *reply)
{
    const ferns_board_t *board = device->board;
    const ferns_header_t *header;
    uint32_t crc;
    unsigned i;
    if (!device->model.header) restore(device); /* after a load that failed or was cut off */
    header = device->model.header;
    crc = checksum(device);
    *reply++ = FERNS_PROTOCOL_VERSION;
    *reply++ = FERNS_ABILITY_FIRMWARE | FERNS_ABILITY_FORMAT_2
             | (FERNS_WINDOWS ? FERNS_ABILITY_WINDOWS : 0);
    *reply++ = board->payload;
    *reply++ = board->window;
    reply = put(reply, (uint32_t)board->memory_bytes, 4);
    reply = put(reply, (uint32_t)board->model_bytes, 4);
    reply = put(reply, board->storage ? board->storage->slot_bytes - FERNS_SLOT_OVERHEAD : 0, 4);
    reply = put(reply, header ? header->size : 0, 4);
    reply = put(reply, header ? header->schema : 0, 4);
    reply = put(reply, crc, 4);
    *reply++ = header && crc == device->saved;
    *reply++ = board->sensor_input;
    reply = put(reply, board->sense ? board->sensor_features : 0, 2);
    for (i = 0; i < 16 && board->name[i]; i++) *reply++ = (uint8_t)board->name[i];
    return reply;
}

static ferns_status_t begin(ferns_device_t *device, unsigned job, uint32_t record, uint32_t detail)
{
    const ferns_header_t *header = device->model.header;
    if (job == FERNS_JOB_LOAD) {
        if (record > device->board->memory_bytes) return FERNS_TOO_LARGE;
        if (!record) return FERNS_BAD_MODEL;
        device->checksum = detail;
        drop_model(device);
    } else {
        const unsigned labelled = job == FERNS_JOB_LEARN || job == FERNS_JOB_BUFFER;
        if (!labelled && job != FERNS_JOB_PREDICT && job != FERNS_JOB_SCORE) {
            return FERNS_BAD_COMMAND;
        }
        if (!header) return FERNS_NO_MODEL;
        if (record != sample_bytes(header) + labelled) return FERNS_WRONG_SAMPLE;
        if (labelled && !device->model.writable) return FERNS_NO_LEARNER;
        if (job == FERNS_JOB_BUFFER && !detail) device->rows = 0;
    }
    device->job = (uint8_t)job;
    device->record = record;
    device->filled = 0;
    return FERNS_OK;
}

/* Lay out that many rows and the scratch to train on them. Says whether they fit. */
static int plan_training(const ferns_device_t *device, unsigned rows, ferns_training_t *training)
{
    const ferns_model_t *model = &device->model;
    const uint32_t first = sample_bytes(model->header) + 1;
    const uint32_t end = ALIGNED(first + (uint32_t)rows * (model->n_codes + UINT32_C(1)));
    const uint32_t need =
        FERNS_TRAINING_BYTES(rows, ferns_learner_depth(model), model->header->classes);
    if (rows > FERNS_MOST_ROWS || end + need > device->spare) return 0;
    training->rows = device->sample + first;
    training->count = (uint16_t)rows;
    training->scratch = device->sample + end;
    training->scratch_bytes = (size_t)need;
    return 1;
}

/* Act on the record that has just arrived. A sample is answered with its class or its scores. */
static ferns_status_t finish_record(ferns_device_t *device, reply_t *reply)
{
    const ferns_model_t *model = &device->model;
    const uint8_t *sample = device->sample, label = sample[device->record - 1];
    ferns_training_t training;

    device->filled = 0;
    if (device->job == FERNS_JOB_LOAD) {
        device->job = 0;
        if (ferns_crc(0, sample, (size_t)device->record) != device->checksum) return FERNS_DAMAGED;
        return adopt(device, (size_t)device->record);
    }
    if (device->job == FERNS_JOB_PREDICT) {
        *reply->at++ = (uint8_t)ferns_predict(model, sample);
    } else if (device->job == FERNS_JOB_SCORE) {
        ferns_predict(model, sample);
        return append(reply, (const void *)model->scores, 4u * model->header->classes);
    } else if (label >= model->header->classes) {
        return FERNS_BAD_LABEL;
    } else if (device->job == FERNS_JOB_LEARN) {
        *reply->at++ = (uint8_t)(model->header->head ? ferns_learn_normal(model, sample)
                                                     : ferns_learn(model, sample, label));
    } else if (plan_training(device, device->rows + 1u, &training)) {
        const size_t row = device->rows++;
        ferns_keep(model, sample, label,
                   (uint8_t *)training.rows + row * (model->n_codes + (size_t)1));
    } else {
        return FERNS_FULL;
    }
    return FERNS_OK;
}

static ferns_status_t take_data(ferns_device_t *device, const uint8_t *bytes, unsigned count,
                                reply_t *reply)
{
    ferns_status_t status = FERNS_OK;
    for (; count && status == FERNS_OK; count--) {
        if (!device->job) return FERNS_BAD_COMMAND;
        device->sample[device->filled++] = *bytes++;
        if (device->filled == device->record) status = finish_record(device, reply);
    }
    return status;
}

/* Take a sample from the sensor. If a job is under way, it is that job's next record. */
static ferns_status_t sense(ferns_device_t *device, uint8_t label, reply_t *reply)
{
    const ferns_board_t *board = device->board;
    const ferns_header_t *header = device->model.header;
    const uint32_t size = ferns_sample_bytes(board->sensor_input, board->sensor_features);
    const int same = header && header->input == board->sensor_input
                     && header->features == board->sensor_features;
    if (!board->sense) return FERNS_NO_SENSOR;
    if (device->job && !same) return FERNS_WRONG_SAMPLE;
    if (size >= device->spare) return FERNS_FULL;
    if (!same) device->rows = 0; /* a longer sample would run into them */
    board->sense(board->context, device->sample);
    device->sample[size] = label;
    return device->job ? finish_record(device, reply) : FERNS_OK;
}

static ferns_status_t read_space(const ferns_device_t *device, unsigned space, uint32_t offset,
                                 unsigned count, reply_t *reply)
{
    const ferns_header_t *header = device->model.header;
    const uint8_t *bytes = device->sample;
    uint32_t size = (uint32_t)device->spare;
    if (space != FERNS_SPACE_SAMPLE) {
        if (!header) return FERNS_NO_MODEL;
        bytes = space == FERNS_SPACE_MODEL ? (const void *)header : device->model.scores;
        size = space == FERNS_SPACE_MODEL ? header->size : 4u * header->classes;
    }
    if (space > FERNS_SPACE_SAMPLE || offset > size || count > size - offset) {
        return FERNS_BAD_COMMAND;
    }
    return append(reply, bytes + offset, count);
}

static ferns_status_t save(ferns_device_t *device)
{
    const ferns_header_t *header = device->model.header;
    ferns_status_t status;
    if (!header) return FERNS_NO_MODEL;
    if (!device->board->storage) return FERNS_TOO_LARGE;
    status = ferns_save(device->board->storage, header, (size_t)header->size);
    if (status == FERNS_OK) device->saved = checksum(device);
    return status;
}

static ferns_status_t train(ferns_device_t *device, const uint8_t *request, unsigned size)
{
    ferns_training_t training;
    if (!device->model.header) return FERNS_NO_MODEL;
    if (!device->model.writable) return FERNS_NO_LEARNER;
    if (size != 5 + ferns_learner_depth(&device->model)) return FERNS_BAD_COMMAND;
    if (!plan_training(device, device->rows, &training)) return FERNS_FULL;
    training.search_range = request[2];
    training.updates = (uint16_t)get(request + 3, 2);
    return ferns_train(&device->model, &training, (unsigned)get(request, 2), request + 5);
}

ferns_status_t ferns_device_run(ferns_device_t *device, unsigned command, const uint8_t *request,
                                unsigned size, uint8_t *reply, uint8_t *reply_bytes)
{
    ferns_status_t status = FERNS_BAD_COMMAND;
    reply_t end;
    end.at = reply;
    end.limit = reply + device->board->payload;
    if (command == FERNS_COMMAND_DATA) {
        status = take_data(device, request, size, &end);
    } else if (command == FERNS_COMMAND_SENSE && size == 1) {
        status = sense(device, request[0], &end);
    } else if (command == FERNS_COMMAND_READ && size == 6) {
        status = read_space(device, request[0], get(request + 1, 4), request[5], &end);
    } else {
        device->job = 0;
        if (command == FERNS_COMMAND_HELLO) {
            end.at = greet(device, reply);
            status = FERNS_OK;
        } else if (command == FERNS_COMMAND_BEGIN && size == 9) {
            status = begin(device, request[0], get(request + 1, 4), get(request + 5, 4));
            end.at = put(reply, device->rows, 2);
        } else if (command == FERNS_COMMAND_SAVE) {
            status = save(device);
        } else if (command == FERNS_COMMAND_RESTORE) {
            status = restore(device);
        } else if (command == FERNS_COMMAND_TRAIN) {
            status = train(device, request, size);
        }
    }
    if (status != FERNS_OK) device->job = 0; /* so that the requests behind this one fail too */
    *reply_bytes = (uint8_t)(end.at - reply);
    return status;
}
