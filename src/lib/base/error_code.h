/* The errors that a program may act on, or that Slurm has fixed words for.
 *
 * Programs decide by the code, never by an error's text. Codes travel in messages between releases, so a number keeps
 * its meaning for good: add new ones at the end. error_code.c has the words for each. */
#pragma once

#include <stdint.h>

enum error_code {
    ERR_OTHER = 0, /* only the text tells; also any code of a later release */
    ERR_ACCESS_DENIED = 1,
    ERR_NO_CONTACT = 2,
    ERR_UNKNOWN_REQUEST = 3,
    ERR_INCOMPLETE_REQUEST = 4,
    ERR_NEWER_RELEASE_NEEDED = 5,
    ERR_KEY_REVOKED = 6,
    ERR_NAME_SERVICE = 7,
    ERR_NODE_UNREACHABLE = 8,
    ERR_TOO_LONG = 9,
    ERR_DISABLED = 10,
    ERR_STORE_DAMAGED = 11,
    ERR_INVALID_JOB_ID = 12,
    ERR_ALREADY_DONE = 13,
    ERR_JOB_FINISHED = 14,
    ERR_JOB_PENDING = 15,
    ERR_JOB_NOT_PENDING = 16,
    ERR_INVALID_TIME_LIMIT = 17,
    ERR_INVALID_ARRAY = 18,
    ERR_ARRAY_TOO_LARGE = 19,
    ERR_DEPENDENCY = 20,
    ERR_ACCOUNTING_POLICY = 21,
    ERR_SUBMIT_LIMIT = 22,
    ERR_INVALID_ACCOUNT = 23,
    ERR_INVALID_QOS = 24,
    ERR_INVALID_PARTITION = 25,
    ERR_INVALID_NODE_NAME = 26,
    ERR_INVALID_NODE_COUNT = 27,
    ERR_INVALID_FEATURE = 28,
    ERR_INVALID_GRES = 29,
    ERR_TOO_MANY_CPUS = 30,
    ERR_NODE_CONFIG_UNAVAILABLE = 31,
    ERR_NODES_BUSY = 32,
    ERR_INVALID_RESERVATION = 33,
    ERR_RESERVATION_OVERLAP = 34,
    ERR_NO_DEFAULT_PARTITION = 35,
    ERR_JOB_NOT_RUNNING = 36,
    ERR_JOB_NOT_SUSPENDED = 37,
    ERR_INVALID_MEMORY = 38,
    ERR_PARTITION_CONFIG_UNAVAILABLE = 39,
    ERR_KEY_UNKNOWN = 40,
    ERR_NODE_NOT_AVAILABLE = 41,
    ERR_NODE_TAKEN = 42,
    ERR_NO_TRIGGER = 43,
};

/* What a user reads. Where Slurm has the error, these are its words, which scripts look for. */
const char *error_code_words(enum error_code code);
/* The code for a number from a message. */
enum error_code error_code_from_wire(uint32_t number);
