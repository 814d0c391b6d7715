#include "cmd/sim/replay.h"

#include <assert.h>

#include "cmd/sim/requests.h"
#include "cmd/sim/tally.h"
#include "lib/base/heap.h"
#include "lib/base/hostlist.h"
#include "lib/explain/infeasible.h"
#include "lib/model/job_state.h"
#include "lib/model/record.h"
#include "lib/policy/charge.h"

/* The scheduler's clock is the trace's plus this, since it takes a time of 0 for none. It is whole weeks. */
#define EPOCH (INT64_C(2000) * 7 * 86400)

struct replayed_job {
    struct sched_job sched;
    struct shape *shape;
    size_t index;         /* in the trace */
    enum job_phase phase; /* changed only by apply_event() */
    /* Of the job's present run. */
    struct heap_item stop;     /* when its work is done, or its grace time is over */
    enum job_event stop_event; /* what then happens to it */
    struct tres_list used;
    int64_t work_left_s, limit_left_s; /* while it is suspended */
};

struct replay {
    struct sim_run *run;
    struct policy *policy;
    struct sched *sched;
    struct trace_requests *requests;
    struct run_tally *tally;
    struct heap stops;
    struct replayed_job **live; /* by index */
    size_t submitted, done;
    int64_t now;
};

/* Only a job that takes several of one node's GPUs, but not all, can be given better or worse links. */
static enum linking judge_links(const struct cluster *cluster, const struct placement *placement)
{
    const struct node *node = &cluster->nodes.items[placement->items->node];
    uint64_t gpus = placement->items->pool.gpus;
    if (placement->count > 1 || count_bits(gpus) < 2 || count_bits(gpus) == node->gpu_count ||
        !node->topology->linked || !node->topology->scores)
        return LINKS_MOOT;
    return topology_score(node->topology, gpus) >= node->topology->best_scores[count_bits(gpus)] ? LINKS_BEST
                                                                                                 : LINKS_WORSE;
}

static void format_gpus(struct buf *out, const struct node *node, const struct part *part)
{
    size_t count = 0;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        if (!(part->pool.gpus & BIT(gpu)) && !part->pool.slices[gpu])
            continue;
        if (!count++) {
            buf_separate(out, ";");
            buf_puts(out, node->name);
        }
        buf_puts(out, count == 1 ? ":" : "+");
        buf_number(out, gpu);
        if (!part->pool.slices[gpu])
            continue;
        buf_puts(out, "@");
        format_gpu_count(out, (double)part->pool.slices[gpu] / WHOLE_GPU);
    }
}

static const char *name_gpus(struct sim_run *run, const struct placement *placement)
{
    SCOPED(buf, text);
    VEC_EACH (part, placement)
        format_gpus(&text, &run->cluster->nodes.items[part->node], part);
    return arena_strdup(&run->arena, buf_text(&text));
}

static const char *name_nodes(struct sim_run *run, const struct placement *placement)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    if (placement->count == 1)
        return run->cluster->nodes.items[placement->items->node].name;
    VEC_EACH (part, placement)
        VEC_PUSH(&names, run->cluster->nodes.items[part->node].name);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    return arena_strdup(&run->arena, buf_text(&list));
}

static void enqueue(struct replay *replay, struct replayed_job *job)
{
    job->sched.eligible_since = job->sched.ages_since = replay->now;
    sched_enqueue(replay->sched, &job->sched, &job->shape, 1, DEFAULT_PRIORITY, (uint32_t)job->index + 1);
    tally_waiting(replay->tally, job->shape, 1);
}

static void dequeue(struct replay *replay, struct replayed_job *job)
{
    sched_dequeue(replay->sched, &job->sched);
    tally_waiting(replay->tally, job->shape, -1);
}

static void begin_run(struct replay *replay, struct replayed_job *job)
{
    struct sim_run *run = replay->run;
    const struct placement *placement = &job->sched.alloc->placement;
    run->results[job->index] = (struct job_result){
        .ran = true,
        .start_s = replay->now - EPOCH,
        .nodes = (uint32_t)placement->count,
        .gpus = name_gpus(run, placement),
        .node_list = name_nodes(run, placement),
        .linking = judge_links(run->cluster, placement),
    };
    alloc_list_tres(job->sched.alloc, run->cluster, &job->used);
    job->stop_event = JOB_END;
    heap_put(&replay->stops, &job->stop, (uint64_t)replay->now + run->trace->jobs.items[job->index].duration_s);
    tally_running(replay->tally, placement, 1);
}

static void end_run(struct replay *replay, struct replayed_job *job)
{
    SCOPED(placement, was);
    placement_assign(&was, &job->sched.alloc->placement);
    replay->run->results[job->index].end_s = replay->now - EPOCH;
    heap_remove(&replay->stops, &job->stop);
    tres_list_done(&job->used);
    sched_release(replay->sched, &job->sched);
    tally_running(replay->tally, &was, -1);
}

