/* What an agent runs on: a machine that is cut off, loses power, and has its daemons killed. */
#include "world.h"

static struct run *find_files(const struct machine_model *node, const Attempt *attempt)
{
    for (size_t i = node->runs.count; i--;) {
        struct run *run = node->runs.items[i];
        if (!run->removed_at && run->job_id == attempt->job_id && run->attempt == attempt->number)
            return run;
    }
    return NULL;
}

static void on_supervisor_message(void *job, Message *message)
{
    agent_job_receive(job, message);
}

static void on_supervisor_lost(void *job)
{
    agent_job_lose_supervisor(job);
}

static void *io_find_supervisor(void *node, struct agent_job *job)
{
    struct run *run = find_files(node, agent_job_attempt(job));
    return run && run->is_alive ? run_dial(run, (struct end){.owner = job, on_supervisor_message, on_supervisor_lost})
                                : NULL;
}

static void *io_start_supervisor(void *node, struct agent_job *job, const Message *launch)
{
    if (mishap(40))
        return NULL;
    run_new(node, agent_job_attempt(job)->job_id, agent_job_attempt(job)->number);
    struct end *line = io_find_supervisor(node, job);
    end_send(line, launch);
    return line;
}

static void io_tell_supervisor(UNUSED void *node, void *supervisor, const Message *message)
{
    end_send(supervisor, message);
}

static void io_hang_up(void *node, void *supervisor)
{
    (((struct machine_model *)node)->agent ? end_close : end_kill)(supervisor);
}

static void io_read_journal(void *node, const Attempt *attempt, struct reports *reports)
{
    const struct run *run = find_files(node, attempt);
    for (size_t i = 0; run && !run->found_disk_full && i < run->journal.count; i++)
        VEC_PUSH(reports, record_clone(run->journal.items[i]));
}

static void io_remove_files(void *node, const Attempt *attempt)
{
    for (struct run *run; (run = find_files(node, attempt));)
        run->removed_at = world.now;
}

static void on_retry(void *subject)
{
    agent_retry(((struct machine_model *)subject)->agent);
}

/* A process may be slow to die. */
static bool io_clear_session(void *context, const Report *ready)
{
    struct machine_model *node = context;
    if (mishap(3)) {
        alarm_set(&node->retry, delay(50), on_retry, node);
        return false;
    }
    VEC_EACH (run, &node->runs)
        if ((*run)->pid == (pid_t)ready->session)
            run_kill_processes(*run);
    return true;
}

static int64_t io_steady_ms(UNUSED void *node)
{
    return world.now;
}

static bool io_describe_survivors(UNUSED void *node, UNUSED const Report *ready, UNUSED struct buf *cause)
{
    return false;
}

static void on_tidied(void *subject)
{
    struct machine_model *node = subject;
    VEC_EACH (each, &node->runs) {
        struct run *run = *each;
        if (!run->is_being_tidied)
            continue;
        Attempt attempt = attempt_of(run->job_id, run->attempt);
        run->has_folder = run->is_being_tidied = false;
        agent_end_tidying(node->agent, &attempt);
    }
}

static void io_start_tidying(void *context, const Attempt *attempt, UNUSED const Aftercare *aftercare)
{
    struct machine_model *node = context;
    struct run *run = find_files(node, attempt);
    if (run->has_processes)
        broken("the folder of job %u is removed while it runs", run->job_id);
    run->is_being_tidied = true;
    alarm_set(&node->tidy, delay(50), on_tidied, node);
}

static void io_tell_controller(void *node, const Message *message)
{
    bool tells_end = message->body_case == MESSAGE__BODY_REPORT && message->report->kind == REPORT__KIND__JOB_ENDED;
    const struct run *run = tells_end ? find_files(node, message->report->attempt) : NULL;
    if (run && run->has_folder)
        broken("job %u ends and leaves its folder", run->job_id);
    end_send(((struct machine_model *)node)->controller, message);
}

static void reconnect(void *subject);

static void on_controller_lost(void *owner)
{
    struct machine_model *node = owner;
    node->controller = NULL;
    alarm_set(&node->reconnect, 50 + roll(roll(2) ? 50 : 2000), reconnect, node);
}

