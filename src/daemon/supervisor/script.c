/* The batch script. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/launch/environment.h"
#include "lib/statedir/paths.h"

/* The script's process says whose fault it is that it could not start. */
#define OF_THE_NODE "node: "
#define OF_THE_JOB "job: "

static struct pattern_values values_of(const struct supervisor *supervisor)
{
    return (struct pattern_values){supervisor->job, supervisor->spec, STEP_BATCH, supervisor->node, 0, 0};
}

static bool open_streams(const struct supervisor *supervisor, struct error *err)
{
    const JobSpec *spec = supervisor->spec;
    struct pattern_values values = values_of(supervisor);
    bool append = choice_or(spec->append, supervisor->site->append);
    int flags = O_WRONLY | O_CREAT | O_APPEND | (append ? 0 : O_TRUNC);
    int out = user_open(spec->work_dir, pattern_of_batch_output(supervisor->job, spec), &values, flags, err);
    if (out < 0 || dup2(out, STDOUT_FILENO) < 0 || dup2(out, STDERR_FILENO) < 0)
        return false;
    int errors = *spec->error ? user_open(spec->work_dir, spec->error, &values, flags, err) : out;
    if (errors < 0 || dup2(errors, STDERR_FILENO) < 0)
        return false;
    int in = *spec->input ? user_open(spec->work_dir, spec->input, &values, O_RDONLY, err) : STDIN_FILENO;
    return in >= 0 && dup2(in, STDIN_FILENO) >= 0;
}

/* For a process that has become the user. Returns only if it fails. */
static void exec_script(const struct supervisor *supervisor, const char *path, struct error *err)
{
    const Payload *payload = supervisor->launch->payload;
    SCOPED(env, env);
    SCOPED(words, arguments);
    struct visibility view = fence_view(supervisor, UINT64_MAX);
    error_set(err, "cannot set up the script's input and output");
    if (!open_streams(supervisor, err))
        return;
    fence_bind(supervisor, NULL);
    fd_write_all(STDERR_FILENO, supervisor->notice.data, supervisor->notice.size);
    if (!user_enter(supervisor->spec->work_dir, err))
        dprintf(STDERR_FILENO, "berth: error: %s\n", err->text);
    user_environment(supervisor, payload->inheritance, &env);
    environment_of_batch(&env, supervisor->job, &view);
    if (!task_prologs_run(supervisor, "", &env, err))
        return;
    user_provide_tmpdir(&env);

    VEC_PUSH(&arguments, path);
    for (size_t i = 0; i < payload->n_arguments; i++)
        VEC_PUSH(&arguments, payload->arguments[i]);
    if (supervisor->spec->container) {
        struct contained what = {supervisor->spec->container, UINT64_MAX, UINT64_MAX, path, .pmi_fd = -1};
        container_exec(supervisor, &what, &arguments, &env, err);
        return;
    }
    VEC_PUSH(&arguments, NULL);
    execve(path, (char **)arguments.items, env_array(&env));
    const char *script = arena_copy(&env.arena, payload->script.data, payload->script.len);
    error_set(err, "cannot run the script %s, which starts %.*s: %s", path, (int)MIN(strcspn(script, "\n"), 200),
              script, strerror(errno));
}

static _Noreturn void run_child(const struct supervisor *supervisor, const char *path, int trouble)
{
    struct error err;
    setpgid(0, 0);
    if (!cgroup_join(&supervisor->script.group, &err) ||
        !user_become(supervisor, supervisor->launch->payload->inheritance, &err)) {
        dprintf(trouble, OF_THE_NODE "%s", err.text);
        _exit(1);
    }
    exec_script(supervisor, path, &err);
    dprintf(trouble, OF_THE_JOB "%s", err.text);
    dprintf(STDERR_FILENO, "berth: error: job %u: %s\n", supervisor->job->id, err.text);
    _exit(1);
}

bool script_dir_allows_programs(const struct supervisor *supervisor)
{
    struct statvfs facts;
    return statvfs(supervisor->dir, &facts) != 0 || !(facts.f_flag & ST_NOEXEC);
}

