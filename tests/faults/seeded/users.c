/* People at their commands. A submission is repeated as sbatch repeats it. */
#include "world.h"

#define ANY_OF(...) ((char *[]){__VA_ARGS__})[roll(COUNT(((char *[]){__VA_ARGS__})))]

enum { RESTART_WAIT_MS = 10 * SECOND, RETRY_MS = 100 };

static struct arena texts;

static void send_order(void *subject);
static void put_crontab(uint32_t uid, uint32_t job_id);

static void on_lost(void *owner)
{
    struct order *order = owner;
    if (world.now < order->give_up_at)
        later(RETRY_MS, send_order, order);
}

static void on_answer(void *owner, Message *message)
{
    struct order *order = owner;
    end_close(order->line);
    if (message->body_case == MESSAGE__BODY_FAILURE && message->failure->away)
        on_lost(order);
    else if (message->body_case == MESSAGE__BODY_SUBMITTED)
        check_acknowledgement(order, message->submitted->job_id);
    else
        note("a submission is refused: %s", message->failure->text);
    if (order->job_id && *order->spec.cron && !world.is_calm)
        put_crontab(order->spec.uid, order->job_id);
}

static void send_order(void *subject)
{
    static const int64_t never_cut;
    struct order *order = subject;
    Payload payload = PAYLOAD__INIT;
    Submit submit = SUBMIT__INIT;
    payload.script = (ProtobufCBinaryData){sizeof(order->spec.token), (uint8_t *)&order->spec.token};
    submit.spec = &order->spec;
    submit.components = order->components;
    submit.n_components = order->components ? order->count - 1 : 0;
    submit.payload = &payload;
    submit.repeated = order->was_sent;
    order->line = controller_dial((struct end){.owner = order, on_answer, on_lost, &never_cut}, order->spec.uid);
    if (!order->line) {
        on_lost(order);
        return;
    }
    order->was_sent = true;
    if (*order->spec.cron) /* its table does both */
        order->was_cancelled = order->was_requeued = true;
    end_send(order->line, MESSAGE(SUBMIT, submit, &submit));
    if (mishap(10))
        line_break(order->line);
}

static struct order *order_new(void)
{
    struct order *order = xcalloc(1, sizeof(*order));
    *order = (struct order){JOB_SPEC__INIT, 1, .made_at = world.now, .give_up_at = world.now + RESTART_WAIT_MS};
    VEC_PUSH(&world.orders, order);
    order->spec.token = world.orders.count;
    order->spec.uid = FIRST_USER + roll(2);
    return order;
}

static struct order *any_acknowledged(void)
{
    struct order *order = world.orders.count ? world.orders.items[roll((uint32_t)world.orders.count)] : NULL;
    return order && order->job_id ? order : NULL;
}

static void depend(struct order *order, const struct order *earlier)
{
    const char *kind = ANY_OF("afterany", "afterok", "after", "singleton");
    order->spec.dependency = (char *)kind;
    for (size_t i = 0; !streq(kind, "singleton") && earlier && i < COUNT(order->awaited); i++) {
        order->spec.dependency = arena_printf(&texts, "%s:%u", order->spec.dependency, earlier->job_id);
        order->awaited[i] = streq(kind, "after") ? NULL : earlier;
        earlier = roll(4) ? any_acknowledged() : NULL;
    }
}

static void maybe_ask_for_part(JobSpec *spec)
{
    spec->gpus = "";
    spec->gpu_mem_mb = 0;
    if (!world.shares_gpus || !roll(3))
        return;
    spec->gres = spec->gpu_freq = "";
    spec->gpu_power_w = 0;
    if (spec->max_nodes == 1 && roll(2))
        spec->gpus = ANY_OF("0.25", "0.5", "0.75");
    else
        spec->gpu_mem_mb = 1000 + roll(CARD_MB - 1000);
}

/* Some such jobs must share a node among their components, and some can never run. */
static void add_components(struct order *order)
{
    order->count = 2 + roll(2);
    order->components = ARENA_NEW(&texts, JobSpec *, order->count - 1);
    for (uint32_t i = 0; i < order->count - 1; i++) {
        JobSpec *spec = order->components[i] = ARENA_NEW(&texts, JobSpec, 1);
        *spec = order->spec;
        spec->min_nodes = spec->max_nodes = roll(4) ? 1 : 2;
        spec->gres = ANY_OF("gpu:1", "gpu:2", "gpu:4");
        maybe_ask_for_part(spec);
        spec->partition = roll(4) ? spec->partition : ANY_OF("low", "high");
        spec->time_limit_min = roll(4) ? spec->time_limit_min : 1;
    }
}

