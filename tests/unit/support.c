#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

int enter_scratch(void **state)
{
    SCOPED(arena, arena);
    *state = xstrdup(path_join(&arena, text_or(getenv("TMPDIR"), "/tmp"), "berth-unit-XXXXXX"));
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *facts, UNUSED int kind, UNUSED struct FTW *place)
{
    return remove(path);
}

int leave_scratch(void **state)
{
    int result = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

void write_text(const char *path, const char *text)
{
    assert_true(file_replace(path, text, 0644));
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}

uint32_t pick(uint64_t *seed, uint32_t count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % count;
}