/* Neither the job's work nor its time limit runs while it is suspended. */
static void stop_clocks(struct replay *replay, struct replayed_job *job)
{
    int64_t limit = job->sched.alloc->end;
    job->work_left_s = (int64_t)job->stop.key - replay->now;
    job->limit_left_s = limit == NEVER ? NEVER : limit - replay->now;
    heap_remove(&replay->stops, &job->stop);
    sched_set_end(replay->sched, &job->sched, NEVER);
}

static void restart_clocks(struct replay *replay, struct replayed_job *job)
{
    heap_put(&replay->stops, &job->stop, (uint64_t)(replay->now + job->work_left_s));
    sched_set_end(replay->sched, &job->sched, job->limit_left_s == NEVER ? NEVER : replay->now + job->limit_left_s);
}

static void forget(struct replay *replay, struct replayed_job *job)
{
    sched_put_shape(replay->sched, job->shape);
    replay->live[job->index] = NULL;
    replay->done++;
    free(job);
}

/* Changes the job's phase by the table, with all that follows. */
static void apply_event(struct replay *replay, struct replayed_job *job, enum job_event event)
{
    enum job_phase before = job->phase;
    job->phase = job_phase_after(before, event);
    assert(job->phase != JOB_NO_PHASE);
    if (before == JOB_PENDING)
        dequeue(replay, job);

    if (event == JOB_START)
        begin_run(replay, job);
    else if (event == JOB_SUSPEND)
        stop_clocks(replay, job);
    else if (event == JOB_RESUME)
        restart_clocks(replay, job);
    else if (event == JOB_GONE)
        end_run(replay, job);

    /* A job is charged only while it runs. */
    if (before == JOB_RUNNING || job->phase == JOB_RUNNING)
        policy_charge(replay->policy, shape_assoc_policy(job->shape), &job->used, before == JOB_RUNNING ? -1 : 1,
                      (double)replay->now);
    if (job->phase == JOB_PENDING)
        enqueue(replay, job);
}

/* A replayed job has no processes, so it is gone as soon as it is stopped. One that has then finished is freed. */
static void stop_job(struct replay *replay, struct replayed_job *job, enum job_event event)
{
    bool has_started = job->phase != JOB_PENDING;
    apply_event(replay, job, event);
    if (has_started)
        apply_event(replay, job, JOB_GONE);
    if (job->phase == JOB_FINISHED)
        forget(replay, job);
}

static void submit(struct replay *replay, size_t index)
{
    struct shape *shape = requests_shape(replay->requests, &replay->run->trace->jobs.items[index]);
    if (!shape) {
        replay->done++;
        return;
    }
    tally_pass_time(replay->tally, replay->now - EPOCH);
    struct replayed_job *job = replay->live[index] = xcalloc(1, sizeof(*job));
    *job = (struct replayed_job){.shape = shape, .index = index, .phase = JOB_PENDING};
    enqueue(replay, job);
}

static void take_preempt_action(struct replay *replay, const struct preempt_action *action)
{
    struct replayed_job *job = CONTAINER_OF(action->job, struct replayed_job, sched);
    if (action->mode == PREEMPT_OFF) {
        if (job->phase == JOB_SUSPENDED)
            apply_event(replay, job, JOB_RESUME);
        return;
    }
    replay->run->preemptions++;
    if (action->mode == PREEMPT_SUSPEND) {
        if (job->phase == JOB_RUNNING)
            apply_event(replay, job, JOB_SUSPEND);
        return;
    }
    int64_t grace_end = job->sched.alloc->end;
    if (job->phase == JOB_RUNNING && (int64_t)job->stop.key <= grace_end) /* its work is done in time */
        return;
    if (action->mode == PREEMPT_REQUEUE && replay->run->cluster->settings.requeue)
        job->stop_event = JOB_REQUEUE;
    heap_put(&replay->stops, &job->stop, (uint64_t)MAX(grace_end, replay->now));
}

static void decide(struct replay *replay)
{
    struct sched_starts starts = {0};
    size_t count;
    sched_weigh(replay->sched, (double)replay->now, false);
    sched_run(replay->sched, replay->now, &starts);
    VEC_EACH (job, &starts)
        apply_event(replay, CONTAINER_OF(*job, struct replayed_job, sched), JOB_START);
    VEC_FREE(&starts);
    const struct preempt_action *actions = sched_preempt_actions(replay->sched, &count);
    for (size_t i = 0; i < count; i++)
        take_preempt_action(replay, &actions[i]);
}

static int64_t next_submission_time(const struct replay *replay)
{
    const struct trace *trace = replay->run->trace;
    return replay->submitted < trace->jobs.count ? EPOCH + trace->jobs.items[replay->submitted].submit_s : NEVER;
}

static int64_t next_stop_time(const struct replay *replay)
{
    return replay->stops.count ? (int64_t)heap_first(&replay->stops)->key : NEVER;
}

