/* Errors as text. Libraries fill one in and return false or NULL; programs print it. */
#pragma once

#include "lib/base/util.h"

struct error {
    char text[512];
    char hint[512]; /* what to try, or what is available; may be empty */
    char lead[256]; /* a line that Slurm prints before `text`; mostly empty */
};

void error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_hint(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_lead(struct error *err, const char *format, ...) PRINTF(2, 3);
/* Puts words in front of the text and keeps the hint. */
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

/* `return FAIL(err, ...)` sets the text, clears the rest and yields false. */
#define FAIL(err, ...) (error_set(err, __VA_ARGS__), false)
/* The same with fixed text and a formatted hint. */
#define REFUSE(err, text, ...) (error_set(err, "%s", text), error_hint(err, __VA_ARGS__), false)
