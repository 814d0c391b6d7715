#include "daemon/supervisor/job/job.h"

#include <assert.h>
#include <sys/wait.h>

#include "daemon/supervisor/confine/cpu_clocks.h"
#include "daemon/supervisor/confine/gpu_limits.h"
#include "daemon/supervisor/job/mps.h"
#include "daemon/supervisor/job/owner.h"
#include "daemon/supervisor/job/process_list.h"
#include "daemon/supervisor/job/reports.h"
#include "daemon/supervisor/job/script.h"
#include "daemon/supervisor/job/site_hook.h"
#include "daemon/supervisor/job/time_limit.h"
#include "daemon/supervisor/procs/kill_timer.h"
#include "daemon/supervisor/procs/suspension.h"
#include "daemon/supervisor/procs/termination.h"
#include "daemon/supervisor/spawn/container_ends.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"

enum {
    BRIEF_KILL_WAIT_MS = 2000, /* between TERM and KILL, for what a finished job left behind */
    EPILOG_WAIT_MS = 30000,    /* for the controller to hear that the job is over */
    FORGET_WAIT_MS = 200,      /* for the controller to store the end, which spares a flush here */
    FLUSH_RETRY_MS = 5000,
};

#define PROBE_IS_SILENT "the job's GPU memory cannot be limited: the GPU probe does not answer"

struct job {
    const struct services *services;
    struct phase_machine *phase;
    struct steps *steps;
    const struct run *run;
    struct arena arena;
    struct user_search *user_search;
    struct script *script;
    struct owner *owner;
    struct time_limit *time_limit;
    struct site_hook *hook;          /* while the Prolog or the Epilog runs */
    struct suspension *suspension;   /* in PHASE_SUSPENDED */
    struct termination *termination; /* once it is stopping, if it had processes */
    struct mps mps;

    Control *control;         /* on the heap: the latest */
    bool awaits_limits;       /* on its GPUs' memory, with READY written and not yet sent */
    bool script_is_due;       /* there is one, and it has yet to be started */
    bool owes_epilog;         /* the job has got as far as its Prolog */
    bool knows_of_preemption; /* and has been warned of it */
    bool has_swept;           /* what its containers left */
    struct kill_timer kill_timer;
    int64_t wait_until_ms; /* for the controller, in PHASE_EPILOG_DUE and PHASE_ENDED */
    struct job_result result;
};

struct job *job_new(const struct services *services, struct phase_machine *phase, struct steps *steps)
{
    const struct run *run = services->run;
    struct job *job = xcalloc(1, sizeof(*job));
    *job = (struct job){
        .services = services,
        .phase = phase,
        .steps = steps,
        .run = run,
        .script = script_new(run, services->confine, services->spawner, proc_tree_batch(services->tree)),
        .owner = owner_new(run),
        .time_limit = time_limit_new(run),
        .control = record_clone(run->launch->control),
        .kill_timer = KILL_TIMER_OFF,
        .result = {.failure = "", .node_fault = "", .prolog_failure = "", .epilog_failure = ""},
    };
    return job;
}

void job_free(struct job *job)
{
    termination_free(job->termination);
    suspension_end(job->suspension);
    site_hook_free(job->hook);
    time_limit_free(job->time_limit);
    owner_free(job->owner);
    script_free(job->script);
    user_search_free(job->user_search);
    record_free(job->control);
    record_free(job->result.gpus);
    arena_done(&job->arena);
    free(job);
}

static enum phase phase_of(const struct job *job)
{
    return phase_now(job->phase);
}

static bool is_stopping(const struct job *job)
{
    return phase_is_stopping(job->phase);
}

