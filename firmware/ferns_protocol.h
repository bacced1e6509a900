/* The serial protocol's numbers, rendered from edgeferns/protocol/table.py. Do not edit. */
#ifndef FERNS_PROTOCOL_H
#define FERNS_PROTOCOL_H

#define FERNS_PROTOCOL_VERSION 1

typedef enum {
    FERNS_COMMAND_HELLO = 1,
    FERNS_COMMAND_BEGIN = 2,
    FERNS_COMMAND_DATA = 3,
    FERNS_COMMAND_READ = 4,
    FERNS_COMMAND_SAVE = 5,
    FERNS_COMMAND_RESTORE = 6,
    FERNS_COMMAND_SENSE = 7,
    FERNS_COMMAND_TRAIN = 8
} ferns_command_t;

typedef enum {
    FERNS_JOB_LOAD = 1,
    FERNS_JOB_PREDICT = 2,
    FERNS_JOB_LEARN = 3,
    FERNS_JOB_BUFFER = 4,
    FERNS_JOB_CORE = 5,
    FERNS_JOB_SCORE = 6
} ferns_job_t;

typedef enum {
    FERNS_SPACE_MODEL = 0,
    FERNS_SPACE_ANSWER = 1,
    FERNS_SPACE_SAMPLE = 2
} ferns_space_t;

typedef enum {
    FERNS_ABILITY_FIRMWARE = 1,
    FERNS_ABILITY_INFERENCE_CORE = 2,
    FERNS_ABILITY_GINI_CORE = 4,
    FERNS_ABILITY_PURITY_CORE = 8,
    FERNS_ABILITY_FORMAT_2 = 16,
    FERNS_ABILITY_WINDOWS = 32
} ferns_ability_t;

typedef enum {
    FERNS_OK = 128,
    FERNS_RESEND = 129,
    FERNS_NO_SESSION = 130,
    FERNS_BAD_COMMAND = 131,
    FERNS_TOO_LARGE = 132,
    FERNS_BAD_MODEL = 133,
    FERNS_NO_MODEL = 134,
    FERNS_WRONG_SAMPLE = 135,
    FERNS_BAD_LABEL = 136,
    FERNS_NO_LEARNER = 137,
    FERNS_FULL = 138,
    FERNS_STORAGE_FAILED = 139,
    FERNS_NOTHING_SAVED = 140,
    FERNS_NO_SENSOR = 141,
    FERNS_DAMAGED = 142
} ferns_status_t;

#endif
