/* The supervisor's reports, as frames in a file that an agent can read when the supervisor is gone. */
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "proto/socket.h"
#include "supervisor/supervisor.h"

bool journal_open(struct supervisor *supervisor)
{
    const char *path = state_job_file(&supervisor->arena, supervisor->folder, supervisor->job->id,
                                      supervisor->job->attempt, "journal");
    supervisor->journal.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return supervisor->journal.complete = supervisor->journal.fd >= 0;
}

void journal_report(struct supervisor *supervisor, Report *report)
{
    struct journal *journal = &supervisor->journal;
    size_t start = journal->frames.size;
    report->time = clock_wall_ms() / 1000;
    frame_put(&journal->frames, MESSAGE(REPORT, report, report));
    journal->complete =
        journal->complete && fd_write_all(journal->fd, journal->frames.data + start, journal->frames.size - start);
    if (supervisor->agent)
        channel_send(&supervisor->agent->channel, MESSAGE(REPORT, report, report));
}

bool journal_flush(struct supervisor *supervisor)
{
    SCOPED_FD folder = open(supervisor->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* With its folder gone, nobody will ever ask. */
    return folder < 0 || (supervisor->journal.complete && fsync(supervisor->journal.fd) == 0 && fsync(folder) == 0);
}