/* Set what the new phase needs first, since this checks it. */
static void apply(struct job *job, enum phase_event event)
{
    phase_apply(job->phase, event);
    enum phase phase = phase_of(job);
    bool has_hook = phase == PHASE_PROLOG || phase == PHASE_PROLOG_STOPPING || phase == PHASE_EPILOG;
    assert(journal_is_begun(job->services->journal));
    assert(is_stopping(job) == (job->result.outcome != JOB_STATE__PENDING));
    assert(has_hook == (job->hook != NULL));
    assert(phase != PHASE_SUSPENDED || job->suspension);
    assert(phase < PHASE_RELEASING || !script_pid(job->script));
    assert(event != EVENT_FINISHED || !steps_count(job->steps));
}

/* ---- Stopping ---- */

static bool is_own_end(JobState outcome)
{
    return outcome == JOB_STATE__COMPLETED || outcome == JOB_STATE__FAILED || outcome == JOB_STATE__OUT_OF_MEMORY;
}

static void terminate(struct job *job)
{
    struct termination_terms terms = {
        .is_on_all_nodes = job->control->stop || job->result.outcome == JOB_STATE__TIMEOUT,
        .has_no_script = is_own_end(job->result.outcome) || job->hook,
    };
    job->termination = termination_begin(job->services->tree, &terms);
}

static void note_cancellation(const struct job *job)
{
    SCOPED(buf, note);
    run_format_cancellation(&note, job->run, STEP_BATCH, job->result.outcome);
    if (*job->control->cause)
        buf_printf(&note, "berth: error: %s\n", job->control->cause);
    script_append_note(job->script, &note);
}

static void start_kill_timer(struct job *job, JobState outcome)
{
    int64_t wait_ms = (int64_t)job->run->site->kill_wait_s * 1000;
    if (job->control->hurry || (is_own_end(outcome) && !is_stopping(job)))
        wait_ms = MIN(wait_ms, BRIEF_KILL_WAIT_MS);
    kill_timer_start(&job->kill_timer, clock_steady_ms() + wait_ms);
}

/* For a job that is stopped while its user is looked up or its GPUs are being set. No srun is to be given the node. */
static void report_ready_unstarted(struct job *job)
{
    struct error err;
    if (!report_write_ready(job->services, &err))
        log_line("job %u: %s", job->run->job->id, err.text);
    journal_send_ready(job->services->journal, true);
}

/* A later stop can only bring SIGKILL forward. */
static void stop(struct job *job, JobState outcome)
{
    assert(outcome != JOB_STATE__PENDING);
    start_kill_timer(job, outcome);
    if (is_stopping(job)) {
        apply(job, EVENT_STOP);
        return;
    }
    if (!journal_is_begun(job->services->journal))
        report_ready_unstarted(job);
    else if (job->awaits_limits)
        journal_send_ready(job->services->journal, true);
    job->awaits_limits = false;
    proc_tree_sample(job->services->tree);
    if (outcome == JOB_STATE__FAILED && !*job->result.failure) /* the controller then makes it OUT_OF_MEMORY */
        job->result.failure = arena_strdup(&job->arena, buf_text(job->services->step_excess));
    job->result.outcome = outcome;
    job->result.stopped_ms = run_clock_ms(job->run);
    apply(job, EVENT_STOP);

    /* The cause is printed once: by the script if that runs, and else by each step. */
    bool has_script = script_pid(job->script) != 0;
    steps_note_job_stop(job->steps, is_own_end(outcome) ? JOB_STATE__PENDING : outcome,
                        has_script ? "" : job->control->cause);
    owner_revoke(job->owner, outcome, job->control->cause);
    if (proc_tree_has_children())
        terminate(job);
    suspension_end(job->suspension);
    job->suspension = NULL;
    if (has_script && !is_own_end(outcome))
        note_cancellation(job);
}

/* The reason is kept only with the first outcome. */
static void stop_because(struct job *job, JobState outcome, const char *reason)
{
    if (!is_stopping(job))
        job->result.failure = arena_strdup(&job->arena, reason);
    stop(job, outcome);
}

/* The job goes back to the queue. */
static void stop_for_node(struct job *job, const char *fault)
{
    stop_because(job, JOB_STATE__NODE_FAIL, arena_printf(&job->arena, "on %s, %s", job->run->node->name, fault));
}

