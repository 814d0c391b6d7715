#include "cmd/common/job_lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/explain/explain.h"
#include "lib/launch/pattern.h"

enum { TAIL_BYTES = 16384, TAIL_LINES = 10, LONGEST_LINE = 500, LOG_WAIT_MS = 3000 };

bool job_lookup_read_ref(struct arena *arena, const char *text, const JobRef **ref, struct error *err)
{
    *ref = NULL;
    if (!text)
        return true;
    JobRef *parsed = ARENA_NEW(arena, JobRef, 1);
    *ref = parsed;
    if (!job_ref_parse(arena, text, parsed) || !parsed->id)
        return FAIL(err, "\"%s\" is not a job id", text);
    return true;
}

/* The latest job. If that is part of an array, its first task that did not complete, or else its first task. Of a
 * heterogeneous job, the first component that is listed. */
static const JobInfo *choose(const struct job_listing *listing)
{
    const Job *last = listing->jobs.items[listing->jobs.count - 1]->job;
    const JobInfo *first = NULL;
    VEC_EACH (info, &listing->jobs) {
        const Job *job = (*info)->job;
        if (job != last && (!job_first_id(job) || job_first_id(job) != job_first_id(last)))
            continue;
        if (job->state != JOB_STATE__COMPLETED || job->het_id)
            return *info;
        if (!first)
            first = *info;
    }
    return first;
}

const JobInfo *job_lookup_find(struct client *client, const JobRef *ref, struct error *err)
{
    SCOPED(job_listing, listing);
    JobFilter filter = JOB_FILTER__INIT;
    ListHistory request = LIST_HISTORY__INIT;
    uint32_t uid = geteuid();
    if (ref) {
        filter.jobs = (JobRef **)&ref;
        filter.n_jobs = 1;
    } else {
        filter.uids = &uid;
        filter.n_uids = 1;
    }
    request.filter = &filter;
    request.steps = true;
    request.latest = !ref;
    if (!client_list(client, MESSAGE(LIST_HISTORY, list_history, &request), &listing, err))
        return NULL;
    request.latest = false; /* that one may be damaged, or not for this machine to see */
    if (!ref && !listing.jobs.count &&
        !client_list(client, MESSAGE(LIST_HISTORY, list_history, &request), &listing, err))
        return NULL;
    if (listing.jobs.count)
        return choose(&listing);
    if (ref)
        error_set(err, "there is no job %u%s", ref->id,
                  ref->n_tasks          ? " with that task"
                  : ref->component_case ? " with that component"
                                        : "");
    else
        error_set(err, "you have no job on this cluster");
    return NULL;
}

static Explanation *explain_past(const JobInfo *info, bool brief)
{
    SCOPED(arena, arena);
    const struct passwd *user = info->job->canceller_case ? getpwuid(info->job->cancelled_by) : NULL;
    Explanation *explanation = explanation_new(info->job, info->spec);
    explain_ended(info, user ? user->pw_name : arena_printf(&arena, "user %u", info->job->cancelled_by), explanation);
    if (!brief)
        job_lookup_add_log(explanation, info, TAIL_LINES);
    return explanation;
}

/* A job that is being requeued has ended, and waits again a moment later. */
Explanation *job_lookup_explain(struct client *client, const JobRef *ref, bool brief, struct error *err)
{
    Explain request = EXPLAIN__INIT;
    JobRef latest = JOB_REF__INIT;
    request.job = (JobRef *)ref;
    request.brief = brief;
    for (int turn = 0; turn < 2; turn++) {
        const Message *answer =
            client_call(client, MESSAGE(EXPLAIN, explain, &request), MESSAGE__BODY_EXPLANATION, err);
        if (!answer)
            return NULL;
        if (*answer->explanation->state)
            return record_clone(answer->explanation);

        /* The controller no longer has the job, so it is in the history. */
        latest.id = answer->explanation->job_id;
        const JobRef *wanted = ref;
        if (!ref && latest.id)
            wanted = &latest;
        const JobInfo *info = job_lookup_find(client, wanted, err);
        if (!info)
            return NULL;
        if (info->job->state != JOB_STATE__PENDING && !job_is_active(info->job))
            return explain_past(info, brief);
    }
    error_set(err, "the job is changing state; ask again");
    return NULL;
}

const char *job_lookup_log_file(struct arena *arena, const JobInfo *info, bool errors)
{
    SCOPED(buf, name);
    const Job *job = info->job;
    const char *output = pattern_of_batch_output(job, info->spec);
    if (!job_runs_script(job, info->spec) || !job->n_node_allocs)
        return NULL;
    pattern_expand(&name, errors ? text_or(info->spec->error, output) : output,
                   &(struct pattern_values){.job = job,
                                            .spec = info->spec,
                                            .step = STEP_BATCH,
                                            .node = job->node_allocs[0]->node,
                                            .node_index = 0,
                                            .rank = 0});
    return path_join(arena, info->spec->work_dir, buf_text(&name));
}

