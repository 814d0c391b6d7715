#include "fuzz.h"

const char *take_part(struct arena *arena, const char **text, char separator)
{
    const char *start = *text, *end = strchrnul(start, separator);
    *text = *end ? end + 1 : end;
    return arena_copy(arena, start, (size_t)(end - start));
}

void put_file(const char *path, const char *data, size_t size)
{
    if (!file_replace_bytes(path, data, size, 0600))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(arena, arena);
    fuzz(&arena, arena_copy(&arena, size ? (const void *)data : "", size), size);
    return 0;
}