/* The same for one that has not started. The node is drained too. */
static void blame_node(struct job *job, const char *fault)
{
    log_line("job %u cannot be started: %s", job->run->job->id, fault);
    if (is_stopping(job))
        return;
    job->result.node_fault = arena_strdup(&job->arena, fault);
    stop_for_node(job, fault);
}

static void fail(struct job *job, const char *reason)
{
    job->result.status = W_EXITCODE(1, 0);
    stop_because(job, JOB_STATE__FAILED, reason);
}

void job_evict(struct job *job)
{
    stop_because(job, JOB_STATE__NODE_FAIL, "its supervisor was told to stop");
}

/* ---- Orders ---- */

void job_signal(struct job *job, const Signal *signal)
{
    const struct proc_tree *tree = job->services->tree;
    int number = (int)signal->number;
    if (phase_of(job) == PHASE_SUSPENDED && !signal->cancel)
        return;
    if (signal->target == SIGNAL__TARGET__STEPS || signal->target == SIGNAL__TARGET__ONE_STEP) {
        steps_signal(job->steps, signal);
    } else if (signal->target == SIGNAL__TARGET__BATCH_SHELL) {
        if (script_pid(job->script))
            proc_tree_signal_one(tree, script_pid(job->script), number);
    } else if (signal->target == SIGNAL__TARGET__EVERYTHING) {
        steps_signal_unstarted(job->steps, number);
        SCOPED(numbers, pids);
        proc_tree_list_job_recipients(tree, true, number, &pids);
        proc_tree_signal_with_job(tree, &pids, number);
    }
}

/* With the job's --signal. One that has none gets the TERM that Slurm sends its steps. */
static void warn(struct job *job)
{
    const JobSpec *spec = job->run->spec;
    Signal signal = SIGNAL__INIT;
    signal.target = spec->warn_batch ? SIGNAL__TARGET__BATCH_SHELL : SIGNAL__TARGET__STEPS;
    signal.number = spec->warn_signal ? spec->warn_signal : SIGTERM;
    time_limit_note_warned(job->time_limit);
    job_signal(job, &signal);
}

static void suspend(struct job *job)
{
    job->suspension = suspension_begin(job->services->tree, job->run->node_alloc->n_cpus);
    apply(job, EVENT_SUSPEND);
    steps_pause(job->steps);
    cpu_clocks_pause(job->run, true);
}

static void resume(struct job *job)
{
    suspension_end(job->suspension);
    job->suspension = NULL;
    apply(job, EVENT_RESUME);
    cpu_clocks_pause(job->run, false);
    proc_tree_signal_all(job->services->tree, SIGCONT);
}

static void start_script_if_due(struct job *job)
{
    if (!job->script_is_due || job->control->awaits_nodes)
        return;
    job->script_is_due = false;
    cpu_clocks_begin(job->run, STEP_BATCH, job->run->spec->cpu_freq, NULL, job->services->notice);
    sampler_restart(job->services->sampler);
    struct error err;
    if (script_start(job->script, job->services->notice, &err))
        buf_done(job->services->notice);
    else
        blame_node(job, err.text);
}

/* A Control says what should be true. This makes it so, as far as the phase allows, and is called again when that has
 * moved on. */
static void obey_control(struct job *job)
{
    const Control *control = job->control;
    if (control->hurry)
        gpu_claims_hurry(job->services->claims);
    if (control->stop) {
        stop(job, control->stop);
        return;
    }
    if (phase_of(job) == PHASE_SETUP || is_stopping(job))
        return;

    if (phase_of(job) == PHASE_RUNNING && control->suspended)
        suspend(job);
    else if (phase_of(job) == PHASE_SUSPENDED && !control->suspended)
        resume(job);
    if (phase_of(job) == PHASE_RUNNING)
        start_script_if_due(job);
    if (phase_of(job) == PHASE_RUNNING)
        steps_resume(job->steps);

    if (control->preempted && !job->knows_of_preemption)
        warn(job);
    job->knows_of_preemption = control->preempted;
}

