#include "daemon/supervisor/core/run.h"

#include "lib/base/dates.h"
#include "lib/model/job.h"
#include "lib/statedir/paths.h"

static bool is_complete(const Launch *launch)
{
    const Allocation *allocation = launch->allocation;
    if (!allocation || !allocation->job || !allocation->spec || !allocation->site)
        return false;
    if (!launch->control || launch->identity_case != LAUNCH__IDENTITY_UID)
        return false;
    return launch->node_index < allocation->job->n_node_allocs;
}

/* The launch took a while to come, so a clock that nearly agrees with it is the better guide. */
static int64_t controller_time_ms(const Launch *launch)
{
    enum { AGREEMENT_MS = 2000 };
    int64_t own_ms = clock_wall_ms();
    int64_t sent_ms = launch->control->now_ms;
    if (!sent_ms || (own_ms >= sent_ms && own_ms - sent_ms < AGREEMENT_MS))
        return own_ms;
    return sent_ms;
}

bool run_init(struct run *run, const struct local_node *node, const Launch *launch)
{
    if (!is_complete(launch))
        return false;
    const Allocation *allocation = launch->allocation;
    *run = (struct run){
        .node = node,
        .launch = launch,
        .job = allocation->job,
        .spec = allocation->spec,
        .site = allocation->site,
        .node_alloc = allocation->job->node_allocs[launch->node_index],
        .is_head = launch->node_index == 0,
        .booted_ms = controller_time_ms(launch) - clock_steady_ms(),
    };
    return true;
}

int64_t run_clock_ms(const struct run *run)
{
    return run->booted_ms + clock_steady_ms();
}

const char *run_file(struct arena *arena, const struct run *run, const char *suffix)
{
    return state_job_file(arena, run->node->dir, run->job->id, run->job->attempt, suffix);
}

bool run_asked_for_memory(const struct run *run)
{
    return run->job->mem_basis != MEMORY_BASIS__UNSET;
}

static const char *cancellation_words(JobState cause)
{
    switch (cause) {
    case JOB_STATE__TIMEOUT:
        return " DUE TO TIME LIMIT";
    case JOB_STATE__REQUEUED:
        return " DUE TO JOB REQUEUE";
    case JOB_STATE__PREEMPTED:
        return " DUE TO PREEMPTION";
    case JOB_STATE__NODE_FAIL:
        return " DUE TO NODE FAILURE";
    case JOB_STATE__FAILED:
        return " DUE TO TASK FAILURE";
    default:
        return "";
    }
}

void run_format_cancellation(struct buf *out, const struct run *run, uint32_t step_id, JobState cause)
{
    if (step_id == STEP_BATCH) {
        buf_printf(out, "berth: error: *** JOB %u", run->job->id);
    } else {
        buf_printf(out, "berth: error: *** STEP %u.", run->job->id);
        step_format_id(out, step_id);
    }
    buf_printf(out, " ON %s CANCELLED AT ", run->node->name);
    format_date_iso(out, run_clock_ms(run) / 1000);
    buf_printf(out, "%s ***\n", cancellation_words(cause));
}
