#include "daemon/controller/queries/why_het.h"

#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/queries/why_kept_back.h"
#include "lib/base/hostlist.h"
#include "lib/explain/explain.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

enum { MAX_LISTED = 8 };

static void list_requests(const struct job *leader, Explanation *explanation)
{
    explain_detail(explanation, "it has %u components, which start together", leader->record->het_size);
    for (const struct job *job = leader; job < leader + MIN(leader->record->het_size, MAX_LISTED); job++) {
        SCOPED(buf, text);
        job_format_id(&text, job->record);
        buf_puts(&text, " asks for ");
        format_totals(&text, job_asked(job->record));
        explain_detail(explanation, "%s in partition %s", text.data, job->spec->record->partition);
    }
}

/* Options such as --dependency are carried over to every component. Releasing the first releases them all. */
static bool has_been_said(const Explanation *of_first, const Blocker *blocker)
{
    for (size_t i = 0; i < of_first->n_blockers; i++) {
        const Blocker *said = of_first->blockers[i];
        if (streq(said->resource, blocker->resource) &&
            (streq(said->text, blocker->text) || list_has("hold,requeue_delay", said->resource)))
            return true;
    }
    return false;
}

static void add_follower(const struct call *call, const struct job *job, Explanation *explanation)
{
    Explanation *part = explanation_new(job->record, job->spec->record);
    size_t kept = 0;
    if (job_phase(job->record) == JOB_PENDING)
        explain_kept_back(call, job, part);
    else
        explain_blocker(part, "components", NULL, "it is still %s", state_name(job_shown_state(job->record)));
    for (size_t i = 0; i < part->n_blockers; i++) {
        if (has_been_said(explanation, part->blockers[i]))
            record_free(part->blockers[i]);
        else
            part->blockers[kept++] = part->blockers[i];
    }
    part->n_blockers = kept;
    if (kept && streq(explanation->reason, "None"))
        record_set_text(&explanation->reason, part->reason);
    if (kept)
        explain_component(explanation, part);
    record_free(part);
}

void explain_het_kept_back(const struct call *call, const struct job *job, Explanation *explanation)
{
    struct error err;
    const struct job *leader = job_leader(job);
    list_requests(leader, explanation);
    if (*leader->record->restart_cause)
        explain_detail(explanation, "it was requeued: %s", leader->record->restart_cause);
    explain_kept_back(call, leader, explanation);
    for (uint32_t i = 1; i < leader->record->het_size; i++)
        add_follower(call, leader + i, explanation);
    if (leader->record->reason != REASON__BadConstraints)
        return;
    struct shape *shape = het_get_shape_of(call->controller, leader, &err);
    if (shape)
        sched_put_shape(call->controller->sched, shape);
    else
        explain_blocker(explanation, "components", NULL, "it can no longer run: %s", text_or(err.hint, err.text));
}

void explain_het_running(const struct job *job, Explanation *explanation)
{
    size_t listed = 0;
    EACH_OF_HET (other, job) {
        SCOPED(buf, text);
        SCOPED(words, nodes);
        if (other == job || listed++ >= MAX_LISTED)
            continue;
        job_format_id(&text, other->record);
        buf_printf(&text, " is %s", state_name(job_shown_state(other->record)));
        job_node_names(other->record, &nodes);
        if (other->run) {
            buf_puts(&text, " on ");
            hostlist_fold(&text, nodes.items, nodes.count, FOLD_FOR_PEOPLE);
        }
        explain_detail(explanation, "its fellow component %s", text.data);
    }
}
