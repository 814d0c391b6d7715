/* Lists of numbers written as "0-3,7". */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* Fills `numbers`, sorted and without repeats, from "1-9:2,12" or "[1-9]". False on bad syntax, a descending range,
 * a number above `max` or an empty list. */
bool ranges_parse(const char *text, uint32_t max, struct numbers *numbers);
void ranges_format(struct buf *out, const uint32_t *numbers, size_t count);
/* Writes "2(x3),1" for 2, 2, 2, 1. */
void ranges_format_repeats(struct buf *out, const uint32_t *numbers, size_t count);

/* The same for the bits that are set in `count` words. */
void format_bits(struct buf *out, const uint64_t *words, size_t count);