void job_control(struct job *job, const Control *control)
{
    time_limit_update(job->time_limit, control);
    record_free(job->control);
    job->control = record_clone(control);
    obey_control(job);
}

void job_notify(struct job *job, const char *text)
{
    enum { MOST_KEPT = 65536 };
    SCOPED(buf, line);
    static const char *const speakers[] = {
        [JOB_KIND__BATCH] = "berth: error: ", [JOB_KIND__SRUN] = "srun: ", [JOB_KIND__SALLOC] = "salloc: "};
    if (is_stopping(job))
        return;
    buf_puts(&line, speakers[MIN(job->run->spec->kind, JOB_KIND__SALLOC)]);
    buf_puts_printable(&line, text);
    buf_puts(&line, "\n");
    if (script_pid(job->script))
        script_append_note(job->script, &line);
    else if (!owner_tell(job->owner, line.data) && !steps_print(job->steps, line.data) &&
             job->services->notice->size < MOST_KEPT)
        buf_puts(job->services->notice, line.data);
}

void job_list_processes(const struct job *job, struct channel *caller)
{
    process_list_send(job->services, job->steps, job->control->end_ms / 1000, caller);
}

void job_describe(const struct job *job, struct channel *agent)
{
    SCOPED(arena, arena);
    RunState state = RUN_STATE__INIT;
    state.allocation = job->run->launch->allocation;
    state.node_index = job->run->launch->node_index;
    state.control = job->control;
    steps_describe(job->steps, &arena, &state);
    channel_send(agent, MESSAGE(RUN_STATE, run_state, &state));
}

/* ---- Its owner ---- */

void job_take_owner(struct job *job, struct channel *channel)
{
    if (owner_take(job->owner, channel, job->services->notice) && is_stopping(job))
        owner_revoke(job->owner, job->result.outcome, "");
}

bool job_is_owner(const struct job *job, const struct channel *channel)
{
    return owner_is(job->owner, channel);
}

void job_release(struct job *job, const struct channel *channel, uint32_t status)
{
    if (!owner_drop_channel(job->owner, channel))
        return;
    job->result.status = status;
    stop(job, status ? JOB_STATE__FAILED : JOB_STATE__COMPLETED);
}

void job_drop_channel(struct job *job, const struct channel *channel)
{
    if (owner_drop_channel(job->owner, channel))
        stop(job, JOB_STATE__CANCELLED);
}

/* ---- Starting ---- */

static void start(struct job *job)
{
    const struct run *run = job->run;
    assert(phase_of(job) == PHASE_RUNNING);
    owner_expect(job->owner);
    sampler_restart(job->services->sampler);
    job->script_is_due = run->is_head && job_runs_script(run->job, run->spec);
    struct error err;
    if (job->script_is_due && !run->launch->payload)
        fail(job, "the controller could not read the script from its database");
    else if (!job_spawner_job_init(job->services->spawner, &err))
        blame_node(job, err.text);
    else if (!mps_start(&job->mps, run, job->services->confine, job->services->spawner, &err))
        fail(job, err.text);
    else if (!job->control->suspended)
        start_script_if_due(job);
}

static void start_prolog_or_job(struct job *job)
{
    job->owes_epilog = site_hook_is_needed(job->run, HOOK_EPILOG);
    if (!site_hook_is_needed(job->run, HOOK_PROLOG)) {
        apply(job, EVENT_PREPARED);
        start(job);
        return;
    }
    struct error err;
    job->hook = site_hook_start(job->services->spawner, &(struct site_hook_terms){.kind = HOOK_PROLOG}, &err);
    if (job->hook)
        apply(job, EVENT_PROLOG_BEGUN);
    else
        blame_node(job, err.text);
}

static void end_set_up(struct job *job)
{
    journal_send_ready(job->services->journal, phase_of(job) == PHASE_PROLOG || *job->result.failure);
    obey_control(job);
}

