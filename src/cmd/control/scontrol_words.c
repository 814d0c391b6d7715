#include "cmd/control/scontrol_words.h"

#include "cmd/common/output.h"

void print_word_row(const char *group, const char *name, enum support support, const char *note)
{
    static const char *const statuses[] = {
        [WORD_SUPPORTED] = "supported", [WORD_PLUMBING] = "plumbing", [WORD_MISSING] = "missing"};
    print_line("word\t%s\t%s\t%s\t%s", group, name, statuses[support], text_or(note, ""));
}

int answer_unsupported(const char *before, const char *name, enum support support, const char *note)
{
    if (support == WORD_PLUMBING) {
        advise("%s %s has no effect in Berth", before, name);
        return 0;
    }
    say("error: Berth does not support %s %s", before, name);
    if (note)
        say("%s", note);
    return 1;
}
