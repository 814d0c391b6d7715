#include "cmd/common/reference.h"

#include "cmd/common/output.h"
#include "lib/policy/sacctmgr/spelling.h"

void print_word_row(const char *group, const char *name, enum support support, const char *note)
{
    static const char *const statuses[] = {
        [WORD_SUPPORTED] = "supported", [WORD_PLUMBING] = "plumbing", [WORD_MISSING] = "missing"};
    print_line("word\t%s\t%s\t%s\t%s", group, name, statuses[support], text_or(note, ""));
}

void print_spelt_row(const char *group, const char *spellings, enum support support, const char *note)
{
    SCOPED(arena, arena);
    print_word_row(group, spelling_in_full(&arena, spellings), support, note);
}
