#include "lib/wire/features.h"

static char *const own[] = {FEATURE_JOB_FLAGS, FEATURE_OVER_MEMORY_KILL, FEATURE_SERIAL_HOOKS};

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

struct features features_of_request(const Message *request)
{
    static char *const job_flags[] = {FEATURE_JOB_FLAGS};
    const JobSpec *spec = NULL;
    if (request->body_case == MESSAGE__BODY_SUBMIT)
        spec = request->submit->spec;
    else if (request->body_case == MESSAGE__BODY_CHANGE_JOBS)
        spec = request->change_jobs->values;
    if (spec && (spec->mail_type || spec->gres_flags))
        return (struct features){.names = job_flags, .count = COUNT(job_flags)};
    return (struct features){0};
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
