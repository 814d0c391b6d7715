#include "cmd/admin/store_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/privsep/privilege.h"
#include "lib/store/store.h"

#define FILE_NAME "copy"

/* In memory that the child shares. */
struct outcome {
    struct error err;
    size_t jobs;
};

/* libpq would look the user and the home directory up by id, and the name service does not know a reserved one. */
static _Noreturn void run_child(const struct store_copy *copy, const char *file, struct outcome *outcome)
{
    const struct passwd *root = getpwuid(0);
    setenv("PGUSER", root ? root->pw_name : "root", false);
    setenv("HOME", root ? root->pw_dir : "/", false);
    bool ok = privilege_shed(RESERVED_CONTROLLER, true, &outcome->err) &&
              copy->work(copy->context, file, &outcome->jobs, &outcome->err);
    _exit(ok ? 0 : 1);
}

static void take_error(const struct error *theirs, struct error *err)
{
    error_set(err, "%.*s", (int)sizeof(theirs->text) - 1, theirs->text);
    error_hint(err, "%.*s", (int)sizeof(theirs->hint) - 1, theirs->hint);
}

/* The signals that are put off until the child's directory has been removed, and SIGCHLD. */
struct held_signals {
    sigset_t held, mask_before;
};

/* One that is ignored, as under nohup, is left so. */
static void hold_signals(struct held_signals *signals)
{
    static const int stops[] = {SIGHUP, SIGINT, SIGTERM};
    sigemptyset(&signals->held);
    sigaddset(&signals->held, SIGCHLD);
    for (size_t i = 0; i < COUNT(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals->held, stops[i]);
    }
    sigprocmask(SIG_BLOCK, &signals->held, &signals->mask_before);
}

/* A signal to stop kills the child, and is left pending for this process. */
static bool await_child(pid_t pid, const struct held_signals *signals, int *status)
{
    pid_t ended;
    while ((ended = waitpid(pid, status, WNOHANG)) == 0) {
        int number = sigwaitinfo(&signals->held, NULL);
        if (number > 0 && number != SIGCHLD) {
            kill(pid, SIGKILL);
            raise(number);
            return waitpid(pid, status, 0) == pid;
        }
    }
    return ended == pid;
}

static bool run_in_child(const struct store_copy *copy, const char *file, const struct held_signals *signals,
                         size_t *jobs, struct error *err)
{
    size_t size = sizeof(struct outcome);
    struct outcome *outcome = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    error_set(&outcome->err, "the process that spoke to the StateStore has failed");
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
        run_child(copy, file, outcome);
    }
    int status = -1;
    if (pid < 0 || !await_child(pid, signals, &status))
        error_set(err, "cannot start a process: %s", strerror(errno));
    else if (status != 0)
        take_error(&outcome->err, err);
    else
        *jobs = outcome->jobs;
    munmap(outcome, size);
    return status == 0;
}

static bool copy_across(int file, size_t size, const char *to)
{
    void *content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (content == MAP_FAILED)
        return false;
    bool ok = file_replace_durably(to, content, size, 0600);
    munmap(content, size);
    return ok;
}

/* The work may have left no file. False with errno set. */
static bool take_file(int dir, const char *to)
{
    SCOPED(arena, arena);
    SCOPED_FD file = openat(dir, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0)
        return errno == ENOENT;
    if (!S_ISREG(facts.st_mode) || facts.st_nlink != 1) {
        errno = EINVAL;
        return false;
    }
    if (fchown(file, 0, 0) != 0 || fchmod(file, 0600) != 0)
        return false;
    if (renameat(dir, FILE_NAME, AT_FDCWD, to) != 0)
        return errno == EXDEV && copy_across(file, (size_t)facts.st_size, to);
    SCOPED_FD parent = open(path_parent(&arena, to), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent >= 0 && fsync(parent) == 0;
}

/* Fills in the end of the path, as mkdtemp(3) does. Returns the directory, or -1 with errno set. */
static int make_dir_for(uid_t id, char *path)
{
    if (!mkdtemp(path))
        return -1;
    int dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir >= 0 && fchown(dir, id, id) == 0)
        return dir;
    int trouble = errno;
    fd_close(&dir);
    rmdir(path);
    errno = trouble;
    return -1;
}

static void remove_dir(int dir, const char *path)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    dir_list(&arena, path, &names);
    VEC_EACH (name, &names)
        unlinkat(dir, *name, 0);
    rmdir(path);
}

static bool run_in_own_dir(const struct store_copy *copy, const struct held_signals *signals, size_t *jobs,
                           struct error *err)
{
    SCOPED(arena, arena);
    uid_t id;
    if (!reserved_id_find(RESERVED_CONTROLLER, &id, err))
        return false;
    char *path = arena_printf(&arena, "%s.XXXXXX", copy->file);
    SCOPED_FD dir = make_dir_for(id, path);
    if (dir < 0 && (errno == EPERM || errno == EINVAL)) { /* as on NFS, where root may give nothing away */
        path = arena_strdup(&arena, "/var/tmp/berth.XXXXXX");
        dir = make_dir_for(id, path);
    }
    if (dir < 0)
        return FAIL(err, "cannot write %s: %s", copy->file, strerror(errno));

    bool ok = run_in_child(copy, path_join(&arena, path, FILE_NAME), signals, jobs, err);
    bool is_taken = fchown(dir, 0, 0) == 0 && fchmod(dir, 0700) == 0 && take_file(dir, copy->file);
    if (ok && !is_taken)
        ok = FAIL(err, "cannot write %s: %s", copy->file, strerror(errno));
    remove_dir(dir, path);
    return ok;
}

bool store_copy_run(const struct store_copy *copy, size_t *jobs, struct error *err)
{
    if (!privilege_is_root() || !store_is_shared(copy->place) || !store_uses_tcp(copy->place))
        return copy->work(copy->context, copy->file, jobs, err);
    struct held_signals signals;
    hold_signals(&signals);
    bool ok = run_in_own_dir(copy, &signals, jobs, err);
    sigprocmask(SIG_SETMASK, &signals.mask_before, NULL);
    return ok;
}
