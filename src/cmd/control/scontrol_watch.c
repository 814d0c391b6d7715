#include "cmd/control/scontrol_watch.h"

#include <poll.h>

#include "cmd/common/filters.h"
#include "cmd/common/output.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"

enum { FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 3000 };

enum readiness { JOB_UNKNOWN, JOB_NOT_RUNNING, JOB_STARTING, JOB_READY };

struct waiting {
    uint32_t id;
    enum readiness readiness;
};

static void look_at_page(void *context, const struct job_listing *page)
{
    struct waiting *waiting = context;
    /* A job is not ready until its prolog has ended, so that must not wait for it. */
    bool is_prolog = text_after(text_or(getenv("SLURM_SCRIPT_CONTEXT"), ""), "prolog") != NULL;
    VEC_EACH (info, &page->jobs) {
        const Job *job = (*info)->job;
        if (job->id != waiting->id)
            continue;
        if (!job_is_active(job))
            waiting->readiness = JOB_NOT_RUNNING;
        else
            waiting->readiness = job->starting && !is_prolog ? JOB_STARTING : JOB_READY;
    }
}

int scontrol_wait_job(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct error err = {0};
    struct waiting waiting;
    JobFilter filter;
    if (!has_arguments("wait_job", count, 1, 1))
        return 1;
    if (!parse_u32(words[0], &waiting.id) ||
        !filter_build(&scontrol->client.arena, &(struct filter_options){.jobs = words[0]}, &filter, &err)) {
        say_bare("Invalid job_id %s", words[0]);
        return 1;
    }
    ListJobs request = LIST_JOBS__INIT;
    request.filter = &filter;
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        waiting.readiness = JOB_UNKNOWN;
        client_visit_pages(&scontrol->client, MESSAGE(LIST_JOBS, list_jobs, &request), look_at_page, &waiting, &err);
        if (waiting.readiness != JOB_STARTING)
            break;
        poll(NULL, 0, pause_ms);
    }
    if (waiting.readiness == JOB_UNKNOWN)
        say("Problem running job %u: %s", waiting.id, text_or(err.text, error_code_words(ERR_INVALID_JOB_ID)));
    else if (waiting.readiness == JOB_NOT_RUNNING)
        say("Job %u no longer running", waiting.id);
    else if (!scontrol->quiet)
        say("Nodes are ready for job %u", waiting.id);
    return waiting.readiness != JOB_READY;
}

static void print_completing(UNUSED void *context, const struct job_listing *page)
{
    SCOPED(buf, text);
    VEC_EACH (info, &page->jobs) {
        const Job *job = (*info)->job;
        SCOPED(words, nodes);
        for (size_t i = 0; i < job->n_node_allocs; i++)
            if (!job->node_allocs[i]->ended)
                VEC_PUSH(&nodes, job->node_allocs[i]->node);
        buf_printf(&text, "JobId=%u EndTime=", job->id);
        format_date(&text, job->end_time, "Unknown");
        buf_puts(&text, " CompletingTime=");
        format_seconds(&text, MAX(0, page->view.now - job->end_time), SPAN_FULL);
        buf_puts(&text, " Nodes(COMPLETING)=");
        hostlist_fold(&text, nodes.items, nodes.count, FOLD_FOR_PROGRAMS);
        buf_puts(&text, " \n");
    }
    print(&text);
}

int scontrol_completing(struct scontrol *scontrol, UNUSED const char *const *words, size_t count)
{
    struct error err;
    if (!has_arguments("completing", count, 0, 0))
        return 1;
    JobFilter filter = JOB_FILTER__INIT;
    filter.states = &(JobState){JOB_STATE__COMPLETING};
    filter.n_states = 1;
    ListJobs request = LIST_JOBS__INIT;
    request.filter = &filter;
    request.skip_hidden = !scontrol->all;
    if (!client_visit_pages(&scontrol->client, MESSAGE(LIST_JOBS, list_jobs, &request), print_completing, NULL, &err))
        return say_call_failed("slurm_load_jobs", &err);
    return 0;
}
