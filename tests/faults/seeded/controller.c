/* What the controller runs on: a real store, whose commits are slow, fail, or are cut short by a crash. */
#include <unistd.h>

#include "lib/conf/conf.h"
#include "world.h"

struct visitor {
    struct end *line;
    struct peer *peer;
};

static struct {
    struct controller_io io;
    struct controller *controller; /* NULL while it is dead */
    VEC(struct visitor *) visitors;
    struct store *store;
    const struct read_trip *trip;
    int64_t slow_reads_until, failed_reads_until;
    const struct batch *batch;
    bool is_stored;
    int64_t full_until, names_fail_until;
    uid_t slow_id; /* of a user and a group */
    int64_t slow_until;
    struct alarm settle, commit, read;
} host;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
bool __real_fd_write_all(int fd, const void *data, size_t size);
bool __wrap_fd_write_all(int fd, const void *data, size_t size);

/* The store pads its log for quicker flushes, which here would take half of the time. */
bool __wrap_fd_write_all(int fd, const void *data, size_t size)
{
    return fd == STDERR_FILENO && __real_fd_write_all(fd, data, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void settle(UNUSED void *subject)
{
    int64_t due = controller_settle(host.controller);
    if (due != NEVER)
        alarm_set(&host.settle, MAX(1, MIN(due - wall_ms(), MINUTE)), settle, NULL);
    if (host.io.longest_stint && due <= wall_ms() && mishap(40)) /* in the middle of long work */
        controller_crash();
}

void controller_wake(void)
{
    if (host.controller)
        alarm_set(&host.settle, roll(2), settle, NULL);
}

static void drop(struct visitor *visitor)
{
    controller_drop(host.controller, visitor->peer);
    VEC_DROP(&host.visitors, visitor);
    free(visitor);
}

/* Returns the cluster. */
static struct cluster *take_down(void (*hang_up)(struct end *end))
{
    while (host.visitors.count) {
        hang_up(host.visitors.items[0]->line);
        drop(host.visitors.items[0]);
    }
    alarm_clear(&host.settle);
    alarm_clear(&host.commit);
    alarm_clear(&host.read);
    struct cluster *cluster = controller_free(host.controller);
    host.controller = NULL;
    return cluster;
}

static void start(struct cluster *cluster)
{
    struct error err = {.text = "its config is wrong"};
    host.controller = cluster ? controller_new(&host.io, host.store, cluster, &err) : NULL;
    if (!host.controller)
        broken("the controller cannot start: %s", err.text);
    controller_wake();
}

static void on_committed(UNUSED void *subject)
{
    static const struct error full = {.text = "the disk is full"};
    if (host.is_stored) {
        controller_committed(host.controller);
        controller_wake();
        return;
    }
    note("a commit fails");
    controller_commit_failed(host.controller, &full);
    start(take_down(end_close));
    controller_rest(host.controller, &full);
}

static void on_flush(UNUSED void *subject)
{
    struct error err;
    host.is_stored = world.now >= host.full_until;
    if (host.is_stored && !store_commit(host.store, host.batch, &err))
        broken("the store refuses a batch: %s", err.text);
    alarm_set(&host.commit, delay(2), on_committed, NULL);
    if (mishap(60))
        controller_crash();
}

static void io_commit(UNUSED void *context, const struct batch *batch)
{
    host.batch = batch;
    alarm_set(&host.commit, delay(4), on_flush, NULL);
}

static void on_read_done(UNUSED void *subject)
{
    controller_read_done(host.controller);
    controller_wake();
}

/* What it has found may be out of date by the time that the controller hears of it. */
static void on_read(UNUSED void *subject)
{
    bool fails = world.now < host.failed_reads_until;
    if (fails)
        database_hide_tables(true);
    read_trip_run(host.trip, host.store);
    if (fails)
        database_hide_tables(false);
    alarm_set(&host.read, MAX(delay(2), host.slow_reads_until - world.now), on_read_done, NULL);
}

static void io_read(UNUSED void *context, const struct read_trip *trip)
{
    host.trip = trip;
    alarm_set(&host.read, delay(4), on_read, NULL);
}

void controller_spoil_reads(void)
{
    bool fails = roll(2);
    note("reads of the store %s", fails ? "fail" : "are slow");
    *(fails ? &host.failed_reads_until : &host.slow_reads_until) = world.now + roll(8 * SECOND);
}

static void io_send(UNUSED void *context, void *visitor, struct buf *frames)
{
    struct end *line = ((struct visitor *)visitor)->line;
    if (frames->size && !line->is_closed)
        end_send_frames(line, frames);
    buf_done(frames);
}

static int64_t io_now_ms(UNUSED void *context)
{
    return wall_ms();
}

static int64_t io_steady_us(UNUSED void *context)
{
    return world.now * 1000;
}

const char *name_of(uint32_t id)
{
    return id == 0 ? "root" : id % 2 ? "odd" : "even";
}

static enum lookup find_group(UNUSED void *context, gid_t gid, struct buf *name)
{
    if (world.now < host.names_fail_until)
        return LOOKUP_FAILED;
    buf_puts(name, name_of(gid));
    return LOOKUP_FOUND;
}

static enum lookup find_user(void *context, uid_t uid, struct buf *name, gid_t *gid)
{
    *gid = uid;
    return find_group(context, uid, name);
}

static const struct name_service names = {.user = find_user, .group = find_group};

void controller_fail_names(void)
{
    note("the name service fails");
    host.names_fail_until = world.now + roll(8 * SECOND);
}

void controller_slow_name(void)
{
    host.slow_id = roll(3) ? FIRST_USER + roll(2) : 0;
    host.slow_until = world.now + roll(25 * SECOND);
    note("the name of %u is slow", host.slow_id);
}

/* It may go to a later controller than the one that asked, as it does after a failed commit. */
static void on_name(void *subject)
{
    SCOPED(name_answer, answer);
    struct name_question *question = subject;
    name_service_ask(&names, NULL, question, &answer);
    if (host.controller)
        controller_name_found(host.controller, question, &answer);
    controller_wake();
    free(question);
}

static void io_look_up(UNUSED void *context, const struct name_question *question)
{
    struct name_question *copy = xcalloc(1, sizeof(*copy) + strlen(question->text) + 1);
    *copy = *question;
    copy->text = memcpy(copy + 1, question->text, strlen(question->text));
    bool is_slow = (question->kind == NAME_OF_GROUP ? question->gid : question->uid) == host.slow_id;
    later(MAX(delay(2), is_slow ? host.slow_until - world.now : 0), on_name, copy);
}

static void io_publish_hooks(UNUSED void *context, UNUSED const ClientHooks *hooks)
{
}

static void io_run_site_program(UNUSED void *context, UNUSED enum site_program_kind kind, const SiteProgram *program)
{
    power_run_program(program);
}

void controller_boot(void)
{
    SCOPED(problems, problems);
    struct error err;
    host.store = store_open("./berth.db", &err);
    host.io = (struct controller_io){.read = io_read,
                                     .checks_rules = true,
                                     .longest_stint = roll(2) ? 0 : 1 + roll(3),
                                     .now_ms = io_now_ms,
                                     .send = io_send,
                                     .commit = io_commit,
                                     .names = &names,
                                     .look_up = io_look_up,
                                     .steady_us = io_steady_us,
                                     .cpu_us = io_steady_us,
                                     .publish_hooks = io_publish_hooks,
                                     .run_site_program = io_run_site_program,
                                     .origin = ""};
    if (!host.store || store_lead(host.store, &err) != LEAD_WON)
        broken("the store cannot be opened: %s", err.text);
    note("the controller starts");
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    power_let_nodes_reboot(cluster);
    start(cluster);
}

static void reboot(UNUSED void *subject)
{
    store_close(host.store);
    controller_boot();
}

void controller_crash(void)
{
    if (!host.controller)
        return;
    note("the controller is killed");
    cluster_free(take_down(end_kill));
    later(delay(200), reboot, NULL);
}

void controller_fill_disk(void)
{
    host.full_until = world.now + delay(100);
}

static void on_message(void *owner, Message *message)
{
    struct visitor *visitor = owner;
    SCOPED(buf, frame);
    if (message->body_case == MESSAGE__BODY_ENROL && controller_is_resting(host.controller)) {
        frame_put_away(&frame, "it cannot store its state");
        io_send(NULL, visitor, &frame);
    } else {
        controller_receive(host.controller, visitor->peer, message);
    }
    controller_wake();
}

static void on_lost(void *visitor)
{
    drop(visitor);
    controller_wake();
}

struct end *controller_dial(struct end near, uid_t uid)
{
    if (!host.controller)
        return NULL;
    struct visitor *visitor = xcalloc(1, sizeof(*visitor));
    struct end *line = line_open(near, (struct end){.owner = visitor, on_message, on_lost});
    *visitor = (struct visitor){line->other, controller_accept(host.controller, visitor, uid, uid)};
    VEC_PUSH(&host.visitors, visitor);
    return line;
}