/* Another user's job may have come to the card in the trust that this one has a limit. Among one user's jobs, watching
 * will do. */
static void go_on_without_limits(struct job *job, const char *cause)
{
    log_line("job %u: %s", job->run->job->id, cause);
    if (job->run->job->gpu_company != GPU_COMPANY__OWN_USER) {
        stop_for_node(job, cause);
        return;
    }
    buf_printf(job->services->notice, "berth: warning: %s: %s; it is only watched\n", job->run->node->name, cause);
    start_prolog_or_job(job);
}

/* The cgroup is made only once the probe's ledger has it, since nobody else will remove it. */
static void ask_for_limits(struct job *job)
{
    struct error err;
    if (!*confine_limited_cgroup(job->services->confine)) {
        go_on_without_limits(job, "the job's GPU memory cannot be limited: there is no cgroup of version 2");
    } else if (!gpu_claims_answer(job->services->claims, STEP_BATCH, CLAIM__ACTION__BEGIN)) {
        go_on_without_limits(job, PROBE_IS_SILENT);
    } else if (!confine_make_bare_job(job->services->confine, &err)) {
        blame_node(job, err.text);
    } else {
        job->awaits_limits = true;
        gpu_claims_limit(job->services->claims);
    }
}

static void take_limits(struct job *job)
{
    const ClaimAnswer *answer = gpu_claims_answer(job->services->claims, STEP_BATCH, CLAIM__ACTION__LIMIT);
    job->awaits_limits = false;
    if (answer && answer->is_limited)
        start_prolog_or_job(job);
    else
        go_on_without_limits(job, text_or(answer ? answer->warning : "", PROBE_IS_SILENT));
    end_set_up(job);
}

/* READY is written before anything is made or started. It is sent afterwards, so that no srun is given a node on which
 * the job could not start. */
static void set_up(struct job *job)
{
    struct job_spawner *spawner = job->services->spawner;
    struct error err;
    gpu_claims_format_settings(job->services->notice, job->services->claims, STEP_BATCH);
    if (!report_write_ready(job->services, &err)) {
        blame_node(job, err.text);
    } else if (!job_spawner_take_user(spawner, job->user_search, &err)) {
        job->result.lacks_user = job_spawner_user(spawner)->may_be_unknown;
        blame_node(job, err.text);
    } else if (!user_is_possible(job_spawner_user(spawner), &err)) {
        fail(job, err.text);
    } else if (gpu_limits_are_promised(job->run)) {
        ask_for_limits(job);
    } else {
        start_prolog_or_job(job);
    }
    if (!job->awaits_limits)
        end_set_up(job);
}

static void set_up_if_due(struct job *job)
{
    const struct gpu_claims *claims = job->services->claims;
    if (job->awaits_limits) {
        if (!gpu_claims_is_pending(claims, STEP_BATCH, CLAIM__ACTION__LIMIT))
            take_limits(job);
    } else if (user_search_is_over(job->user_search) &&
               !gpu_claims_is_pending(claims, STEP_BATCH, CLAIM__ACTION__BEGIN)) {
        set_up(job);
    }
}

void job_begin(struct job *job)
{
    const struct run *run = job->run;
    if (run->is_head && *run->job->restart_cause)
        buf_printf(job->services->notice, "berth: warning: job %u was started again: %s\n", run->job->id,
                   run->job->restart_cause);
    gpu_claims_begin(job->services->claims, STEP_BATCH, NULL, UINT64_MAX, run->launch->tuning);
    /* The controller writes the number in place of a name that it does not have. */
    bool has_name = !parse_u32(run->spec->user, &(uint32_t){0});
    job->user_search = user_search_begin(run->node->recent_users, run->launch->uid, run->spec->gid, has_name);
    set_up_if_due(job);
    if (phase_of(job) == PHASE_SETUP)
        obey_control(job);
}

