/* What must hold, judged from outside: by what users were told, what ran on the nodes, and what is in the store. */
#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/base/map.h"
#include "world.h"

static struct map orders_by_id, starts;
static uint32_t highest_id;

static void bind_id(struct order *order, uint32_t id)
{
    const struct order *earlier = map_get(&orders_by_id, &id, sizeof(id));
    if (earlier && earlier != order)
        broken("an id is reused: %u is given to two jobs", id);
    map_put(&orders_by_id, &id, sizeof(id), order);
    highest_id = MAX(highest_id, id);
}

void check_acknowledgement(struct order *order, uint32_t job_id)
{
    note("job %u is acknowledged", job_id);
    order->job_id = job_id;
    order->acknowledged_at = world.now;
    for (uint32_t i = 0; i < order->count; i++)
        bind_id(order, job_id + i);
    world.tally.acknowledged += order->count;
}

static struct order *order_of(const Job *job)
{
    if (!job->token || job->token > world.orders.count)
        broken("job %u was never submitted", job->id);
    return world.orders.items[job->token - 1];
}

struct orders {
    const struct order *const *items;
    size_t count;
};

/* False if a user may have brought the job back after its end. */
static bool is_among(const struct orders *orders, const Job *job)
{
    const struct order *order = order_of(job);
    for (size_t i = 0; i < orders->count; i++)
        if (orders->items[i] == order)
            return !order->was_requeued && job->id - order->job_id < order->count;
    return false;
}

static void check_has_ended(void *orders, const Job *job)
{
    if (is_among(orders, job) && !job_has_ended(job))
        broken("a change is lost: job %u has not been cancelled, though that was acknowledged", job->id);
}

void check_cancelled(struct order *const *orders, size_t count)
{
    database_visit_jobs(check_has_ended, &(struct orders){(const struct order *const *)orders, count});
}

static void check_is_not_awaited(void *starting, const Job *other)
{
    const Job *job = starting;
    const struct order *order = order_of(job), *of_other = order_of(other);
    bool is_namesake = order->spec.uid == of_other->spec.uid && streq(order->spec.name, of_other->spec.name);
    /* An array that takes long to make comes after jobs with higher ids. */
    bool came_before = of_other->job_id && of_other->acknowledged_at < order->made_at && other->id < job->id;
    bool is_awaited =
        is_among(&(struct orders){order->awaited, COUNT(order->awaited)}, other) ||
        (streq(order->spec.dependency, "singleton") && is_namesake && came_before && !of_other->was_requeued);
    if (is_awaited && (!job_has_ended(other) || other->completing))
        broken("a job starts too soon: %u must wait for %u", job->id, other->id);
}

static const Job *job_of(const struct run *run)
{
    return run->launch->allocation->job;
}

static bool has_gpu(const struct run *run, uint32_t gpu)
{
    const NodeAlloc *node_alloc = job_of(run)->node_allocs[run->launch->node_index];
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        if (node_alloc->gpus[i]->index == gpu)
            return true;
    return false;
}

/* Of each of its GPUs, by what its user asked for. */
static uint64_t megabytes_of(const struct run *run)
{
    const struct order *order = order_of(job_of(run));
    const JobSpec *spec =
        job_is_follower(job_of(run)) ? order->components[job_of(run)->id - job_of(run)->het_id - 1] : &order->spec;
    if (*spec->gpus)
        return (uint64_t)(strtod(spec->gpus, NULL) * CARD_MB);
    return spec->gpu_mem_mb ? spec->gpu_mem_mb : CARD_MB;
}

static void check_card(const struct run *run, const Gpu *gpu)
{
    const char *node = run->node->name;
    uint64_t booked = megabytes_of(run);
    if (booked != (gpu->slices ? gpu->part_mb : CARD_MB))
        broken("a part is wrong: job %u is given %" PRIu64 "M of %s:%u", run->job_id, gpu->part_mb, node, gpu->index);
    VEC_EACH (entry, &run->node->runs) {
        const struct run *other = *entry;
        if (other == run || !other->has_processes || !has_gpu(other, gpu->index))
            continue;
        booked += megabytes_of(other);
        if (booked > CARD_MB)
            broken("a GPU is overbooked: %s:%u is given to job %u while %u has it", node, gpu->index, run->job_id,
                   other->job_id);
        if (world.keeps_gpus_to_user && other->launch->uid != run->launch->uid)
            broken("a GPU has two users: %s:%u is given to job %u while %u has it", node, gpu->index, run->job_id,
                   other->job_id);
        world.tally.cards_shared++;
    }
}

static void check_gpus(struct run *run, const NodeAlloc *node_alloc)
{
    struct machine_model *node = run->node;
    for (size_t i = 0; i < node_alloc->n_gpus; i++) {
        uint32_t gpu = node_alloc->gpus[i]->index;
        check_card(run, node_alloc->gpus[i]);
        if (node->probe && !clocks_are(node, gpu, run->launch->tuning))
            broken("a clock is wrong: job %u finds other settings on %s:%u", run->job_id, node->name, gpu);
        world.tally.clocks_set += node->probe && run->launch->tuning;
    }
}

