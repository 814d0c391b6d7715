/* A model of berth-supervisor and its job: the same reports, in the same order, flushed at the same points. */
#include <sys/wait.h>

#include "lib/wire/features.h"
#include "world.h"

enum { FORGET_WAIT_MS = 200, PROBE_RETRY_MS = 100 };

static bool gets_folder(const struct run *run)
{
    return run->job_id % 2;
}

static void report(struct run *run, Report__Kind kind)
{
    Report report = REPORT__INIT;
    report.kind = kind;
    report.state = run->outcome;
    report.status = run->outcome == JOB_STATE__FAILED ? W_EXITCODE(1, 0) : 0;
    report.time = wall_ms() / SECOND;
    report.session = (uint32_t)run->pid;
    report.boot_id = run->node->boot_id;
    Aftercare aftercare = AFTERCARE__INIT;
    aftercare.base_paths = (char *[]){"/local"};
    aftercare.n_base_paths = 1;
    if (kind == REPORT__KIND__READY) {
        report.aftercare = gets_folder(run) ? &aftercare : NULL;
        report.features = (char **)features_own().names;
        report.n_features = features_own().count;
    }
    report.preparing = run->found_disk_full;
    if (run->found_disk_full && kind == REPORT__KIND__JOB_ENDED)
        report.node_fault = report.failure = DISK_FULL;
    VEC_PUSH(&run->journal, record_clone(&report));
    end_send(run->agent, MESSAGE(REPORT, report, &report));
}

static void leave(struct run *run, void (*hang_up)(struct end *end))
{
    run->is_alive = false;
    alarm_clear(&run->finish);
    alarm_clear(&run->limit);
    VEC_EACH (line, &run->lines)
        hang_up(*line);
    clocks_lose_supervisor(run);
}

static void flush_and_leave(void *subject)
{
    struct run *run = subject;
    run->flushed = run->journal.count;
    leave(run, end_close);
}

void run_kill_supervisor(struct run *run)
{
    if (run->is_alive)
        leave(run, end_kill);
}

void run_kill_processes(struct run *run)
{
    run->has_processes = false;
}

static void finish(void *subject)
{
    struct run *run = subject;
    if (!run->outcome)
        run->outcome = roll(6) ? JOB_STATE__COMPLETED : JOB_STATE__FAILED;
    run_kill_processes(run);
    if (!clocks_claim(run, CLAIM__ACTION__END) && run->node->agent) {
        alarm_set(&run->finish, PROBE_RETRY_MS, finish, run);
        return;
    }
    note("job %u.%u ends on %s as %s", run->job_id, run->attempt, run->node->name,
         record_enum_name(&job_state__descriptor, (int)run->outcome));
    run->has_ended = true;
    run->has_folder = false;
    report(run, REPORT__KIND__JOB_ENDED);
    alarm_clear(&run->limit);
    if (!run->found_disk_full) /* else it cannot flush, and stays until it is told to forget */
        alarm_set(&run->finish, run->node->agent ? FORGET_WAIT_MS : 0, flush_and_leave, run);
}

static void stop(struct run *run, JobState outcome)
{
    if (run->outcome)
        return;
    run->outcome = outcome;
    alarm_set(&run->finish, delay(30), finish, run);
}

static void time_out(void *subject)
{
    struct run *run = subject;
    if (run->outcome)
        return;
    stop(run, JOB_STATE__TIMEOUT);
    report(run, REPORT__KIND__STOPPING);
}

bool run_has_script(const struct run *run)
{
    return run->launch->node_index == 0 && !job_is_follower(run->launch->allocation->job);
}

static void control(struct run *run, const Control *wanted)
{
    alarm_clear(&run->limit);
    if (run_has_script(run) && !run->script_began && !wanted->awaits_nodes && !wanted->stop && !run->outcome) {
        check_script(run);
        run->script_began = true;
        alarm_set(&run->finish, roll(roll(3) ? 2 * SECOND : roll(5) ? 20 * SECOND : 2 * MINUTE), finish, run);
    }
    if (wanted->stop)
        stop(run, wanted->stop);
    else if (wanted->end_ms && !wanted->suspended)
        alarm_set(&run->limit, wanted->end_ms - wall_ms(), time_out, run);
}

static void begin(struct run *run, const Launch *launch)
{
    note("job %u.%u starts on %s", run->job_id, run->attempt, run->node->name);
    run->launch = record_clone(launch);
    clocks_claim(run, CLAIM__ACTION__BEGIN);
    if (mishap(50)) {
        run_kill_supervisor(run);
        return;
    }
    run->found_disk_full = world.now < run->node->full_until;
    report(run, REPORT__KIND__READY);
    if (run->found_disk_full) {
        world.tally.turned_back++;
        stop(run, JOB_STATE__NODE_FAIL);
        return;
    }
    run->has_processes = true;
    run->has_folder = gets_folder(run);
    check_start(run);
    control(run, launch->control);
}

/* Each has been read to its end before the next is heard. */
static struct end *first_open_line(const struct run *run)
{
    VEC_EACH (line, &run->lines)
        if (!(*line)->is_closed)
            return *line;
    return NULL;
}

static void on_message(void *owner, Message *message)
{
    struct run *run = owner;
    const Order *order = message->body_case == MESSAGE__BODY_ORDER ? message->order : NULL;
    if (!run->launch && order && order->kind_case == ORDER__KIND_LAUNCH) {
        begin(run, order->launch);
    } else if (!run->launch || (order && order->kind_case == ORDER__KIND_FORGET && run->has_ended)) {
        leave(run, end_close);
    } else if (!order) {
        run->agent = first_open_line(run);
        VEC_EACH (entry, &run->journal)
            end_send(run->agent, MESSAGE(REPORT, report, *entry));
    } else if (order->kind_case == ORDER__KIND_CONTROL) {
        control(run, order->control);
    }
}

static void on_lost(void *owner)
{
    struct run *run = owner;
    if (!run->launch)
        leave(run, end_close);
}

struct run *run_new(struct machine_model *node, uint32_t job_id, uint32_t attempt)
{
    static pid_t last_pid;
    struct run *run = xcalloc(1, sizeof(*run));
    *run = (struct run){node, job_id, attempt, ++last_pid, .is_alive = true};
    VEC_PUSH(&node->runs, run);
    return run;
}

/* A dead agent's last words are in the socket before the next agent can connect. */
struct end *run_dial(struct run *run, struct end near)
{
    struct end far = {.owner = run, on_message, on_lost};
    far.last_arrival = run->lines.count ? run->lines.items[run->lines.count - 1]->last_arrival : 0;
    struct end *line = line_open(near, far);
    run->agent = run->lines.count ? run->agent : line->other;
    VEC_PUSH(&run->lines, line->other);
    return line;
}
