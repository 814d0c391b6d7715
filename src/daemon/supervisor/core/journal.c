#include "daemon/supervisor/core/journal.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"

struct journal {
    const struct run *run;
    struct buf frames;    /* every report so far */
    Report *unsent_ready; /* on the heap; or NULL */
    int fd;
    bool is_whole; /* the file has every frame */
    bool is_forgotten;
    struct channel *agent; /* or NULL */
};

struct journal *journal_new(const struct run *run)
{
    struct journal *journal = xcalloc(1, sizeof(*journal));
    *journal = (struct journal){.run = run, .fd = -1};
    return journal;
}

void journal_free(struct journal *journal)
{
    fd_close(&journal->fd);
    buf_done(&journal->frames);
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

void journal_report(struct journal *journal, Report *report)
{
    assert(journal_is_begun(journal) && !journal->unsent_ready);
    append(journal, report);
    journal_tell_agent(journal, MESSAGE(REPORT, report, report));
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
    if (journal->agent)
        channel_send(journal->agent, message);
}