int log_open(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return -1;
    if (!S_ISREG(facts.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* Of a line that a progress bar has written over, only the last state counts. */
static void read_tail(int fd, size_t count, Explanation *explanation)
{
    SCOPED(arena, arena);
    SCOPED(buf, text);
    SCOPED(words, lines);
    char bytes[TAIL_BYTES];
    off_t start = lseek(fd, 0, SEEK_END) - TAIL_BYTES;
    ssize_t size = pread(fd, bytes, sizeof(bytes), MAX(start, 0));
    buf_add_plain(&text, bytes, (size_t)MAX(size, 0));
    text_split(&arena, buf_text(&text), "\n", &lines);
    for (size_t i = lines.count - MIN(lines.count, count); i < lines.count; i++) {
        SCOPED(words, states);
        text_split(&arena, lines.items[i], "\r", &states);
        char *line = xstrdup(states.count ? states.items[states.count - 1] : "");
        line[strnlen(line, LONGEST_LINE)] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        RECORD_APPEND(explanation, log, line);
    }
}

static void read_log(Explanation *explanation, const JobInfo *info, size_t lines)
{
    SCOPED(arena, arena);
    for (int errors = 1; errors >= 0 && !explanation->n_log; errors--) {
        const char *path = job_lookup_log_file(&arena, info, errors);
        SCOPED_FD fd = path ? log_open(path) : -1;
        if (fd < 0 && path && !errors && errno != EINVAL)
            explain_detail(explanation, "its log, %s, cannot be read: %s", path, strerror(errno));
        if (fd < 0)
            continue;
        record_set_text(&explanation->log_file, path);
        read_tail(fd, lines, explanation);
    }
}

/* It holds none of the command's files, since it may never end. */
static _Noreturn void send_log(int fd, Explanation *explanation, const JobInfo *info, size_t lines)
{
    SCOPED(buf, frame);
    dup2(fd, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    read_log(explanation, info, lines);
    frame_put(&frame, MESSAGE(EXPLANATION, explanation, explanation));
    _exit(!fd_write_all(STDIN_FILENO, frame.data, frame.size));
}

/* Returns a copy on the heap that has the log; or NULL, and then `reader` is the process that is still trying. */
static Explanation *read_log_in_time(Explanation *explanation, const JobInfo *info, size_t lines, pid_t *reader)
{
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    pid_t pid = fork();
    if (pid == 0)
        send_log(ends[1], explanation, info, lines);
    close(ends[1]);
    channel_open(&channel, ends[0]);
    if (pid < 0)
        return NULL;
    const Message *answer = channel_receive(&channel, &arena, LOG_WAIT_MS);
    if (!answer) {
        kill(pid, SIGKILL);
        *reader = pid;
        return NULL;
    }
    waitpid(pid, NULL, 0);
    return record_clone(answer->explanation);
}

/* A job that cannot be killed often has its log on the file system that has hung. */
bool job_lookup_add_log(Explanation *explanation, const JobInfo *info, size_t lines)
{
    static pid_t late_reader; /* so that `berth top` leaves at most one */
    SCOPED(arena, arena);
    const char *path = job_lookup_log_file(&arena, info, false);
    if (!path)
        return true;
    if (late_reader && waitpid(late_reader, NULL, WNOHANG) != 0)
        late_reader = 0;
    Explanation *with_log = NULL;
    if (!late_reader)
        with_log = read_log_in_time(explanation, info, lines, &late_reader);
    if (!with_log) {
        explain_detail(explanation, "its log, %s, could not be read in time", path);
        return false;
    }
    Explanation without_log = *explanation;
    *explanation = *with_log;
    *with_log = without_log;
    record_free(with_log);
    return true;
}

const JobInfo *job_lookup_find_own_running(struct client *client, const JobRef *ref, struct error *err)
{
    SCOPED(job_listing, listing);
    ListJobs request = LIST_JOBS__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    JobRef whole = *ref;
    const JobInfo *found = NULL;
    whole.part_case = JOB_REF__PART__NOT_SET;
    filter.jobs = (JobRef *[]){&whole};
    filter.n_jobs = 1;
    request.filter = &filter;
    request.steps = true;
    if (!client_list(client, MESSAGE(LIST_JOBS, list_jobs, &request), &listing, err))
        return NULL;
    VEC_EACH (info, &listing.jobs)
        if (!found || (!ref->n_tasks && (*info)->job->id == ref->id))
            found = *info;
    if (!found)
        error_set_code(err, ERR_INVALID_JOB_ID);
    else if (found->spec->uid != geteuid())
        (void)REFUSE(err, ERR_ACCESS_DENIED, "job %u belongs to %s", found->job->id, found->spec->user);
    else if (!job_is_active(found->job))
        error_set_code(err, job_has_ended(found->job) ? ERR_ALREADY_DONE : ERR_JOB_PENDING);
    else
        return found;
    return NULL;
}

const Step *job_lookup_running_step(const JobInfo *info, uint32_t id)
{
    for (size_t i = 0; i < info->n_steps; i++)
        if (info->steps[i]->id == id && !info->steps[i]->end_time)
            return info->steps[i];
    return NULL;
}