static int64_t next_time(const struct replay *replay)
{
    int64_t next = MIN(next_submission_time(replay), next_stop_time(replay));
    /* With no job to come or to end, only a job that holds out for links has anything to wait for. */
    if (next == NEVER && sched_hindrance(replay->sched) != HINDERED_BY_LINKS)
        return NEVER;
    int64_t wake = sched_wake_time(replay->sched);
    int64_t weighing = sched_weighing_time(replay->sched);
    return MAX(replay->now, MIN(next, MIN(wake, weighing)));
}

static void stop_those_due(struct replay *replay)
{
    while (next_stop_time(replay) <= replay->now) {
        struct replayed_job *job = CONTAINER_OF(heap_first(&replay->stops), struct replayed_job, stop);
        stop_job(replay, job, job->stop_event);
    }
}

static void settle(struct replay *replay)
{
    if (replay->now >= sched_weighing_time(replay->sched))
        sched_weigh(replay->sched, (double)replay->now, true);
    while (sched_has_news(replay->sched, replay->now))
        decide(replay);
}

/* The job may start once the victims that it has chosen are gone, if they have no grace time. */
static void start_or_leave_out(struct replay *replay, size_t index)
{
    do {
        stop_those_due(replay);
        settle(replay);
    } while (next_stop_time(replay) <= replay->now);
    struct replayed_job *job = replay->live[index];
    if (!job || replay->run->results[index].ran)
        return;
    omissions_add(&replay->run->omitted, &replay->run->trace->jobs.items[index], "it could not start when it came", "");
    stop_job(replay, job, JOB_END);
}

static void play(struct replay *replay)
{
    for (int64_t now = next_time(replay); now != NEVER; now = next_time(replay)) {
        replay->now = now;
        if (replay->submitted > replay->done) /* so a job that is left out adds no time */
            tally_pass_time(replay->tally, now - EPOCH);
        stop_those_due(replay);
        while (next_submission_time(replay) <= now) {
            size_t index = replay->submitted++;
            submit(replay, index);
            if (replay->run->is_immediate)
                start_or_leave_out(replay, index);
        }
        settle(replay);
        if (replay->run->progress)
            replay->run->progress(replay->run, replay->done);
    }
}

static void give_up_rest(struct replay *replay)
{
    for (size_t i = 0; i < replay->submitted; i++) {
        struct replayed_job *job = replay->live[i];
        struct error err;
        if (!job)
            continue;
        error_set(&err, "it still waited when all else had ended (%s)",
                  record_enum_name(&reason__descriptor, (int)sched_why(&job->sched)));
        omissions_add(&replay->run->omitted, &replay->run->trace->jobs.items[i], err.text, "");
        replay->run->results[i].ran = false;
        stop_job(replay, job, JOB_END);
    }
}

static bool check_partitions(struct sim_run *run, struct error *err)
{
    SCOPED(buf, names);
    VEC_EACH (partition, &run->cluster->partitions)
        buf_printf(&names, "%s%s", names.size ? ", " : "", partition->name);
    VEC_EACH (job, &run->trace->jobs) {
        const struct partition *partition = run_partition_of(run, job);
        if (partition) {
            if (!run->partition && *job->partition && !streq(partition->name, job->partition))
                run->strays++;
            continue;
        }
        if (run->partition)
            error_set(err, "there is no partition %s", run->partition);
        else
            error_set(err, "there is no default partition");
        error_hint(err, "give --partition one of: %s", text_or(buf_text(&names), "none"));
        return false;
    }
    return true;
}

bool run_replay(struct sim_run *run, struct error *err)
{
    struct replay replay = {.run = run};
    bool has_accounts = run->accounts != NULL;
    if (!check_partitions(run, err))
        return false;
    replay.policy = policy_new(has_accounts ? run->accounts : accounts_new());
    run->accounts = NULL;
    if (!has_accounts) {
        run->cluster->settings.enforce.associations = false;
        run->cluster->settings.enforce.qos = false;
    }
    policy_reset(replay.policy, run->cluster, NULL);
    replay.sched = sched_new(run->cluster, replay.policy);
    sched_explain_infeasible_with(replay.sched, explain_infeasible);
    for (uint32_t node = 0; node < run->cluster->nodes.count; node++)
        sched_set_usable(replay.sched, node, run->cluster->nodes.items[node].state == CONFIGURED_UP);
    replay.requests = requests_new(run, replay.sched, replay.policy, has_accounts);
    replay.tally = tally_new(run, replay.sched);
    replay.live = ARENA_NEW(&run->arena, struct replayed_job *, run->trace->jobs.count);
    run->results = ARENA_NEW(&run->arena, struct job_result, run->trace->jobs.count);

    play(&replay);
    give_up_rest(&replay);

    tally_free(replay.tally);
    requests_free(replay.requests);
    heap_done(&replay.stops);
    sched_free(replay.sched);
    policy_free(replay.policy);
    return true;
}
