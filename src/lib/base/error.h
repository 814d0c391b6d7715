/* Errors. Libraries fill one in and return false or NULL; programs print its text, and decide by its code. */
#pragma once

#include "lib/base/error_code.h"
#include "lib/base/util.h"

struct error {
    enum error_code code;
    char text[512];
    char hint[512]; /* what to try, or what is available; may be empty */
    char lead[256]; /* a line that Slurm prints before `text`; mostly empty */
};

/* These two start a new error, and clear the hint and the lead. The first gives it ERR_OTHER, and the second gives it
 * the code's own words. */
void error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_set_code(struct error *err, enum error_code code);

void error_hint(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_lead(struct error *err, const char *format, ...) PRINTF(2, 3);
/* Puts words in front of the text, and keeps the rest. */
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Each of these sets the error and yields false, for `return FAIL(err, ...)`. */

/* With formatted text. */
#define FAIL(err, ...) (error_set(err, __VA_ARGS__), false)
/* With fixed text and a formatted hint. */
#define FAIL_HINTED(err, text, ...) (error_set(err, "%s", text), error_hint(err, __VA_ARGS__), false)
/* With a code and its words. */
#define FAIL_CODE(err, error_code) (error_set_code(err, error_code), false)
/* With a code, and formatted text in place of its words. */
#define FAIL_AS(err, error_code, ...) (error_set(err, __VA_ARGS__), (err)->code = (error_code), false)
/* With a code, its words and a formatted hint. */
#define REFUSE(err, error_code, ...) (error_set_code(err, error_code), error_hint(err, __VA_ARGS__), false)
