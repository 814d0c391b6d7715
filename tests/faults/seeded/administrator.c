/* An administrator, who changes the rules under the jobs and asks about them. No change keeps a job waiting for good.
 */
#include <inttypes.h>

#include "world.h"

#define ANY_OF(...) ((char *[]){__VA_ARGS__})[roll(COUNT(((char *[]){__VA_ARGS__})))]

static Setting *setting(struct arena *arena, const char *key, const char *value)
{
    Setting *made = ARENA_NEW(arena, Setting, 1);
    setting__init(made);
    made->key = (char *)key;
    made->value = (char *)value;
    note("  %s=%s", key, value);
    return made;
}

static void change_partition(struct arena *arena)
{
    static const char *const choices[][3] = {{"LLN", "YES", "NO"},
                                             {"MaxTime", "600", "UNLIMITED"},
                                             {"PriorityJobFactor", "1", "5"},
                                             {"DefMemPerCPU", "1", "2"}};
    const char *const *choice = choices[roll(COUNT(choices))];
    Amendment change = AMENDMENT__INIT;
    change.name = ANY_OF("low", "high");
    note("partition %s is changed", change.name);
    change.settings = (Setting *[]){setting(arena, choice[0], choice[1 + roll(2)])};
    change.n_settings = 1;
    users_send_as_root(MESSAGE(CHANGE_PARTITION, change_partition, &change));
}

static void change_node(struct arena *arena)
{
    Amendment change = AMENDMENT__INIT;
    change.name = (char *)world.nodes[roll(NODES)].name;
    note("node %s is changed", change.name);
    change.settings = (Setting *[]){setting(arena, ANY_OF("Weight", "Features"), ANY_OF("1", "2"))};
    change.n_settings = 1;
    users_send_as_root(MESSAGE(CHANGE_NODES, change_nodes, &change));
}

static void change_qos(struct arena *arena)
{
    AccountChange change = ACCOUNT_CHANGE__INIT;
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    note("the QOS is changed");
    change.verb = ACCOUNT_CHANGE__VERB__MODIFY;
    change.entity = ACCOUNT_CHANGE__ENTITY__QOS;
    change.where = (Setting *[]){setting(arena, "Name", "normal")};
    change.set = (Setting *[]){setting(arena, ANY_OF("UsageFactor", "Priority"), ANY_OF("1", "3"))};
    change.n_where = change.n_set = request.n_changes = 1;
    request.changes = (AccountChange *[]){&change};
    users_send_as_root(MESSAGE(CHANGE_ACCOUNTS, change_accounts, &request));
}

/* At least one licence is always left, so that every job which was taken can run in the end. */
static void change_resource(struct arena *arena)
{
    AccountChange change = ACCOUNT_CHANGE__INIT;
    ChangeAccounts request = CHANGE_ACCOUNTS__INIT;
    change.verb = roll(2) ? ACCOUNT_CHANGE__VERB__ADD : ACCOUNT_CHANGE__VERB__MODIFY;
    note("a resource is told to %s", record_enum_name(&account_change__verb__descriptor, (int)change.verb));
    change.entity = ACCOUNT_CHANGE__ENTITY__RESOURCE;
    change.where = (Setting *[]){setting(arena, "Name", "solver")};
    change.set = (Setting *[]){setting(arena, "Count", ANY_OF("2", "2", "3")), setting(arena, "Allowed", "100"),
                               setting(arena, "LastConsumed", ANY_OF("0", "1"))};
    change.n_set = 3;
    change.n_where = request.n_changes = 1;
    request.changes = (AccountChange *[]){&change};
    users_send_as_root(MESSAGE(CHANGE_ACCOUNTS, change_accounts, &request));
}

