#include "lib/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"

enum { LARGEST_OUTPUT = 4 << 20, LOOK_AGAIN_MS = 1000, PAUSE_MS = 5 };

/* In a process group of its own, so that all of it can be stopped. Returns an errno. */
static int spawn(const struct program *program, const char *path, int out, pid_t *pid)
{
    SCOPED(words, words);
    VEC_PUSH(&words, path);
    for (size_t i = 0; i <= program->argument_count; i++)
        VEC_PUSH(&words, i < program->argument_count ? program->arguments[i] : NULL);
    *pid = spawn_program(&(struct spawn){
        .arguments = words.items,
        .environment = program->environment,
        .fd = &(struct spawn_fd){out, STDOUT_FILENO},
        .group = SPAWN_OWN_GROUP,
        .searches_path = true,
        .has_no_input = true,
        .resets_signals = true,
    });
    return *pid < 0 ? errno : 0;
}

static bool await_end(pid_t pid, int64_t deadline_ms, int *status)
{
    while (waitpid(pid, status, WNOHANG) == 0) {
        int64_t left_ms = deadline_ms - clock_steady_ms();
        if (left_ms <= 0)
            return false;
        if (!process_await_end(pid, (int)MIN(left_ms, LOOK_AGAIN_MS)))
            poll(NULL, 0, PAUSE_MS);
    }
    return true;
}

static bool run_one(const struct program *program, const char *path, int64_t deadline_ms, struct error *err)
{
    SCOPED_FD output = program->output ? memfd_create("output", MFD_CLOEXEC) : -1;
    pid_t pid;
    int status = W_EXITCODE(1, 0), trouble = spawn(program, path, program->output ? output : program->output_fd, &pid);
    if (trouble)
        return FAIL(err, "%s (%s) cannot be run: %s", program->title, path, strerror(trouble));
    if (!await_end(pid, deadline_ms, &status)) {
        kill(-pid, SIGKILL);
        await_end(pid, clock_steady_ms() + LOOK_AGAIN_MS, &status);
        return FAIL(err, "%s (%s) had not finished after %u s, and was stopped", program->title, path,
                    program->timeout_s);
    }
    if (program->output && (lseek(output, 0, SEEK_SET) != 0 || !fd_read_all(output, LARGEST_OUTPUT, program->output)))
        return FAIL(err, "what %s (%s) printed cannot be read: %s", program->title, path, strerror(errno));
    if (WIFSIGNALED(status))
        return FAIL(err, "%s (%s) was killed by signal %d", program->title, path, WTERMSIG(status));
    return !status || FAIL(err, "%s (%s) exited with code %d", program->title, path, WEXITSTATUS(status));
}

static bool run_all(const struct program *program, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, patterns);
    int64_t deadline_ms = clock_steady_ms() + (int64_t)program->timeout_s * 1000;
    bool ok = true;
    signal(SIGCHLD, SIG_DFL);
    text_split(&arena, program->paths, "\n", &patterns);
    VEC_EACH (pattern, &patterns) {
        glob_t found = {0};
        if (!strpbrk(*pattern, "*?[") || access(*pattern, F_OK) == 0)
            ok = ok && run_one(program, *pattern, deadline_ms, err);
        else if (glob(*pattern, 0, NULL, &found) == 0)
            for (size_t i = found.gl_pathc; i--;)
                ok = ok && run_one(program, found.gl_pathv[i], deadline_ms, err);
        globfree(&found);
    }
    return ok;
}

bool program_run(const struct program *program, struct error *err)
{
    SCOPED(numbers, held);
    bool ok = true;
    for (size_t i = 0; ok && i < program->lock_count; i++) {
        int fd = file_lock(program->locks[i]);
        if (fd >= 0)
            VEC_PUSH(&held, (uint32_t)fd);
        else
            ok = FAIL(err, "%s cannot be run: cannot lock %s: %s", program->title, program->locks[i], strerror(errno));
    }
    ok = ok && run_all(program, err);
    VEC_EACH (fd, &held)
        close((int)*fd);
    return ok;
}
