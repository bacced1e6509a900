/* Running and teaching a fern model that comes as a blob. See docs/firmware.md.
 *
 * C99, with no heap, no floating point and no static state: the caller gives all memory, aligned
 * as uint32_t is. The chip must be little-endian. On AVR, the blob must be in RAM. */
#ifndef FERNS_H
#define FERNS_H

#include <stddef.h>
#include <stdint.h>

#include "ferns_protocol.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "FRN" and the format. Format 2 adds values, anomalies, early exits and windows. */
#define FERNS_MAGIC(format) (UINT32_C(0x4e5246) | (uint32_t)(format) << 24)

/* Build with 0 to leave out the code of window features. Such blobs are then refused. */
#if !defined(FERNS_WINDOWS) && defined(__AVR__) && defined(ARDUINO)
#define FERNS_WINDOWS 0 /* an Uno has no room for it beside the Arduino core */
#elif !defined(FERNS_WINDOWS)
#define FERNS_WINDOWS 1
#endif

typedef enum {
    FERNS_UINT8, FERNS_INT8, FERNS_UINT16, FERNS_INT16, FERNS_INT32, FERNS_FLOAT32
} ferns_input_t;

typedef enum { FERNS_HEAD_CLASS, FERNS_HEAD_VALUE, FERNS_HEAD_ANOMALY } ferns_head_t;

/* How a blob starts. */
typedef struct {
    uint32_t magic;
    uint32_t size;   /* of the whole blob, in bytes */
    uint32_t schema; /* a hash of the features' type, names and categories */
    uint16_t features;    /* the values in a sample, or in a whole window */
    uint16_t channels[3]; /* linear, borders and category maps; with none, bytes are the codes */
    uint16_t notes;       /* bytes that only the host reads */
    uint8_t classes;      /* 1 for a value or an anomaly score */
    uint8_t input;        /* a ferns_input_t */
    uint8_t groups;       /* that never change */
    uint8_t learns;       /* groups that learning changes */
    uint8_t head;         /* a ferns_head_t */
    uint8_t windowed;     /* whether the channels read a window's features */
} ferns_header_t;

/* A window's settings. Its scales and features follow, as ferns_window.h reads them. */
typedef struct {
    uint32_t hop;
    uint16_t length, features;
    uint8_t channels, scales, log_size, spare;
} ferns_stored_window_t;

/* An open model. Read any field; change none. */
typedef struct {
    const ferns_header_t *header;
    const ferns_stored_window_t *window; /* or NULL */
    const uint8_t *channels, *groups, *learner;
    const int32_t *bias;
    const uint8_t *state; /* the end of the blob, which learning changes */
    uint8_t *writable;    /* the same, once ferns_allow_learning has been called; else NULL */
    size_t state_bytes, scratch_bytes;
    int32_t *scores; /* of the last sample, one for each class, equal to Python's */
    uint16_t n_codes;
    uint8_t input; /* the type of what the channels read */
} ferns_model_t;

/* Working memory for a model with that many channels. One with a window needs the second too. */
#define FERNS_SCRATCH_BYTES(classes, channels) (8 * ((size_t)(classes) + 1) + (channels))
#define FERNS_WINDOW_BYTES(length, log_size, features) \
    (2 * ((uint32_t)(length) + (UINT32_C(1) << (log_size)) + (features)) + 1)

/* Check every byte that the other calls rely on. The blob and the scratch must outlive the model.
 * Gives FERNS_OK, FERNS_BAD_MODEL, or FERNS_TOO_LARGE if the scratch is too small. */
ferns_status_t ferns_open(ferns_model_t *model, const void *blob, size_t size, void *scratch,
                          size_t scratch_bytes);

/* The bytes of one sample: raw values in the order of the training file, or a window of such rows,
 * the oldest first. */
uint32_t ferns_sample_bytes(unsigned input, uint16_t features);

/* The class with the highest score. From a detector: 1 for an anomaly, or else 0. */
int ferns_predict(const ferns_model_t *model, const void *sample);

/* A regressor's value, equal to Python's. It is put together from bits, with no float library. */
float ferns_value(const ferns_model_t *model, const void *sample);

/* Copy the state to `room`, where learning changes it; the rest of the blob may stay in flash.
 * For a blob in RAM, pass the state's own place. Gives FERNS_NO_LEARNER or FERNS_TOO_LARGE. */
ferns_status_t ferns_allow_learning(ferns_model_t *model, void *room, size_t room_bytes);

/* Go on learning in `room`, which holds a state that was saved from this very blob. */
void ferns_resume_learning(ferns_model_t *model, void *room);

/* Learn from one sample. Returns the class that was predicted for it beforehand, or -1 if learning
 * is not allowed or there is no such class. */
int ferns_learn(const ferns_model_t *model, const void *sample, unsigned label);

/* Have a detector learn that a sample is normal. Returns what ferns_predict gave for it beforehand,
 * or -1 if learning is not allowed or the model is no detector. */
int ferns_learn_normal(const ferns_model_t *model, const void *sample);

/* Empty a detector's tables, to learn another machine. The next 250 samples that it learns
 * only centre its codes, and count as normal. Gives FERNS_OK or FERNS_NO_LEARNER. */
ferns_status_t ferns_forget(const ferns_model_t *model);

/* Write a blob that knows nothing yet, with as many ferns as fit, for samples of bytes. Most values
 * of feature i should lie from low[i] to high[i]. Returns its size, or 0 if no fern fits. */
size_t ferns_create(void *blob, size_t room_bytes, uint16_t features, unsigned classes,
                    const uint8_t *low, const uint8_t *high, uint32_t seed);

/* ExtraFerns, on samples that the application keeps as rows of `1 + model->n_codes` bytes. */
typedef struct {
    const uint8_t *rows;
    uint16_t count;       /* 1 to FERNS_MOST_ROWS */
    uint8_t search_range; /* R; the paper's is 8 */
    uint16_t updates;     /* U; the paper's is 30 */
    void *scratch;
    size_t scratch_bytes;
} ferns_training_t;

#define FERNS_MOST_ROWS 16384u
#define FERNS_TRAINING_BYTES(rows, depth, classes) \
    ((uint32_t)(rows) * ((depth) + 1u) + ((uint32_t)(classes) << ((depth) + 1)))

/* Make a row of a sample. */
void ferns_keep(const ferns_model_t *model, const void *sample, uint8_t label, uint8_t *row);

/* The depth of the learner's ferns, and how many there are. */
unsigned ferns_learner_depth(const ferns_model_t *model);
unsigned ferns_learner_ferns(const ferns_model_t *model);

/* Optimize one fern's thresholds, and fill its table afresh. Do every fern, with the same rows.
 * `start` has a threshold for each node, on a scale where the rows' values run from 0 to 255:
 * random bytes will do. Nodes that read two features stay as they are. The model must have a
 * learner and no other ferns. */
ferns_status_t ferns_train(const ferns_model_t *model, const ferns_training_t *training,
                           unsigned fern, const uint8_t *start);

#ifdef __cplusplus
}
#endif

#endif