static void change_reservation(struct arena *arena)
{
    ChangeReservation request = CHANGE_RESERVATION__INIT;
    request.verb = (ChangeReservation__Verb)roll(3);
    note("a reservation is told to %s", record_enum_name(&change_reservation__verb__descriptor, (int)request.verb));
    bool is_by_count = roll(2);
    request.settings = (Setting *[]){
        setting(arena, "ReservationName", "work"),
        setting(arena, "StartTime", arena_printf(arena, "%" PRId64, wall_ms() / SECOND + 20 * (int64_t)roll(2))),
        setting(arena, "Duration", "2"),
        setting(arena, "Users", arena_printf(arena, "%d", FIRST_USER)),
        setting(arena, "Flags", ANY_OF("IGNORE_JOBS", "IGNORE_JOBS,MAGNETIC", "MAGNETIC,PURGE_COMP=0:30", "REPLACE")),
        is_by_count ? setting(arena, "NodeCnt", "1") : setting(arena, "Nodes", world.nodes[roll(NODES)].name),
    };
    request.n_settings = request.verb == CHANGE_RESERVATION__VERB__DELETE ? 1 : 6;
    users_send_as_root(MESSAGE(CHANGE_RESERVATION, change_reservation, &request));
}

/* Nobody submits to it, but the scheduler is made afresh under the jobs. */
static void make_or_delete_partition(struct arena *arena)
{
    Amendment change = AMENDMENT__INIT;
    change.name = "extra";
    change.verb = roll(2) ? AMENDMENT__VERB__CREATE : AMENDMENT__VERB__DELETE;
    note("a partition is told to %s", record_enum_name(&amendment__verb__descriptor, (int)change.verb));
    change.settings = (Setting *[]){setting(arena, "Nodes", world.nodes[roll(NODES)].name)};
    change.n_settings = 1;
    users_send_as_root(MESSAGE(CHANGE_PARTITION, change_partition, &change));
}

/* A job that has processes and several nodes, as it was launched; or NULL. */
static const Job *find_wide_job(void)
{
    for (const struct machine_model *node = world.nodes; node < world.nodes + NODES; node++)
        VEC_EACH (run, &node->runs)
            if ((*run)->has_processes && (*run)->launch->allocation->job->n_node_allocs > 1)
                return (*run)->launch->allocation->job;
    return NULL;
}

static void send_for_job(ChangeJobs *request, uint32_t job_id)
{
    JobRef job = JOB_REF__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    job.id = job_id;
    filter.jobs = (JobRef *[]){&job};
    filter.n_jobs = 1;
    filter.states = &(JobState){JOB_STATE__RUNNING};
    filter.n_states = request->action == CHANGE_JOBS__ACTION__UPDATE;
    request->filter = &filter;
    users_send_as_root(MESSAGE(CHANGE_JOBS, change_jobs, request));
    request->filter = NULL;
}

/* The job keeps its first node, and perhaps its third. */
static void shrink_job(struct arena *arena)
{
    const Job *job = find_wide_job();
    if (!job)
        return;
    JobSpec values = JOB_SPEC__INIT;
    ChangeJobs request = CHANGE_JOBS__INIT;
    size_t other = job->n_node_allocs > 2 && roll(2) ? 2 : 0;
    values.nodelist = arena_printf(arena, "%s,%s", job->node_allocs[0]->node, job->node_allocs[other]->node);
    note("job %u is told to keep %s", job->id, values.nodelist);
    request.action = CHANGE_JOBS__ACTION__UPDATE;
    request.values = &values;
    request.fields = (char *[]){"nodelist"};
    request.n_fields = 1;
    send_for_job(&request, job->id);
}

static void put_on_top(UNUSED struct arena *arena)
{
    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = CHANGE_JOBS__ACTION__TOP;
    if (world.orders.count)
        send_for_job(&request, world.orders.items[world.orders.count - 1]->job_id);
}

/* It only has to leave the controller unharmed. */
static void ask_why(UNUSED struct arena *arena)
{
    JobRef job = JOB_REF__INIT;
    Explain request = EXPLAIN__INIT;
    job.id = world.orders.count ? world.orders.items[roll((uint32_t)world.orders.count)]->job_id : 0;
    request.job = &job;
    users_send_as_root(MESSAGE(EXPLAIN, explain, &request));
}

void administrator_act(void)
{
    static void (*const acts[])(struct arena * arena) = {change_partition,         change_node,        change_qos,
                                                         change_resource,          change_reservation, ask_why,
                                                         make_or_delete_partition, shrink_job,         put_on_top};
    SCOPED(arena, arena);
    acts[roll(COUNT(acts))](&arena);
}
