/* The serial protocol: feed it the bytes that arrive, and it answers. See docs/protocol.md. */
#ifndef FERNS_DEVICE_H
#define FERNS_DEVICE_H

#include "ferns_storage.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One request, and the replies that are kept in case their requests come again. */
#define FERNS_FRAME_BYTES(payload, window) (((payload) + 7u) * ((window) + 1u))

/* The hardware, and the memory that the device may use. */
typedef struct {
    void (*send)(void *context, uint8_t byte);
    void (*sense)(void *context, void *sample); /* takes one sample of the sensor; may be NULL */
    void *context;
    const ferns_storage_t *storage; /* may be NULL */
    const char *name;               /* up to 16 ASCII characters */
    uint32_t *memory;               /* for the model, its scratch, a sample and buffered rows */
    size_t memory_bytes;            /* a multiple of four */
    size_t model_bytes;             /* of those, what the host should give a learner */
    uint8_t *frames;                /* FERNS_FRAME_BYTES */
    uint8_t payload;                /* 48 to 240 */
    uint8_t window; /* 1, 2 or 4. While one request runs, the port must hold the others. */
    uint8_t sensor_input; /* a ferns_input_t */
    uint16_t sensor_features;
} ferns_board_t;

typedef struct {
    const ferns_board_t *board;
    ferns_model_t model; /* its header is NULL if there is none; the application may use it too */
    uint8_t *sample;     /* in `memory`, after the model and its scratch */
    size_t spare;        /* bytes from there on */
    uint32_t record;     /* bytes in each of the job's records */
    uint32_t filled;     /* of the record that is arriving */
    uint32_t checksum;   /* that a model being loaded should have */
    uint32_t saved;      /* the checksum of the model in storage */
    uint16_t rows;       /* buffered, after the sample */
    uint8_t job;         /* 0 if none */
    uint8_t received;    /* bytes of the frame that is arriving */
    uint8_t expected;    /* the next sequence number */
    uint8_t kept;        /* replies that can be sent again; 0 before a greeting */
} ferns_device_t;

/* Open the saved model, if there is one. `board` must outlive the device. */
void ferns_device_start(ferns_device_t *device, const ferns_board_t *board);

/* Take one byte. The last of a request runs it, and sends the reply. */
void ferns_device_receive(ferns_device_t *device, uint8_t byte);

/* Run one command, for a transport that needs no frames. The reply needs room for a payload. */
ferns_status_t ferns_device_run(ferns_device_t *device, unsigned command, const uint8_t *request,
                                unsigned request_bytes, uint8_t *reply, uint8_t *reply_bytes);

#ifdef __cplusplus
}
#endif

#endif