/* Frees the hook, and returns its failure or "". */
static const char *end_hook(struct job *job)
{
    const char *failure = arena_strdup(&job->arena, text_or(site_hook_failure(job->hook), ""));
    site_hook_free(job->hook);
    job->hook = NULL;
    return failure;
}

static void end_prolog(struct job *job)
{
    const char *failure = site_hook_failure(job->hook);
    enum blame blame = site_hook_blame(job->hook);
    if (failure && blame == BLAME_NODE)
        blame_node(job, failure);
    else if (failure && blame == BLAME_JOB)
        fail(job, failure);
    else if (failure)
        stop_for_node(job, failure);
    failure = end_hook(job);
    if (blame == BLAME_SCRIPT)
        job->result.prolog_failure = failure;
    apply(job, EVENT_PREPARED);
    if (!is_stopping(job))
        start(job);
    if (is_stopping(job))
        return;
    report_prepared(job->services);
    obey_control(job);
}

/* ---- Running ---- */

static bool is_timed(const struct job *job)
{
    return phase_of(job) == PHASE_PROLOG || phase_of(job) == PHASE_RUNNING;
}

static void keep_time(struct job *job)
{
    enum time_limit_event event = time_limit_check(job->time_limit);
    if (event == TIME_LIMIT_REACHED) {
        report_timeout(job->services);
        stop(job, JOB_STATE__TIMEOUT);
    } else if (event == TIME_LIMIT_WARNING) {
        warn(job);
    }
}

/* Its neighbours may need the memory at any moment, so it gets no time to save its work. */
static void stop_for_excess(struct job *job, const char *excess)
{
    SCOPED(buf, note);
    bool has_script = script_pid(job->script) != 0;
    buf_printf(&note, "berth: error: %s\n", excess);
    if (!has_script && !steps_print(job->steps, note.data))
        owner_tell(job->owner, note.data);
    proc_tree_sample(job->services->tree);
    proc_tree_signal_all(job->services->tree, SIGKILL);
    stop_because(job, JOB_STATE__OUT_OF_MEMORY, excess);
    if (has_script)
        script_append_note(job->script, &note);
}

/* For a job that has not begun to stop. */
static void enforce_limits(struct job *job)
{
    struct error err;
    const char *excess = gpu_claims_excess(job->services->claims, STEP_BATCH);
    if (*excess)
        stop_for_excess(job, excess);
    if (is_timed(job))
        keep_time(job);
    if (!is_stopping(job) && owner_check_overdue(job->owner))
        stop_because(job, JOB_STATE__CANCELLED, "the srun or salloc that asked for it did not come to use it");
    if (job->suspension && !suspension_enforce(job->suspension)) {
        stop_because(job, JOB_STATE__CANCELLED, "it kept running while it was suspended");
        report_stopping(job->services, &job->result);
    }
    if (!is_stopping(job))
        sampler_advance(job->services->sampler);
    if (!is_stopping(job) && !confine_deny_new_devices(job->services->confine, &err))
        stop_for_node(job, err.text);
}

static void stop_as_script_did(struct job *job)
{
    struct proc_group *batch = proc_tree_batch(job->services->tree);
    if (!proc_group_check_oom(batch)) {
        stop(job, job->result.status ? JOB_STATE__FAILED : JOB_STATE__COMPLETED);
        return;
    }
    stop(job, JOB_STATE__OUT_OF_MEMORY);
    SCOPED(buf, note);
    proc_group_format_oom(&note, batch, job->run->job->id);
    script_append_note(job->script, &note);
}

static void take_script_result(struct job *job)
{
    const struct script_result *result = script_result(job->script);
    if (result->blames_node) {
        blame_node(job, result->failure);
        return;
    }
    if (result->failure)
        job->result.failure = result->failure;
    job->result.status = result->status;
    if (script_is_over(job->script))
        stop_as_script_did(job);
}

void job_reap(struct job *job, const struct ended_child *child)
{
    if (script_reap(job->script, child))
        take_script_result(job);
    else if (!steps_reap(job->steps, child))
        proc_group_count_orphan(child->group, &child->used);
}