static bool is_low(const struct run *run)
{
    return streq(job_of(run)->partition, "low");
}

static bool keeps_out_users(const struct run *run)
{
    return order_of(job_of(run))->spec.exclusive_to_owner || (is_low(run) && world.low.is_for_one_user);
}

/* A job that has been suspended may have lent its own to any other. */
static uint64_t cpus_of(const struct run *run)
{
    const NodeAlloc *node_alloc = job_of(run)->node_allocs[run->launch->node_index];
    uint64_t cpus = 0;
    for (size_t i = 0; !order_of(job_of(run))->was_suspended && i < node_alloc->n_cpus; i++)
        cpus |= BIT(node_alloc->cpus[i]);
    return cpus;
}

static void check_neighbours(const struct run *run)
{
    const char *node = run->node->name;
    uint64_t shared = 0;
    uint64_t of_low = is_low(run) ? cpus_of(run) : 0;
    VEC_EACH (entry, &run->node->runs) {
        const struct run *other = *entry;
        if (other == run || !other->has_processes)
            continue;
        if (other->launch->uid != run->launch->uid && (keeps_out_users(run) || keeps_out_users(other)))
            broken("a node has two users: %s is given to job %u while %u is there", node, run->job_id, other->job_id);

        uint64_t common = cpus_of(run) & cpus_of(other);
        bool may_share = world.low.shares && is_low(run) && is_low(other);
        if (common & (may_share ? shared : UINT64_MAX))
            broken("a CPU has too many jobs: %u is given one that %u has on %s", run->job_id, other->job_id, node);
        shared |= common;
        of_low |= is_low(other) ? cpus_of(other) : 0;
    }
    if (world.low.cap && count_bits(of_low) > world.low.cap)
        broken("a cap is broken: job %u takes its partition over MaxCPUsPerNode on %s", run->job_id, node);
}

static uint32_t channel_of(const struct run *run)
{
    return run->launch->allocation->job->node_allocs[run->launch->node_index]->imex_channel;
}

struct sharers {
    const struct run *runs[2];
    size_t still_stored; /* as running on some node */
};

static void count_stored(void *context, const Job *job)
{
    struct sharers *sharers = context;
    bool is_running = false;
    for (size_t i = 0; i < job->n_node_allocs; i++)
        is_running |= !job->node_allocs[i]->ended;
    for (size_t i = 0; i < COUNT(sharers->runs); i++)
        if (is_running && job->id == sharers->runs[i]->job_id && job->attempt == sharers->runs[i]->attempt)
            sharers->still_stored++;
}

/* A run may outlive the controller's record of it, on a node that has been given up. */
static void check_channel(const struct run *run)
{
    uint32_t channel = channel_of(run);
    if (!run->launch->imex_channel_count)
        return;
    if (!channel || channel >= run->launch->imex_channel_count)
        broken("a channel is wrong: job %u has %u", run->job_id, channel);
    for (const struct machine_model *node = world.nodes; node < world.nodes + NODES; node++) {
        VEC_EACH (other, &node->runs) {
            if (!(*other)->has_processes || (*other)->job_id == run->job_id || channel_of(*other) != channel)
                continue;
            struct sharers sharers = {.runs = {run, *other}};
            database_visit_jobs(count_stored, &sharers);
            if (sharers.still_stored == COUNT(sharers.runs))
                broken("a channel has two holders: %u is given to job %u while %u has it", channel, run->job_id,
                       (*other)->job_id);
        }
    }
}

/* 0 for a job's first node. The others go by the machine, since their indexes change when the job shrinks. */
static uint32_t place_of(const struct run *run)
{
    return run->launch->node_index ? 1 + (uint32_t)(run->node - world.nodes) : 0;
}

static struct run *find_start(uint32_t job_id, uint32_t attempt, uint32_t place)
{
    const uint32_t key[] = {job_id, attempt, place};
    return map_get(&starts, key, sizeof(key));
}

void check_start(struct run *run)
{
    const Launch *launch = run->launch;
    const Job *job = launch->allocation->job;
    const uint32_t key[] = {run->job_id, run->attempt, place_of(run)};
    struct order *order = order_of(job);
    bind_id(order, run->job_id);
    if (find_start(run->job_id, run->attempt, place_of(run)))
        broken("an attempt starts twice: job %u.%u on %s", run->job_id, run->attempt, run->node->name);
    map_put(&starts, key, sizeof(key), run);
    if (run_has_script(run) && (!launch->payload || launch->payload->script.len != sizeof(job->token) ||
                                memcmp(launch->payload->script.data, &job->token, sizeof(job->token)) != 0))
        broken("a job is lost: %u starts without its script", run->job_id);
    if (launch->payload && !run_has_script(run))
        broken("a job is doubled: %u is given a script that is not for it", run->job_id);
    /* A job whose time has come stays in the queue if the clock is then set back. */
    if (*order->spec.cron && (wall_ms() + world.wall_lag) / SECOND < job->not_before)
        broken("a job starts too soon: %u is before its time", run->job_id);
    if (job->configuring)
        broken("a job starts too soon: %u must wait for its nodes to wake", job->id);
    if (*order->spec.dependency)
        database_visit_jobs(check_is_not_awaited, (Job *)job);
    check_gpus(run, job->node_allocs[launch->node_index]);
    check_neighbours(run);
    check_channel(run);
    world.tally.started++;
}

