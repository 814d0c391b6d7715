/* The messages of PMI-2: six characters that give a length, and then "cmd=NAME;key=value;", where ";;" is one ";". */
#pragma once

#include "lib/base/text.h"

/* The size of the whole frame that `bytes` begin with: 0 if more must come, or SIZE_MAX if they are no frame. */
size_t pmi2_frame_size(const struct buf *bytes);
/* Appends each "key=value" of a whole frame. */
void pmi2_frame_read(struct arena *arena, const char *frame, size_t size, struct words *fields);
void pmi2_frame_write(struct buf *out, const struct words *fields);