/* ---- Ending ---- */

static void kill_what_is_left(struct job *job)
{
    int64_t now_ms = clock_steady_ms();
    if (job->termination)
        termination_advance(job->termination);
    if (!kill_timer_fire(&job->kill_timer, now_ms))
        return;
    SCOPED(numbers, pids);
    proc_tree_list_all(job->services->tree, &pids);
    proc_tree_signal(job->services->tree, &pids, SIGKILL);
    if (!pids.count || !kill_timer_time_out(&job->kill_timer, now_ms, unkillable_timeout_s(job->run)))
        return;
    report_stopping(job->services, &job->result);
    uint32_t step_id = script_pid(job->script) ? STEP_BATCH : steps_any_id(job->steps);
    steps_give_up(job->steps, unkillable_add_job(job->services->unkillable, step_id, &pids));
}

/* The GPUs go to the next job only when nothing of this one is left. */
static void release_if_empty(struct job *job)
{
    if (steps_count(job->steps) || proc_tree_has_children())
        return;
    mps_stop(&job->mps);
    if (!job->has_swept && !job->kill_timer.has_timed_out) {
        job->has_swept = true;
        if (container_sweep_start(job->services->spawner, job->run, job->services->confine)) {
            job->kill_timer = KILL_TIMER_OFF;
            kill_timer_start(&job->kill_timer, clock_steady_ms() + CONTAINER_SWEEP_MS);
            return;
        }
    }
    if (!job_spawner_job_exit(job->services->spawner)) { /* a login is left, and has been killed */
        kill_timer_start(&job->kill_timer, clock_steady_ms());
        return;
    }
    if (job->kill_timer.has_timed_out)
        unkillable_remove_job(job->services->unkillable);
    job->kill_timer = KILL_TIMER_OFF;
    apply(job, EVENT_EMPTIED);
    cpu_clocks_end(job->run, STEP_BATCH, job->run->spec->cpu_freq);
    gpu_claims_end(job->services->claims, STEP_BATCH);
}

/* A job that failed as its GPU did has not failed of itself. Returns whether a note about that is being written. */
static bool take_gpu_totals(struct job *job)
{
    struct job_result *result = &job->result;
    const ClaimAnswer *answer = gpu_claims_answer(job->services->claims, STEP_BATCH, CLAIM__ACTION__END);
    if (answer)
        result->gpus = record_clone(answer);
    bool has_fault = answer && *answer->fault;
    gpu_claims_forget(job->services->claims, STEP_BATCH);
    if (!has_fault || result->outcome != JOB_STATE__FAILED)
        return false;

    result->outcome = JOB_STATE__NODE_FAIL;
    result->has_gpu_fault = true;
    result->failure = arena_printf(&job->arena, "on %s, %s", job->run->node->name, result->gpus->fault);
    if (!script_result(job->script))
        return false;
    SCOPED(buf, note);
    buf_printf(&note, "berth: error: %s\n", result->failure);
    script_append_note(job->script, &note);
    return proc_tree_has_children();
}

static void finish(struct job *job)
{
    apply(job, EVENT_FINISHED);
    report_ended(job->services, &job->result);
    job->wait_until_ms = clock_steady_ms() + FORGET_WAIT_MS;
}

static void go_on_if_released(struct job *job)
{
    if (gpu_claims_is_pending(job->services->claims, STEP_BATCH, CLAIM__ACTION__END))
        return;
    confine_note_limits_lifted(job->services->confine);
    if (take_gpu_totals(job)) {
        apply(job, EVENT_NOTE_BEGUN);
        kill_timer_start(&job->kill_timer, clock_steady_ms() + BRIEF_KILL_WAIT_MS);
    } else if (job->owes_epilog) {
        apply(job, EVENT_EPILOG_DUE);
        job->wait_until_ms = clock_steady_ms() + (report_stopping(job->services, &job->result) ? EPILOG_WAIT_MS : 0);
    } else {
        finish(job);
    }
}

