#include "lib/launch/rlimits.h"

#include <sys/resource.h>

#include "lib/base/text.h"

static const struct {
    const char *name;
    unsigned resource;
} LIMITS[] = {
    {"AS", RLIMIT_AS},       {"CORE", RLIMIT_CORE},       {"CPU", RLIMIT_CPU},       {"DATA", RLIMIT_DATA},
    {"FSIZE", RLIMIT_FSIZE}, {"MEMLOCK", RLIMIT_MEMLOCK}, {"NOFILE", RLIMIT_NOFILE}, {"NPROC", RLIMIT_NPROC},
    {"RSS", RLIMIT_RSS},     {"STACK", RLIMIT_STACK},
};

bool limits_parse(const char *text, uint32_t *mask, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, text, ", ", &names);
    *mask = 0;
    VEC_EACH (name, &names) {
        uint32_t found = 0;
        for (size_t i = 0; i < COUNT(LIMITS); i++)
            if (strcaseeq(*name, "ALL") || strcaseeq(text_or(text_after(*name, "RLIMIT_"), *name), LIMITS[i].name))
                found |= 1U << LIMITS[i].resource;
        if (!found && !strcaseeq(*name, "NONE")) {
            error_set(err, "unknown resource limit \"%s\"", *name);
            error_hint(err,
                       "use ALL, NONE, or some of AS, CORE, CPU, DATA, FSIZE, MEMLOCK, NOFILE, NPROC, RSS and STACK");
            return false;
        }
        *mask |= found;
    }
    return true;
}
