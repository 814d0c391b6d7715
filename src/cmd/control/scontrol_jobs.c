#include "cmd/control/scontrol_jobs.h"

#include "cmd/common/filters.h"
#include "cmd/common/output.h"

bool scontrol_read_ids(struct scontrol *scontrol, const char *ids, JobFilter *filter)
{
    struct error unused;
    bool ok = filter_build(&scontrol->client.arena, &(struct filter_options){.jobs = ids}, filter, &unused);
    for (size_t i = 0; ok && i < filter->n_jobs; i++)
        if (filter->jobs[i]->part_case)
            ok = false; /* a step */
    if (!ok)
        say_bare("Invalid job id specified for job %s", ids);
    return ok;
}

int scontrol_change_jobs(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter)
{
    struct error err;
    request->filter = filter;
    client_outlast_own_job();
    const Message *answer =
        client_call(&scontrol->client, MESSAGE(CHANGE_JOBS, change_jobs, request), MESSAGE__BODY_DONE, &err);
    request->filter = NULL;
    if (!answer)
        return say_error(NULL, &err);
    for (size_t i = 0; i < answer->done->n_failures; i++) {
        const JobFailure *failure = answer->done->failures[i];
        say_bare("%s for job %s", failure->text, failure->job);
        if (*failure->hint)
            say("%s", failure->hint);
    }
    return answer->done->n_failures > 0;
}

/* A list of ids, or JobName=NAME. */
static bool read_job_word(struct scontrol *scontrol, const char *word, JobFilter *filter)
{
    struct error unused;
    const char *name = text_or(text_after(word, "jobname="), text_after(word, "name="));
    const char *ids = text_or(text_after(word, "jobid="), text_or(text_after(word, "job="), word));
    if (text_after(word, "State=")) {
        say("error: Berth does not support %s", word);
        return false;
    }
    if (name)
        return filter_build(&scontrol->client.arena, &(struct filter_options){.names = name}, filter, &unused);
    return scontrol_read_ids(scontrol, ids, filter);
}

int scontrol_act_on_jobs(struct scontrol *scontrol, ChangeJobs__Action action, const char *const *words, size_t count)
{
    JobState incomplete[] = {JOB_STATE__RUNNING, JOB_STATE__SUSPENDED};
    bool requeues = action == CHANGE_JOBS__ACTION__REQUEUE || action == CHANGE_JOBS__ACTION__REQUEUE_HOLD;
    bool only_incomplete = requeues && count && strcaseeq(words[0], "Incomplete");
    if (only_incomplete) {
        words++;
        count--;
    }
    if (!count) {
        say("error: name at least one job");
        return 1;
    }
    JobFilter *filters = ARENA_NEW(&scontrol->client.arena, JobFilter, count);
    for (size_t i = 0; i < count; i++)
        if (!read_job_word(scontrol, words[i], &filters[i]))
            return 1;

    ChangeJobs request = CHANGE_JOBS__INIT;
    int status = 0;
    request.action = action;
    for (size_t i = 0; i < count; i++) {
        if (only_incomplete) {
            filters[i].states = incomplete;
            filters[i].n_states = COUNT(incomplete);
        }
        if (scontrol_change_jobs(scontrol, &request, &filters[i]) != 0)
            status = 1;
    }
    return status;
}
