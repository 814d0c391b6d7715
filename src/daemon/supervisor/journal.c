/* The supervisor's reports, as frames in a file that an agent can read when the supervisor is gone. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/statedir/paths.h"

static void write_down(struct supervisor *supervisor, Report *report)
{
    struct journal *journal = &supervisor->journal;
    size_t start = journal->frames.size;
    report->time = job_clock_ms(supervisor) / 1000;
    frame_put(&journal->frames, MESSAGE(REPORT, report, report));
    journal->complete =
        journal->complete && fd_write_all(journal->fd, journal->frames.data + start, journal->frames.size - start);
}

bool journal_begin(struct supervisor *supervisor, Report *ready, struct error *err)
{
    const char *path =
        state_job_file(&supervisor->arena, supervisor->dir, supervisor->job->id, supervisor->job->attempt, "journal");
    supervisor->journal.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    int cause = errno;
    supervisor->journal.complete = supervisor->journal.fd >= 0;
    write_down(supervisor, ready);
    if (supervisor->journal.fd >= 0)
        cause = errno;
    return supervisor->journal.complete || FAIL(err, "cannot write in %s: %s", supervisor->dir, strerror(cause));
}

void journal_send(struct supervisor *supervisor, Report *report)
{
    if (supervisor->agent)
        channel_send(&supervisor->agent->channel, MESSAGE(REPORT, report, report));
}

void journal_report(struct supervisor *supervisor, Report *report)
{
    write_down(supervisor, report);
    journal_send(supervisor, report);
}

bool journal_flush(struct supervisor *supervisor)
{
    SCOPED_FD dir = open(supervisor->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* With its directory gone, nobody will ever ask. */
    return dir < 0 || (supervisor->journal.complete && fsync(supervisor->journal.fd) == 0 && fsync(dir) == 0);
}