/* An Epilog may ask the controller about its job, and must not find it running. So it waits for the order to stop with
 * which the controller answers STOPPING. The controller may be away, so the wait has an end. */
static void start_epilog_if_due(struct job *job)
{
    bool expects_order = !job->control->stop && journal_has_agent(job->services->journal);
    if (expects_order && clock_steady_ms() < job->wait_until_ms)
        return;
    struct site_hook_terms terms = {
        .kind = HOOK_EPILOG,
        .status = job->result.status,
        .end_time = job->result.stopped_ms / 1000,
    };
    struct error err;
    job->hook = site_hook_start(job->services->spawner, &terms, &err);
    if (job->hook) {
        apply(job, EVENT_EPILOG_BEGUN);
        return;
    }
    if (!*job->result.node_fault) /* else the node is drained for that, which is likely to be the same cause */
        job->result.epilog_failure = arena_strdup(&job->arena, err.text);
    finish(job);
}

static void end_epilog(struct job *job)
{
    job->result.epilog_failure = end_hook(job);
    finish(job);
}

static void leave_if_safe(struct job *job)
{
    struct journal *journal = job->services->journal;
    bool may_yet_be_told = journal_has_agent(journal) && clock_steady_ms() < job->wait_until_ms;
    if (journal_is_forgotten(journal) || (!may_yet_be_told && journal_flush(journal)))
        apply(job, EVENT_END_SAFE);
    else if (!may_yet_be_told) /* the disk has failed, so only the controller's word is likely to end the wait */
        job->wait_until_ms = clock_steady_ms() + FLUSH_RETRY_MS;
}

/* ---- The loop ---- */

/* Does what the present phase waits for, if that has come. */
static void advance_phase(struct job *job)
{
    switch (phase_of(job)) {
    case PHASE_SETUP:
        set_up_if_due(job);
        break;
    case PHASE_PROLOG:
    case PHASE_PROLOG_STOPPING:
        if (site_hook_has_ended(job->hook))
            end_prolog(job);
        break;
    case PHASE_STOPPING:
        release_if_empty(job);
        break;
    case PHASE_RELEASING:
        go_on_if_released(job);
        break;
    case PHASE_EPILOG_DUE:
        start_epilog_if_due(job);
        break;
    case PHASE_EPILOG:
        if (site_hook_has_ended(job->hook))
            end_epilog(job);
        break;
    case PHASE_ENDED:
        leave_if_safe(job);
        break;
    default:
        break;
    }
}

/* One turn may pass through several phases, as when a job with no GPU and no Epilog ends. */
void job_advance(struct job *job)
{
    enum phase before;
    do {
        if (!is_stopping(job))
            enforce_limits(job);
        before = phase_of(job);
        if (before == PHASE_STOPPING)
            kill_what_is_left(job);
        if (before != PHASE_SETUP)
            steps_advance(job->steps);
        advance_phase(job);
    } while (phase_of(job) != before);
}

void job_watch(struct job *job, struct poller *poller)
{
    enum phase phase = phase_of(job);
    if (phase == PHASE_SETUP && !job->awaits_limits)
        user_search_watch(job->user_search, poller);
    if (job->hook)
        site_hook_watch(job->hook, poller);
    if (job->suspension)
        suspension_watch(job->suspension, poller);
    if (is_timed(job))
        time_limit_watch(job->time_limit, poller);
    if (!is_stopping(job)) {
        owner_watch(job->owner, poller);
        sampler_watch(job->services->sampler, poller);
        confine_watch(job->services->confine, poller);
    }
    if (phase == PHASE_STOPPING)
        poller_wake_at(poller, job->kill_timer.next_ms);
    if (phase == PHASE_STOPPING && job->termination)
        termination_watch(job->termination, poller);
    if (phase == PHASE_EPILOG_DUE || phase == PHASE_ENDED)
        poller_wake_at(poller, job->wait_until_ms);
    steps_watch(job->steps, poller);
}
