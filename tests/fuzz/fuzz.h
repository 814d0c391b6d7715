/* What the fuzzers share. Each defines fuzz(), and feeds it to libFuzzer or to replay.c. */
#pragma once

#include "lib/base/files.h"
#include "lib/base/text.h"

/* `text` has a NUL after its `size` bytes. It may write in the current directory. */
void fuzz(struct arena *arena, const char *text, size_t size);

/* The text up to the separator. `*text` moves past it. */
const char *take_part(struct arena *arena, const char **text, char separator);
void put_file(const char *path, const char *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
