#include "daemon/supervisor/core/journal.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"

enum { LONGEST_HOLD_MS = 3 };

struct journal {
    const struct run *run;
    struct buf frames;    /* every report so far */
    Report *unsent_ready; /* on the heap; or NULL */
    struct buf held;      /* the frames that the agent has yet to be sent */
    int64_t held_until_ms;
    int fd;
    bool is_whole; /* the file has every frame */
    bool is_forgotten;
    struct channel *agent; /* or NULL */
};

struct journal *journal_new(const struct run *run)
{
    struct journal *journal = xcalloc(1, sizeof(*journal));
    *journal = (struct journal){.run = run, .fd = -1, .held_until_ms = NEVER};
    return journal;
}

void journal_free(struct journal *journal)
{
    fd_close(&journal->fd);
    buf_done(&journal->frames);
    buf_done(&journal->held);
    free(journal);
}

/* After one write has failed, the file may end in part of a frame, so nothing more is added to it. */
static void append(struct journal *journal, Report *report)
{
    size_t start = journal->frames.size;
    report->time = run_clock_ms(journal->run) / 1000;
    frame_put(&journal->frames, MESSAGE(REPORT, report, report));
    if (journal->is_whole)
        journal->is_whole = fd_write_all(journal->fd, journal->frames.data + start, journal->frames.size - start);
}

bool journal_begin(struct journal *journal, Report *ready, struct error *err)
{
    SCOPED(arena, arena);
    assert(!journal_is_begun(journal) && ready->kind == REPORT__KIND__READY);
    const char *path = run_file(&arena, journal->run, "journal");
    journal->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int open_errno = errno;
    journal->is_whole = journal->fd >= 0;
    append(journal, ready);
    int cause = journal->fd < 0 ? open_errno : errno;
    journal->unsent_ready = record_clone(ready);
    if (!journal->is_whole)
        return FAIL(err, "cannot write in %s: %s", journal->run->node->dir, strerror(cause));
    return true;
}

void journal_send_ready(struct journal *journal, bool is_preparing)
{
    assert(journal->unsent_ready);
    journal->unsent_ready->preparing = is_preparing;
    journal_tell_agent(journal, MESSAGE(REPORT, report, journal->unsent_ready));
    record_free(journal->unsent_ready);
    journal->unsent_ready = NULL;
}

bool journal_is_begun(const struct journal *journal)
{
    return journal->frames.size > 0;
}

static void drop_held(struct journal *journal)
{
    buf_done(&journal->held);
    journal->held_until_ms = NEVER;
}

static void send_held(struct journal *journal)
{
    if (journal->agent && journal->held.size) {
        buf_add(&journal->agent->out, journal->held.data, journal->held.size);
        channel_flush(journal->agent);
    }
    drop_held(journal);
}

void journal_report_with_next(struct journal *journal, Report *report)
{
    assert(journal_is_begun(journal) && !journal->unsent_ready);
    size_t start = journal->frames.size;
    append(journal, report);
    buf_add(&journal->held, journal->frames.data + start, journal->frames.size - start);
    journal->held_until_ms = MIN(journal->held_until_ms, clock_steady_ms() + LONGEST_HOLD_MS);
}

void journal_report(struct journal *journal, Report *report)
{
    journal_report_with_next(journal, report);
    send_held(journal);
}

void journal_watch(const struct journal *journal, struct poller *poller)
{
    poller_wake_at(poller, journal->held_until_ms);
}

void journal_advance(struct journal *journal)
{
    if (clock_steady_ms() >= journal->held_until_ms)
        send_held(journal);
}

void journal_forget(struct journal *journal)
{
    journal->is_forgotten = true;
}

bool journal_is_forgotten(const struct journal *journal)
{
    return journal->is_forgotten;
}

bool journal_flush(struct journal *journal)
{
    SCOPED_FD dir = open(journal->run->node->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return errno == ENOENT || errno == ENOTDIR ||
               errno == ESTALE; /* with the node's directory gone, nobody will ever ask */
    return journal->is_whole && fsync(journal->fd) == 0 && fsync(dir) == 0;
}

void journal_set_agent(struct journal *journal, struct channel *agent)
{
    journal->agent = agent;
    drop_held(journal);
    if (!journal->unsent_ready) /* else that is all there is, and it is sent in its time */
        buf_add(&agent->out, buf_text(&journal->frames), journal->frames.size);
}

void journal_drop_channel(struct journal *journal, const struct channel *channel)
{
    if (journal->agent == channel)
        journal->agent = NULL;
}

bool journal_has_agent(const struct journal *journal)
{
    return journal->agent != NULL;
}

bool journal_is_agent(const struct journal *journal, const struct channel *channel)
{
    return journal->agent == channel;
}

void journal_tell_agent(struct journal *journal, const Message *message)
{
    send_held(journal);
    if (journal->agent)
        channel_send(journal->agent, message);
}
