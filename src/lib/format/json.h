/* Help for building JSON with jansson. */
#pragma once

#include <jansson.h>

#include "lib/base/buf.h"

/* Takes any bytes: those that are not UTF-8 become U+FFFD. */
json_t *json_text(const char *text);
/* null for "". */
json_t *json_text_or_null(const char *text);
json_t *json_count_if(bool known, uint64_t count);
/* Writes the value and a line end, and frees the value. */
void format_json(struct buf *out, json_t *value);
/* The same with no line end, for a value that lies within that many others. */
void format_json_within(struct buf *out, json_t *value, size_t depth);