static bool has_started_on(const Job *job, uint32_t node_index)
{
    uint32_t machine = 0;
    while (!streq(world.nodes[machine].name, job->node_allocs[node_index]->node))
        machine++;
    return find_start(job->id, job->attempt, node_index ? 1 + machine : 0);
}

/* The attempt of the component that started together with the script's. Its number is the script's,
 * unless the job was once cancelled while this component was still leaving its nodes. */
static uint32_t attempt_beside(const struct run *script, uint32_t id)
{
    const Allocation *allocation = script->launch->allocation;
    for (size_t i = 0; i < allocation->n_components; i++) {
        const Job *component = allocation->components[i]->job;
        if (component->id == id && component->start_time == allocation->job->start_time)
            return component->attempt;
    }
    return script->attempt;
}

static void check_component_is_there(void *first, const Job *job)
{
    const struct run *run = first;
    uint32_t attempt = attempt_beside(run, job->id);
    if (job->het_id != run->job_id || job->attempt > attempt)
        return;
    if (job->attempt < attempt || job->state == JOB_STATE__PENDING)
        broken("a job starts in pieces: the script of %u.%u runs without %u", run->job_id, run->attempt, job->id);
    for (uint32_t i = 0; job->id != run->job_id && job_is_active(job) && i < job->n_node_allocs; i++)
        if (!job->node_allocs[i]->ended && !has_started_on(job, i))
            broken("a job starts in pieces: the script of %u runs before %u is ready", run->job_id, job->id);
}

void check_script(const struct run *run)
{
    const struct order *order = order_of(run->launch->allocation->job);
    if (order->components)
        database_visit_jobs(check_component_is_there, (struct run *)run);
    for (uint32_t attempt = 0; order->spec.requeue == CHOICE__NO && attempt < run->attempt; attempt++) {
        const struct run *earlier = find_start(run->job_id, attempt, 0);
        if (earlier && earlier->script_began)
            broken("a job is doubled: the script of %u runs again, in spite of --no-requeue", run->job_id);
    }
}

static void note_unended(void *ids, const Job *job)
{
    if (!job_has_ended(job) || job->completing)
        VEC_PUSH((struct numbers *)ids, job->id);
}

void list_unended(struct numbers *ids)
{
    database_visit_jobs(note_unended, ids);
}

static bool has_cause(const Job *job, const struct order *order)
{
    const struct run *run = find_start(job->het_id ? job->het_id : job->id, order->script_attempt, 0);
    switch (job->state) {
    case JOB_STATE__COMPLETED:
        return run && run->outcome == JOB_STATE__COMPLETED;
    case JOB_STATE__FAILED:
        return run && run->outcome == JOB_STATE__FAILED;
    case JOB_STATE__CANCELLED:
        return order->was_cancelled || world.has_cancelled_all[order->spec.uid % 2] ||
               text_after(order->spec.dependency, "afterok");
    case JOB_STATE__TIMEOUT:
        return order->spec.time_limit_min || (job_is_follower(job) && job->time_limit_min != UNLIMITED);
    default: /* One that a node of its own could not start must not even be lost to --no-requeue. */
        return order->spec.requeue == CHOICE__NO && !job->configuring && !strstr(job->failure, DISK_FULL) &&
               (!job->launch_failed || (run && !job->awaits_nodes));
    }
}

static void check_stored(void *found, const Job *job)
{
    struct order *order = order_of(job);
    bind_id(order, job->id);
    if (order->job_id && (job->id < order->job_id || job->id >= order->job_id + order->count) && !order->saw_jump)
        broken("a job is doubled: %u and %u come of one submission", order->job_id, job->id);
    if (!job_is_follower(job))
        order->script_attempt = job->attempt;
    if (!has_cause(job, order))
        broken("a job is lost: %u is %s for no cause", job->id,
               record_enum_name(&job_state__descriptor, (int)job->state));
    VEC_PUSH((struct numbers *)found, job->id);
}

static void check_node(const struct machine_model *node)
{
    VEC_EACH (run, &node->runs)
        if ((*run)->is_alive || (*run)->has_processes || !(*run)->removed_at)
            broken("a job never ends: something of %u.%u is left on %s", (*run)->job_id, (*run)->attempt, node->name);
    for (size_t gpu = 0; gpu < GPUS; gpu++)
        if (!clocks_are(node, gpu, NULL))
            broken("a clock is wrong: %s:%zu has not been restored", node->name, gpu);
}

void check_the_end(void)
{
    SCOPED(numbers, found);
    database_visit_jobs(check_stored, &found);
    for (uint32_t id = 1; id <= highest_id; id++)
        if (map_get(&orders_by_id, &id, sizeof(id)) && !numbers_has(&found, id))
            broken("a job is lost: %u is not in the store", id);
    for (size_t i = 0; i < NODES; i++)
        check_node(&world.nodes[i]);
    database_check();
    database_check_rest();
}
