#include "cmd/control/scontrol_words.h"

#include "cmd/common/output.h"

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

bool has_arguments(const char *keyword, size_t count, size_t least, size_t most)
{
    if (count >= least && count <= most)
        return true;
    say_bare("too %s arguments for keyword:%s", count < least ? "few" : "many", keyword);
    return false;
}

size_t find_key(const char *const *words, size_t count, const char *key, size_t shortest)
{
    SCOPED(arena, arena);
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(words[i], '=');
        if (equals && text_abbreviates(arena_copy(&arena, words[i], (size_t)(equals - words[i])), key, shortest))
            return i;
    }
    return count;
}
