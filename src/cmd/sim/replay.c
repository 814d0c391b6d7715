/* Stands in for the controller: feeds the scheduler events in order of time, and acts on what it decides. */
#include "cmd/sim/sim.h"
#include "lib/base/heap.h"
#include "lib/explain/infeasible.h"
#include "lib/model/record.h"
#include "lib/policy/charge.h"

/* The scheduler's clock is the trace's plus this, since it takes a time of 0 for none. It is whole weeks. */
#define EPOCH (INT64_C(2000) * 7 * 86400)
struct job {
    struct sched_job sched;
    struct heap_item end; /* of its attempt */
    struct shape *shape;
    size_t index;
    struct tres_list used;
    int64_t work_left_s, limit_left_s; /* while it is suspended */
    bool is_suspended, requeues;
};

struct replay {
    struct run *run;
    struct policy *policy;
    struct sched *sched;
    struct requests requests;
    struct tally_state tally;
    struct heap ends;
    struct job **live; /* by index */
    size_t submitted, done;
    int64_t now;
};

void run_done(struct run *run)
{
    omissions_done(&run->omitted);
    record_free(run->accounts);
    cluster_free(run->cluster);
    arena_done(&run->arena);
}

static void enqueue(struct replay *replay, struct job *job)
{
    job->sched.eligible_since = job->sched.ages_since = replay->now;
    sched_enqueue(replay->sched, &job->sched, &job->shape, 1, DEFAULT_PRIORITY, (uint32_t)job->index + 1);
    tally_waiting(&replay->tally, job->shape, 1);
}

static void submit(struct replay *replay, size_t index)
{
    struct shape *shape = requests_shape(&replay->requests, &replay->run->trace->jobs.items[index]);
    replay->done += !shape;
    if (!shape)
        return;
    tally_pass_time(&replay->tally, replay->now - EPOCH);
    struct job *job = replay->live[index] = xcalloc(1, sizeof(*job));
    job->shape = shape;
    job->index = index;
    enqueue(replay, job);
}

static void forget(struct replay *replay, struct job *job)
{
    sched_put_shape(replay->sched, job->shape);
    replay->live[job->index] = NULL;
    replay->done++;
    free(job);
}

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

static const char *name_gpus(struct run *run, const struct placement *placement)
{
    SCOPED(buf, text);
    VEC_EACH (part, placement) {
        EACH_BIT (gpu, part->pool.gpus) {
            bool is_first = gpu == lowest_bit(part->pool.gpus);
            buf_separate(&text, is_first ? ";" : "+");
            buf_puts(&text, is_first ? run->cluster->nodes.items[part->node].name : "");
            buf_puts(&text, is_first ? ":" : "");
            buf_number(&text, gpu);
        }
    }
    return arena_strdup(&run->arena, buf_text(&text));
}

static void charge(struct replay *replay, const struct job *job, int sign)
{
    policy_charge(replay->policy, shape_assoc_policy(job->shape), &job->used, sign, (double)replay->now);
}

static void start(struct replay *replay, struct job *job)
{
    struct run *run = replay->run;
    const struct placement *placement = &job->sched.alloc->placement;
    run->results[job->index] = (struct result){true,
                                               replay->now - EPOCH,
                                               0,
                                               (uint32_t)placement->count,
                                               name_gpus(run, placement),
                                               judge_links(run->cluster, placement)};
    alloc_list_tres(job->sched.alloc, run->cluster, &job->used);
    charge(replay, job, 1);
    heap_put(&replay->ends, &job->end, (uint64_t)replay->now + run->trace->jobs.items[job->index].duration_s);
    tally_waiting(&replay->tally, job->shape, -1);
    tally_running(&replay->tally, placement, 1);
}

static void release(struct replay *replay, struct job *job)
{
    SCOPED(alloc, was);
    was = alloc_copy(job->sched.alloc);
    replay->run->results[job->index].end_s = replay->now - EPOCH;
    heap_remove(&replay->ends, &job->end);
    if (!job->is_suspended)
        charge(replay, job, -1);
    tres_list_done(&job->used);
    sched_release(replay->sched, &job->sched);
    tally_running(&replay->tally, &was.placement, -1);
}

static void end(struct replay *replay, struct job *job)
{
    bool requeues = job->requeues;
    release(replay, job);
    job->requeues = job->is_suspended = false;
    if (requeues)
        enqueue(replay, job);
    else
        forget(replay, job);
}

static void set_suspended(struct replay *replay, struct job *job, bool suspended)
{
    int64_t limit = job->sched.alloc->end;
    job->is_suspended = suspended;
    charge(replay, job, suspended ? -1 : 1);
    if (suspended) {
        job->work_left_s = (int64_t)job->end.key - replay->now;
        job->limit_left_s = limit == NEVER ? NEVER : limit - replay->now;
        heap_remove(&replay->ends, &job->end);
    } else {
        heap_put(&replay->ends, &job->end, (uint64_t)(replay->now + job->work_left_s));
    }
    sched_set_end(replay->sched, &job->sched,
                  suspended || job->limit_left_s == NEVER ? NEVER : replay->now + job->limit_left_s);
}

