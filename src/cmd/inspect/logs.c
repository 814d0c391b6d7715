/* berth logs. */
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "lib/base/files.h"

enum { FOLLOW_MS = 250, CHUNK = 65536 };

static const struct option_row rows[] = {
    {"follow", 'f', NULL, OPTION_FLAG, 0, NULL, "wait for the job to start, and go on until it ends"},
};

static const struct command_syntax syntax = {
    .name = "berth logs",
    .operands = "[JOB]",
    .purpose = "Print a batch job's output and errors. By default it is your latest.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 2,
};

/* From the start again if the file has shrunk, as when the job is requeued. */
static bool copy_new(const char *path, int to, off_t *done, struct error *err)
{
    char bytes[CHUNK];
    SCOPED_FD fd = log_open(path);
    if (fd < 0)
        return FAIL(err, "cannot read %s: %s", path, errno == EINVAL ? "it is not a plain file" : strerror(errno));
    if (lseek(fd, 0, SEEK_END) < *done)
        *done = 0;
    for (ssize_t size; (size = pread(fd, bytes, sizeof(bytes), *done)) > 0; *done += size) {
        SCOPED(buf, text);
        if (isatty(to))
            buf_add_plain(&text, bytes, (size_t)size);
        else
            buf_add(&text, bytes, (size_t)size);
        if (to == STDOUT_FILENO)
            print(&text);
        else
            fd_write_all(to, text.data, text.size);
    }
    return true;
}

static bool log_answers(const JobInfo *info)
{
    Explanation *scratch = record_new(&explanation__descriptor);
    bool answers = job_lookup_add_log(scratch, info, 1);
    record_free(scratch);
    return answers;
}

static bool copy_logs(const JobInfo *info, off_t *done, struct error *err)
{
    SCOPED(arena, arena);
    const char *output = job_lookup_log_file(&arena, info, false);
    const char *errors = job_lookup_log_file(&arena, info, true);
    if (info->spec->kind != JOB_KIND__BATCH)
        return FAIL(err, "job %u has no log: its output went to its srun or salloc", info->job->id);
    if (job_is_follower(info->job))
        return FAIL(err, "job %u has no log of its own: `berth logs %u` shows that of its first component",
                    info->job->id, info->job->het_id);
    if (!output && job_has_ended(info->job))
        return FAIL(err, "job %u has no log: it never started", info->job->id);
    if (!output)
        return FAIL(err, "job %u has not started; -f waits for it", info->job->id);
    if (*info->job->left_behind && !log_answers(info))
        return FAIL(err, "cannot read %s: its file system does not answer", output);
    bool copied = copy_new(output, STDOUT_FILENO, &done[0], err);
    struct error unused;
    if (!streq(errors, output) && copy_new(errors, STDERR_FILENO, &done[1], &unused))
        copied = true;
    return copied;
}

/* The same job each time, though a newer one may be submitted meanwhile. */
static int show(const JobRef *ref, bool follow)
{
    JobRef pinned = JOB_REF__INIT;
    uint32_t task;
    off_t done[2] = {0};
    for (;; poll(NULL, 0, FOLLOW_MS)) {
        SCOPED(client, client);
        struct error err;
        const JobInfo *info = job_lookup_find(&client, pinned.id ? &pinned : ref, &err);
        if (!info && follow && pinned.id && client_await_return(&client, FOR_EVER))
            continue;
        if (!info)
            return say_error(NULL, &err);
        task = info->job->array_task;
        pinned.id = info->job->array_id ? info->job->array_id : info->job->id;
        pinned.tasks = &task;
        pinned.n_tasks = info->job->array_id != 0;
        bool copied = copy_logs(info, done, &err);
        if (!follow || !job_runs_script(info->job, info->spec) || (job_has_ended(info->job) && !info->job->completing))
            return copied ? 0 : say_error(NULL, &err);
    }
}

int logs_main(const char *const *words, size_t count)
{
    bool follow = false;
    struct error err;
    const JobRef *ref;
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &follow};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_limit_operands(&parser, 1))
        return say_complaint(&parser);
    if (!job_lookup_read_ref(&parser.arena, parser.operands.count ? parser.operands.items[0] : NULL, &ref, &err))
        return say_error(NULL, &err);
    return show(ref, follow);
}