static void on_controller_message(void *owner, Message *message)
{
    struct machine_model *node = owner;
    if (message->body_case == MESSAGE__BODY_FAILURE && !message->failure->away)
        broken("the agent of %s stops, because the controller says: %s", node->name, message->failure->text);
    if (message->body_case == MESSAGE__BODY_FAILURE) {
        end_close(node->controller);
        on_controller_lost(node);
    } else if (message->body_case == MESSAGE__BODY_SETUP) {
        clocks_take_setup(node, message->setup);
    } else if (message->body_case == MESSAGE__BODY_SITE_PROGRAM) {
        power_obey(node, message->site_program);
    } else if (message->body_case == MESSAGE__BODY_TRIAL) {
        if (world.now >= node->full_until)
            end_send(node->controller, EMPTY_MESSAGE(TRIAL_PASSED, trial_passed));
    } else {
        agent_obey(node->agent, message);
    }
}

static void reconnect(void *subject)
{
    struct machine_model *node = subject;
    struct end near = {.owner = node, on_controller_message, on_controller_lost, &node->cut_until};
    node->controller = world.now < node->cut_until ? NULL : controller_dial(near, 0);
    if (!node->controller) {
        on_controller_lost(node);
        return;
    }
    note("%s enrols", node->name);
    agent_enrol(node->agent, world.now * 1000 + 1);
}

static void start_agent(void *subject)
{
    struct machine_model *node = subject;
    node->io = (struct agent_io){
        .context = node,
        .node = node->name,
        .boot_id = node->boot_id,
        .origin = node->dir,
        .agent_id = node->boot_id, /* which is what an emulated node is judged by */
        .tell_controller = io_tell_controller,
        .start_supervisor = io_start_supervisor,
        .find_supervisor = io_find_supervisor,
        .tell_supervisor = io_tell_supervisor,
        .hang_up = io_hang_up,
        .read_journal = io_read_journal,
        .remove_files = io_remove_files,
        .clear_session = io_clear_session,
        .steady_ms = io_steady_ms,
        .describe_survivors = io_describe_survivors,
        .start_tidying = io_start_tidying,
    };
    node->agent = agent_new(&node->io);
    VEC_EACH (run, &node->runs)
        if (!(*run)->removed_at)
            agent_adopt(node->agent, (*run)->job_id, (*run)->attempt);
    reconnect(node);
}

void node_boot(void *subject)
{
    static struct arena names;
    struct machine_model *node = subject;
    note("%s boots", node->name);
    node->boot_id = arena_printf(&names, "boot %u", ++node->boots);
    node->is_on = true;
    start_agent(node);
}

void node_kill_agent(struct machine_model *node)
{
    struct agent *agent = node->agent;
    if (!agent)
        return;
    note("the agent of %s is killed", node->name);
    node->agent = NULL;
    agent_free(agent);
    end_kill(node->controller);
    node->controller = NULL;
    alarm_clear(&node->reconnect);
    alarm_clear(&node->retry);
    alarm_clear(&node->tidy);
    VEC_EACH (run, &node->runs)
        (*run)->is_being_tidied = false;
    alarm_set(&node->revive, delay(300), start_agent, node);
}

/* What had not been flushed may or may not have reached the disk, the removal of files included. */
static void lose_unflushed(struct run *run)
{
    enum { WRITE_BACK_MS = 5 * SECOND };
    run->journal.count = run->flushed += roll((uint32_t)(run->journal.count - run->flushed) + 1);
    if (run->removed_at && world.now - run->removed_at < WRITE_BACK_MS && roll(2))
        run->removed_at = 0;
}

void node_crash(struct machine_model *node)
{
    if (!node->is_on)
        return;
    note("%s loses power", node->name);
    node->is_on = false;
    node_kill_agent(node);
    clocks_power_off(node);
    VEC_EACH (run, &node->runs) {
        run_kill_supervisor(*run);
        run_kill_processes(*run);
        lose_unflushed(*run);
    }
    /* No packet outlasts a boot. */
    alarm_set(&node->revive, MAX(0, node->cut_until - world.now) + 4 * SECOND + delay(300), node_boot, node);
}

void node_cut_off(struct machine_model *node)
{
    if (!node->is_on || world.now < node->cut_until)
        return;
    node->cut_until = world.now + roll(roll(2) ? 5 * SECOND : MINUTE);
    note("%s is cut off", node->name);
    if (roll(4))
        line_break(node->controller);
}

void node_fill_disk(struct machine_model *node)
{
    note("the disk of %s is full", node->name);
    node->full_until = world.now + roll(roll(2) ? 2 * SECOND : MINUTE);
}