static void take_verdict(struct replay *replay, const struct preempt_action *action)
{
    struct job *job = CONTAINER_OF(action->job, struct job, sched);
    int64_t grace_end = job->sched.alloc->end;
    replay->run->preemptions += action->mode != PREEMPT_OFF;
    if (action->mode == PREEMPT_SUSPEND || action->mode == PREEMPT_OFF) {
        if (job->is_suspended != (action->mode == PREEMPT_SUSPEND))
            set_suspended(replay, job, !job->is_suspended);
    } else if (job->is_suspended || (int64_t)job->end.key > grace_end) {
        job->requeues = action->mode == PREEMPT_REQUEUE && replay->run->cluster->settings.requeue;
        heap_put(&replay->ends, &job->end, (uint64_t)MAX(grace_end, replay->now));
    }
}

static void decide(struct replay *replay)
{
    struct sched_starts starts = {0};
    size_t count;
    sched_weigh(replay->sched, (double)replay->now, false);
    sched_run(replay->sched, replay->now, &starts);
    VEC_EACH (job, &starts)
        start(replay, CONTAINER_OF(*job, struct job, sched));
    VEC_FREE(&starts);
    const struct preempt_action *actions = sched_preempt_actions(replay->sched, &count);
    for (size_t i = 0; i < count; i++)
        take_verdict(replay, &actions[i]);
}

/* With no job to come or to end, only a job that holds out for links has anything to wait for. */
static int64_t next_time(const struct replay *replay)
{
    const struct trace *trace = replay->run->trace;
    int64_t next =
        replay->submitted < trace->jobs.count ? EPOCH + trace->jobs.items[replay->submitted].submit_s : NEVER;
    if (replay->ends.count)
        next = MIN(next, (int64_t)heap_first(&replay->ends)->key);
    if (next == NEVER && sched_hindrance(replay->sched) != HINDERED_BY_LINKS)
        return NEVER;
    return MAX(replay->now, MIN(next, MIN(sched_wake_time(replay->sched), sched_weighing_time(replay->sched))));
}

static void play(struct replay *replay)
{
    const struct trace *trace = replay->run->trace;
    for (int64_t next; (next = next_time(replay)) != NEVER;) {
        replay->now = next;
        if (replay->submitted > replay->done) /* so a job that is left out adds no time */
            tally_pass_time(&replay->tally, next - EPOCH);
        while (replay->ends.count && (int64_t)heap_first(&replay->ends)->key <= next)
            end(replay, CONTAINER_OF(heap_first(&replay->ends), struct job, end));
        while (replay->submitted < trace->jobs.count && EPOCH + trace->jobs.items[replay->submitted].submit_s <= next)
            submit(replay, replay->submitted++);
        if (next >= sched_weighing_time(replay->sched))
            sched_weigh(replay->sched, (double)next, true);
        while (sched_has_news(replay->sched, next))
            decide(replay);
        if (replay->run->progress)
            replay->run->progress(replay->run, replay->done);
    }
}

static void give_up_rest(struct replay *replay)
{
    for (size_t i = 0; i < replay->submitted; i++) {
        struct job *job = replay->live[i];
        struct error err;
        if (!job)
            continue;
        error_set(&err, "it still waited when all else had ended (%s)",
                  record_enum_name(&reason__descriptor, (int)sched_why(&job->sched)));
        omissions_add(&replay->run->omitted, &replay->run->trace->jobs.items[i], err.text, "");
        if (job->sched.alloc)
            release(replay, job);
        replay->run->results[i].ran = false;
        sched_dequeue(replay->sched, &job->sched);
        forget(replay, job);
    }
}

static bool check_partitions(struct run *run, struct error *err)
{
    SCOPED(buf, names);
    VEC_EACH (partition, &run->cluster->partitions)
        buf_printf(&names, "%s%s", names.size ? ", " : "", partition->name);
    VEC_EACH (job, &run->trace->jobs) {
        const struct partition *partition = run_partition_of(run, job);
        if (partition) {
            run->strays += !run->partition && *job->partition && !streq(partition->name, job->partition);
            continue;
        }
        error_set(err, run->partition ? "there is no partition %s" : "there is no default partition%s",
                  text_or(run->partition, ""));
        error_hint(err, "give --partition one of: %s", text_or(buf_text(&names), "none"));
        return false;
    }
    return true;
}

bool run_replay(struct run *run, struct error *err)
{
    struct replay replay = {run};
    bool has_accounts = run->accounts;
    if (!check_partitions(run, err))
        return false;
    replay.policy = policy_new(has_accounts ? run->accounts : accounts_new());
    run->accounts = NULL;
    run->cluster->settings.enforce.associations &= has_accounts;
    run->cluster->settings.enforce.qos &= has_accounts;
    policy_reset(replay.policy, run->cluster, NULL);
    replay.sched = sched_new(run->cluster, replay.policy);
    sched_explain_infeasible_with(replay.sched, explain_infeasible);
    replay.requests = (struct requests){run, replay.sched, replay.policy, has_accounts};
    replay.live = ARENA_NEW(&run->arena, struct job *, run->trace->jobs.count);
    run->results = ARENA_NEW(&run->arena, struct result, run->trace->jobs.count);
    for (uint32_t node = 0; node < run->cluster->nodes.count; node++)
        sched_set_usable(replay.sched, node, run->cluster->nodes.items[node].state == CONFIGURED_UP);
    tally_begin(&replay.tally, run, replay.sched);
    play(&replay);
    give_up_rest(&replay);
    tally_state_done(&replay.tally);
    requests_done(&replay.requests);
    heap_done(&replay.ends);
    sched_free(replay.sched);
    policy_free(replay.policy);
    return true;
}
