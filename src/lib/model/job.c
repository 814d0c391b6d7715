#include "lib/model/job.h"

#include <sys/wait.h>

#include "lib/base/ranges.h"
#include "lib/model/gpu_parts.h"

static const char *const STATE_CODES[] = {
    [JOB_STATE__PENDING] = "PD",     [JOB_STATE__RUNNING] = "R",     [JOB_STATE__SUSPENDED] = "S",
    [JOB_STATE__COMPLETED] = "CD",   [JOB_STATE__CANCELLED] = "CA",  [JOB_STATE__FAILED] = "F",
    [JOB_STATE__TIMEOUT] = "TO",     [JOB_STATE__NODE_FAIL] = "NF",  [JOB_STATE__DEADLINE] = "DL",
    [JOB_STATE__REQUEUED] = "RQ",    [JOB_STATE__COMPLETING] = "CG", [JOB_STATE__OUT_OF_MEMORY] = "OOM",
    [JOB_STATE__PREEMPTED] = "PR",   [JOB_STATE__STOPPED] = "ST",    [JOB_STATE__SPECIAL_EXIT] = "SE",
    [JOB_STATE__CONFIGURING] = "CF",
};

/* Slurm's other states. Scripts ask for them, and no job is ever in one. */
static const char OTHER_STATES[] = "BF,BOOT_FAIL,RD,RESV_DEL_HOLD,RF,REQUEUE_FED,"
                                   "RH,REQUEUE_HOLD,RS,RESIZING,RV,REVOKED,SI,SIGNALING,SO,STAGE_OUT";

const char *state_name(JobState state)
{
    return record_enum_name(&job_state__descriptor, (int)state);
}

const char *state_code(JobState state)
{
    return (size_t)state < COUNT(STATE_CODES) ? STATE_CODES[state] : "?";
}

const char *states_parse(struct arena *arena, const char *list, struct numbers *states)
{
    SCOPED(words, words);
    text_split(arena, list, ",", &words);
    VEC_EACH (word, &words) {
        size_t before = states->count;
        for (uint32_t state = 0; state < COUNT(STATE_CODES); state++)
            if (strcaseeq(*word, "all") || strcaseeq(*word, state_code(state)) || strcaseeq(*word, state_name(state)))
                VEC_PUSH(states, state);
        if (list_has_ignoring_case(OTHER_STATES, *word))
            VEC_PUSH(states, INT32_MAX);
        if (states->count == before)
            return *word;
    }
    return NULL;
}

const char *reason_name(Reason reason)
{
    return reason == REASON__AwaitsReservation ? "Reservation" : record_enum_name(&reason__descriptor, (int)reason);
}

const char *job_reason_name(const Job *job)
{
    return job->reason == REASON__OverLimit ? job->reason_name : reason_name(job->reason);
}

bool job_is_active(const Job *job)
{
    return job->state == JOB_STATE__RUNNING || job->state == JOB_STATE__SUSPENDED;
}

bool job_has_processes(const Job *job)
{
    return job_is_active(job) || job->completing;
}

bool job_has_ended(const Job *job)
{
    return job->state != JOB_STATE__PENDING && !job_is_active(job) && !job->requeue_next;
}

JobState job_shown_state(const Job *job)
{
    if (job->completing)
        return JOB_STATE__COMPLETING;
    if (job->configuring && job->state == JOB_STATE__RUNNING)
        return JOB_STATE__CONFIGURING;
    if (job->stopped && job->state == JOB_STATE__RUNNING)
        return JOB_STATE__STOPPED;
    if (job->special_exit && job->state == JOB_STATE__PENDING && job->hold != REASON__None)
        return JOB_STATE__SPECIAL_EXIT;
    return job->state;
}

uint32_t job_first_id(const Job *job)
{
    return job->array_id ? job->array_id : job->het_id;
}

bool job_is_follower(const Job *job)
{
    return job->het_id && job->het_id != job->id;
}