/* The directory is the supervisor's own, so nobody else can have put a file or a link there. */
static bool write_script(const struct supervisor *supervisor, const char *path)
{
    const ProtobufCBinaryData *script = &supervisor->launch->payload->script;
    unlink(path);
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    return fd >= 0 && fd_write_all(fd, script->data, script->len) &&
           (geteuid() == supervisor->user.uid || fchown(fd, supervisor->user.uid, (gid_t)-1) == 0);
}

bool script_start(struct supervisor *supervisor, struct error *err)
{
    const char *path =
        state_job_file(&supervisor->arena, supervisor->dir, supervisor->job->id, supervisor->job->attempt, "script");
    int trouble[2];
    if (!script_dir_allows_programs(supervisor))
        return FAIL(err, "cannot run scripts in %s, which is mounted noexec", supervisor->dir);
    if (!write_script(supervisor, path))
        return FAIL(err, "cannot write %s: %s", path, strerror(errno));
    if (!fence_script(supervisor, err))
        return false;
    pid_t pid = pipe2(trouble, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1;
    if (pid < 0)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    if (pid == 0)
        run_child(supervisor, path, trouble[1]);
    close(trouble[1]);
    buf_done(&supervisor->notice);
    supervisor->script_trouble = trouble[0];
    supervisor->script_pid = pid;
    return true;
}

static pid_t start_epilog(const struct supervisor *supervisor)
{
    pid_t pid = *supervisor->site->task_epilog ? fork() : -1;
    if (pid != 0)
        return MAX(pid, 0);
    struct env env = {0};
    struct error err;
    struct visibility view = fence_view(supervisor, UINT64_MAX);
    const Inheritance *inheritance = supervisor->launch->payload->inheritance;
    if (!cgroup_join(&supervisor->script.group, &err) || !user_become(supervisor, inheritance, &err))
        _exit(1);
    user_enter(supervisor->spec->work_dir, &err);
    user_environment(supervisor, inheritance, &env);
    environment_of_batch(&env, supervisor->job, &view);
    task_epilogs_run(supervisor, "", &env);
}

void script_ended(struct supervisor *supervisor, uint32_t status, const struct rusage *usage)
{
    SCOPED(buf, trouble);
    fd_read_all(supervisor->script_trouble, sizeof(struct error), &trouble);
    fd_close(&supervisor->script_trouble);
    supervisor->script_pid = 0;
    const char *node_fault = text_after(buf_text(&trouble), OF_THE_NODE);
    const char *own_fault = text_after(buf_text(&trouble), OF_THE_JOB);
    if (node_fault) {
        job_blame_node(supervisor, node_fault);
        return;
    }
    if (own_fault)
        supervisor->failure = arena_strdup(&supervisor->arena, own_fault);
    supervisor->status = status;
    meter_count_task(&supervisor->script, usage);
    supervisor->script_epilog_pid = start_epilog(supervisor);
    if (!supervisor->script_epilog_pid)
        script_finish(supervisor);
}

void script_finish(struct supervisor *supervisor)
{
    supervisor->script_epilog_pid = 0;
    if (!memory_has_run_out(&supervisor->script)) {
        job_stop(supervisor, supervisor->status ? JOB_STATE__FAILED : JOB_STATE__COMPLETED);
        return;
    }
    SCOPED(buf, note);
    job_stop(supervisor, JOB_STATE__OUT_OF_MEMORY);
    memory_format_oom(&note, supervisor, NULL);
    script_note(supervisor, &note);
}

/* From a process of its own, which is the user and may hang without harm. */
void script_note(struct supervisor *supervisor, const struct buf *note)
{
    if (fork() != 0)
        return;
    const JobSpec *spec = supervisor->spec;
    struct pattern_values values = values_of(supervisor);
    struct error err;
    if (user_become(supervisor, NULL, &err))
        fd_write_all(user_open(spec->work_dir, text_or(spec->error, pattern_of_batch_output(supervisor->job, spec)),
                               &values, O_WRONLY | O_APPEND | O_NONBLOCK, &err),
                     note->data, note->size);
    _exit(0);
}
