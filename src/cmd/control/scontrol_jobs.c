#include "cmd/control/scontrol_jobs.h"

#include "cmd/common/filters.h"
#include "cmd/common/output.h"
#include "cmd/control/scontrol_words.h"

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

const Done *scontrol_send_change(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter, struct error *err)
{
    request->filter = filter;
    client_outlast_own_job();
    const Message *answer =
        client_call(&scontrol->client, MESSAGE(CHANGE_JOBS, change_jobs, request), MESSAGE__BODY_DONE, err);
    request->filter = NULL;
    return answer ? answer->done : NULL;
}

int scontrol_tell_failures(const Done *done)
{
    for (size_t i = 0; i < done->n_failures; i++) {
        const JobFailure *failure = done->failures[i];
        say_bare("%s for job %s", failure->text, failure->job);
        if (*failure->hint)
            say("%s", failure->hint);
    }
    return done->n_failures > 0;
}

int scontrol_change_jobs(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter)
{
    struct error err;
    const Done *done = scontrol_send_change(scontrol, request, filter, &err);
    return done ? scontrol_tell_failures(done) : say_error(NULL, &err);
}

bool scontrol_change_one(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter, struct error *err)
{
    const Done *done = scontrol_send_change(scontrol, request, filter, err);
    if (done && done->n_failures)
        return FAIL_HINTED(err, done->failures[0]->text, "%s", done->failures[0]->hint);
    return done != NULL;
}

/* A list of ids, or JobName=NAME. */
static bool read_job_word(struct scontrol *scontrol, const char *word, JobFilter *filter)
{
    struct error unused;
    const char *name = text_or(text_after(word, "jobname="), text_after(word, "name="));
    const char *ids = text_or(text_after(word, "jobid="), text_or(text_after(word, "job="), word));
    if (name)
        return filter_build(&scontrol->client.arena, &(struct filter_options){.names = name}, filter, &unused);
    return scontrol_read_ids(scontrol, ids, filter);
}

/* Takes a word that comes before the jobs of a requeue. False if it is no such word. */
static bool read_requeue_option(const char *word, ChangeJobs *request, bool *only_incomplete)
{
    const char *state = text_or(text_after(word, "State="), "");
    if (request->action != CHANGE_JOBS__ACTION__REQUEUE && request->action != CHANGE_JOBS__ACTION__REQUEUE_HOLD)
        return false;
    if (strcaseeq(word, "Incomplete") || strcaseeq(word, "inc")) {
        *only_incomplete = true;
        return true;
    }
    if (!list_has_ignoring_case("SpecialExit,SE", state))
        return false;
    request->action = CHANGE_JOBS__ACTION__REQUEUE_HOLD;
    request->special_exit = true;
    return true;
}

int scontrol_act_on_jobs(struct scontrol *scontrol, ChangeJobs__Action action, const char *const *words, size_t count)
{
    JobState incomplete[] = {JOB_STATE__RUNNING, JOB_STATE__SUSPENDED};
    ChangeJobs request = CHANGE_JOBS__INIT;
    bool only_incomplete = false;
    request.action = action;
    for (; count && read_requeue_option(*words, &request, &only_incomplete); count--)
        words++;
    if (!count) {
        say("error: name at least one job");
        return 1;
    }
    JobFilter *filters = ARENA_NEW(&scontrol->client.arena, JobFilter, count);
    for (size_t i = 0; i < count; i++)
        if (!read_job_word(scontrol, words[i], &filters[i]))
            return 1;

    int status = 0;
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

int scontrol_top(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct error err;
    JobFilter filter;
    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = CHANGE_JOBS__ACTION__TOP;
    if (!has_arguments("top", count, 1, 1))
        return 1;
    const char *ids = text_or(text_after(words[0], "jobid="), text_or(text_after(words[0], "job="), words[0]));
    if (!scontrol_read_ids(scontrol, ids, &filter))
        return 1;
    if (scontrol_change_one(scontrol, &request, &filter, &err))
        return 0;
    say_bare("%s for job %s", err.text, ids);
    say_hint(&err);
    return 1;
}

int scontrol_notify(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(buf, text);
    struct error err;
    JobFilter filter;
    if (!has_arguments("notify", count, 2, SIZE_MAX))
        return 1;
    text_join(&text, words + 1, count - 1, " ");
    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = CHANGE_JOBS__ACTION__NOTIFY;
    request.notice = (char *)buf_text(&text);
    if (filter_build(&scontrol->client.arena, &(struct filter_options){.jobs = words[0]}, &filter, &err) &&
        scontrol_change_one(scontrol, &request, &filter, &err))
        return 0;
    say_bare("job notify failure: %s", err.text);
    say_hint(&err);
    return 1;
}