bool job_runs_script(const Job *job, const JobSpec *spec)
{
    return spec->kind == JOB_KIND__BATCH && !job_is_follower(job);
}

void job_format_id(struct buf *out, const Job *job)
{
    buf_number(out, job_first_id(job) ? job_first_id(job) : job->id);
    if (job->array_id) {
        buf_puts(out, "_");
        buf_number(out, job->array_task);
    } else if (job->het_id) {
        buf_puts(out, "+");
        buf_number(out, job->id - job->het_id);
    }
}

void step_format_id(struct buf *out, uint32_t step)
{
    if (step == STEP_BATCH || step == STEP_INTERACTIVE)
        buf_puts(out, step == STEP_BATCH ? "batch" : "interactive");
    else
        buf_number(out, step);
}

/* What squeue prints can be pasted back, throttle and all. */
static bool scan_tasks(struct arena *arena, const char **cursor, JobRef *ref)
{
    SCOPED(numbers, tasks);
    uint64_t throttle;
    bool has_bracket = scan_byte(cursor, '[');
    const char *list = arena_copy(arena, *cursor, strcspn(*cursor, "%]."));
    *cursor += strlen(list);
    if (!streq(list, "*") && !ranges_parse(list, LARGEST_ARRAY_INDEX, &tasks))
        return false;
    if (scan_byte(cursor, '%') && !scan_number(cursor, UINT32_MAX, &throttle))
        return false;
    ref->tasks = arena_copy(arena, tasks.items, tasks.count * sizeof(uint32_t));
    ref->n_tasks = tasks.count;
    return !has_bracket || scan_byte(cursor, ']');
}

bool job_ref_parse(struct arena *arena, const char *text, JobRef *ref)
{
    uint64_t id;
    job_ref__init(ref);
    if (!scan_number(&text, UINT32_MAX, &id) || !id)
        return false;
    ref->id = (uint32_t)id;

    if (scan_byte(&text, '+')) {
        uint64_t offset;
        if (!scan_number(&text, UINT32_MAX, &offset))
            return false;
        ref->component_case = JOB_REF__COMPONENT_OFFSET;
        ref->offset = (uint32_t)offset;
    } else if (scan_byte(&text, '_') && !scan_tasks(arena, &text, ref)) {
        return false;
    }
    if (!scan_byte(&text, '.'))
        return !*text;
    ref->part_case = JOB_REF__PART_STEP;
    ref->step = streq(text, "batch") ? STEP_BATCH : STEP_INTERACTIVE;
    return list_has("batch,interactive", text) || parse_u32(text, &ref->step);
}

bool choice_or(Choice choice, bool otherwise)
{
    return choice == CHOICE__DEFAULT ? otherwise : choice == CHOICE__YES;
}

const char *job_partition(const Job *job, const JobSpec *spec)
{
    return text_or(job->partition, spec->partition);
}

uint32_t job_cpus_per_task(const Job *job, const JobSpec *spec)
{
    return job->cpus_per_task ? job->cpus_per_task : MAX(spec->cpus_per_task, 1);
}

int64_t job_elapsed_s(const Job *job, int64_t now)
{
    if (!job->start_time)
        return 0;
    int64_t until;
    if (job->state == JOB_STATE__SUSPENDED)
        until = job->suspend_time;
    else if (job->end_time)
        until = job->end_time;
    else
        until = now;
    return MAX(0, until - job->start_time - job->suspended_s);
}

int64_t job_end_time(const Job *job)
{
    if (job->end_time || !job->start_time || job->time_limit_min == UNLIMITED)
        return job->end_time;
    return job->start_time + job->suspended_s + (int64_t)job->time_limit_min * 60;
}

struct totals job_asked(const Job *job)
{
    return (struct totals){
        .nodes = job->asked_nodes,
        .tasks = job->asked_tasks,
        .cpus = job->asked_cpus,
        .gpus = job->asked_gpus,
        .mem_mb = job->asked_mem_mb,
        .gpu_parts = job->asked_gpu_parts,
    };
}