static void submit_any(void)
{
    const struct order *earlier = roll(4) ? NULL : any_acknowledged();
    struct order *order = order_new();
    JobSpec *spec = &order->spec;
    spec->min_nodes = spec->max_nodes = roll(4) ? 1 : 1 + roll(NODES);
    if (spec->min_nodes == 2 && !roll(3)) {
        spec->node_counts = "1,3";
        spec->min_nodes = 1;
        spec->max_nodes = 3;
    }
    spec->gres = ANY_OF("", "gpu:1", "gpu:1", "gpu:2", "gpu:3", "gpu:4");
    spec->gpu_freq = *spec->gres ? ANY_OF("", "", "705", "1410") : "";
    spec->gpu_power_w = *spec->gres && !roll(4) ? 250 : 0;
    maybe_ask_for_part(spec);
    spec->partition = ANY_OF("low", "low", "high");
    spec->time_limit_min = roll(2) ? 1 : 0;
    spec->requeue = roll(5) ? CHOICE__YES : CHOICE__NO;
    spec->no_kill = roll(5) ? CHOICE__DEFAULT : CHOICE__YES;
    spec->hold = !roll(12);
    spec->licenses = roll(10) ? "" : "solver@slurmdb";
    spec->name = ANY_OF("a", "b");
    if (*world.low.keys) {
        spec->cpus_per_task = 1 + roll(3);
        spec->exclusive = spec->exclusive_to_owner = !roll(8);
    }
    order->count = roll(5) ? 1 : 2 + roll(4);
    if (order->count > 1)
        spec->array = arena_printf(&texts, "1-%u%s", order->count, ANY_OF("", "%1", "%2"));
    if (earlier)
        depend(order, earlier);
    spec->kill_on_invalid_dep = CHOICE__YES;
    if (order->count == 1 && !roll(5))
        add_components(order);
    send_order(order);
}

static void submit_recurring(void)
{
    struct order *order = order_new();
    order->spec.cron = ANY_OF("* * * * *", "*/2 * * * *");
    order->spec.gres = ANY_OF("", "gpu:2");
    order->spec.partition = ANY_OF("low", "high");
    order->spec.name = "recurring";
    order->spec.requeue = CHOICE__YES;
    send_order(order);
}

/* As a loop does. Such jobs share a spec. */
static void submit_same(const struct order *last)
{
    struct order *order = order_new();
    uint64_t token = order->spec.token;
    order->spec = last->spec;
    order->spec.token = token;
    order->count = last->count;
    order->components = last->components;
    memcpy(order->awaited, last->awaited, sizeof(order->awaited));
    send_order(order);
}

const struct order *users_submit_widest(void)
{
    struct order *order = order_new();
    order->spec.min_nodes = NODES;
    order->spec.gres = arena_printf(&texts, "gpu:%d", GPUS);
    send_order(order);
    return order;
}

static void hang_up(void *line, UNUSED Message *message)
{
    end_close(*(struct end **)line);
}

static void ignore(UNUSED void *owner)
{
}

/* With one entry, or none if the id is 0. */
static void put_crontab(uint32_t uid, uint32_t job_id)
{
    struct end **line = ARENA_NEW(&texts, struct end *, 1);
    Crontab crontab = CRONTAB__INIT;
    Crontab__Entry entry = CRONTAB__ENTRY__INIT;
    entry.job_id = job_id;
    crontab.uid = uid;
    crontab.text = job_id ? "entry" : "";
    crontab.entries = (Crontab__Entry *[]){&entry};
    crontab.n_entries = job_id != 0;
    *line = controller_dial((struct end){.owner = line, hang_up, ignore}, uid);
    end_send(*line, MESSAGE(PUT_CRONTAB, put_crontab, &crontab));
}

void users_send_as_root(const Message *request)
{
    struct end **line = ARENA_NEW(&texts, struct end *, 1);
    *line = controller_dial((struct end){.owner = line, hang_up, ignore}, 0);
    end_send(*line, request);
}

