#include "lib/wire/features.h"

static char *const own[] = {FEATURE_OVER_MEMORY_KILL, FEATURE_SERIAL_HOOKS};

struct features features_own(void)
{
    return (struct features){.names = own, .count = COUNT(own)};
}

bool features_have(struct features offered, const char *name)
{
    for (size_t i = 0; i < offered.count; i++)
        if (streq(offered.names[i], name))
            return true;
    return false;
}

const char *features_find_lack(const Message *message, struct features offered)
{
    for (size_t i = 0; i < message->n_needs; i++)
        if (!features_have(offered, message->needs[i]))
            return message->needs[i];
    return NULL;
}

bool features_check(const Message *message, const char *receiver, struct error *err)
{
    const char *lack = features_find_lack(message, features_own());
    if (!lack)
        return true;
    return REFUSE(err, ERR_NEWER_RELEASE_NEEDED, "%s runs Berth " BERTH_VERSION ", which lacks \"%.64s\"; upgrade it",
                  receiver, lack);
}