static void count_gpus(struct totals *totals, const NodeAlloc *node_alloc)
{
    for (size_t i = 0; i < node_alloc->n_gpus; i++) {
        if (!*node_alloc->sharing)
            totals->gpus += !node_alloc->gpus[i]->unconsumed;
        else if (node_alloc_sharing(node_alloc) == SHARING_PART)
            totals->gpu_parts += (double)gpu_billionths(node_alloc, node_alloc->gpus[i]) / WHOLE_GPU;
    }
}

struct totals job_given(const Job *job)
{
    struct totals totals = {.nodes = (uint32_t)job->n_node_allocs};
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        totals.tasks += job->node_allocs[i]->tasks;
        totals.cpus += (uint32_t)job->node_allocs[i]->n_cpus + job->node_allocs[i]->system_cpus;
        count_gpus(&totals, job->node_allocs[i]);
        totals.mem_mb += job->node_allocs[i]->mem_mb;
    }
    return totals;
}

struct totals job_totals(const Job *job)
{
    return job->n_node_allocs ? job_given(job) : job_asked(job);
}

void job_node_names(const Job *job, struct words *names)
{
    for (size_t i = 0; i < job->n_node_allocs; i++)
        VEC_PUSH(names, job->node_allocs[i]->node);
}

void step_node_names(const Step *step, struct words *names)
{
    for (size_t i = 0; i < step->n_node_allocs; i++)
        VEC_PUSH(names, step->node_allocs[i]->node);
}

/* A job is stopped at once, but its script runs on until its node reports the end, with the status and the usage. */
static JobState batch_step_state(const Job *job)
{
    if (job->completing && !job->node_allocs[0]->ended && !job->batch_usage)
        return JOB_STATE__RUNNING;
    bool stopped = job->state == JOB_STATE__TIMEOUT || job->state == JOB_STATE__NODE_FAIL ||
                   job->state == JOB_STATE__REQUEUED || job->state == JOB_STATE__PREEMPTED;
    return stopped ? JOB_STATE__CANCELLED : job->state;
}

const Step *job_batch_step(const Job *job, struct batch_step *view)
{
    Step *step = &view->step;
    step__init(step);
    step_alloc__init(&view->node_alloc);
    view->node_alloc.node = job->node_allocs[0]->node;
    view->node_alloc.cpus = (uint32_t)job->node_allocs[0]->n_cpus;
    view->node_alloc.n_gpus = job->node_allocs[0]->n_gpus;
    view->node_allocs[0] = &view->node_alloc;

    step->job_id = job->id;
    step->id = STEP_BATCH;
    step->name = "batch";
    step->state = batch_step_state(job);
    step->start_time = job->start_time;
    step->end_time = step->state == JOB_STATE__RUNNING ? 0 : job->end_time;
    step->status = job->status;
    step->usage = job->batch_usage;
    step->tasks = 1;
    step->n_node_allocs = 1;
    step->node_allocs = view->node_allocs;
    return step;
}

int status_as_exit_code(uint32_t status)
{
    return WIFSIGNALED(status) ? 128 + (int)WTERMSIG(status) : (int)WEXITSTATUS(status);
}

uint32_t status_worse(uint32_t a, uint32_t b)
{
    if (WIFSIGNALED(a) != WIFSIGNALED(b))
        return WIFSIGNALED(a) ? a : b;
    return status_as_exit_code(a) >= status_as_exit_code(b) ? a : b;
}

int64_t job_warning_ms(const Job *job, const JobSpec *spec, int64_t end_ms)
{
    enum { EARLIEST_MS = 30000 }; /* time for a script to set its trap */
    int64_t start = job->start_time * 1000 + job->start_fraction_ms;
    int64_t due = end_ms - (int64_t)spec->warn_seconds * 1000;
    return due > start ? due : start + MIN(EARLIEST_MS, (end_ms - start) / 2);
}

const uint32_t wait_bounds_s[WAIT_BOUNDS] = {1, 10, 60, 600, 3600, 4 * 3600, 12 * 3600, 86400, 4 * 86400};