static void change(ChangeJobs__Action verb, uint32_t job_id)
{
    JobRef job = JOB_REF__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    ChangeJobs request = CHANGE_JOBS__INIT;
    job.id = job_id;
    filter.jobs = (JobRef *[]){&job};
    filter.n_jobs = 1;
    request.action = verb;
    request.filter = &filter;
    users_send_as_root(MESSAGE(CHANGE_JOBS, change_jobs, &request));
}

/* A request to cancel all of one user's jobs, and the orders that must have ended when it is answered. */
struct clearing {
    struct end *line;
    struct order **orders;
    size_t count;
};

static void on_cleared(void *owner, Message *message)
{
    struct clearing *clearing = owner;
    end_close(clearing->line);
    if (message->body_case == MESSAGE__BODY_DONE)
        check_cancelled(clearing->orders, clearing->count);
}

static void cancel_all(uint32_t uid)
{
    struct clearing *clearing = ARENA_NEW(&texts, struct clearing, 1);
    JobFilter filter = JOB_FILTER__INIT;
    ChangeJobs request = CHANGE_JOBS__INIT;
    note("the jobs of user %u are told to CANCEL", uid);
    clearing->orders = ARENA_NEW(&texts, struct order *, world.orders.count);
    VEC_EACH (order, &world.orders)
        if ((*order)->spec.uid == uid && (*order)->job_id)
            clearing->orders[clearing->count++] = *order;
    world.has_cancelled_all[uid % 2] = true;
    filter.uids = &uid;
    filter.n_uids = 1;
    request.filter = &filter;
    clearing->line = controller_dial((struct end){.owner = clearing, on_cleared, ignore}, uid);
    end_send(clearing->line, MESSAGE(CHANGE_JOBS, change_jobs, &request));
    if (clearing->line && mishap(4))
        line_break(clearing->line);
}

/* It only has to leave the controller unharmed, whatever work is under way. */
static void list_jobs(void)
{
    users_send_as_root(MESSAGE(LIST_JOBS, list_jobs, &(ListJobs)LIST_JOBS__INIT));
}

void users_act(void)
{
    static const ChangeJobs__Action verbs[] = {
        CHANGE_JOBS__ACTION__CANCEL,  CHANGE_JOBS__ACTION__HOLD,    CHANGE_JOBS__ACTION__RELEASE,
        CHANGE_JOBS__ACTION__REQUEUE, CHANGE_JOBS__ACTION__SUSPEND, CHANGE_JOBS__ACTION__RESUME,
    };
    struct order *order = roll(3) ? NULL : any_acknowledged();
    if (!roll(4))
        list_jobs();
    if (!order) {
        if (!roll(60))
            cancel_all(FIRST_USER + roll(2));
        else if (!roll(30))
            submit_recurring();
        else if (world.orders.count && !roll(4))
            submit_same(world.orders.items[world.orders.count - 1]);
        else
            submit_any();
        return;
    }
    ChangeJobs__Action verb = verbs[roll(COUNT(verbs))];
    note("job %u is told to %s", order->job_id, record_enum_name(&change_jobs__action__descriptor, (int)verb));
    order->was_cancelled |= verb == CHANGE_JOBS__ACTION__CANCEL;
    order->was_suspended |= verb == CHANGE_JOBS__ACTION__SUSPEND;
    order->was_requeued |= verb == CHANGE_JOBS__ACTION__REQUEUE;
    change(verb, order->job_id + (order->components && !roll(3) ? roll(order->count) : 0));
}

/* The cut-off is older than any submission that is still being repeated. */
void users_purge(void)
{
    int64_t before = (wall_ms() - RESTART_WAIT_MS) / SECOND - 5 - roll(20);
    note("jobs that ended before %d seconds ago are purged", (int)(wall_ms() / SECOND - before));
    world.purged_before = MAX(world.purged_before, before);
    users_send_as_root(MESSAGE(PURGE, purge, before));
}

void users_let_go(uint32_t job_id)
{
    put_crontab(FIRST_USER, 0);
    put_crontab(FIRST_USER + 1, 0);
    change(CHANGE_JOBS__ACTION__RELEASE, job_id);
    change(CHANGE_JOBS__ACTION__RESUME, job_id);
}
