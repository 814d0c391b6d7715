#include "daemon/supervisor/spawn/container/call.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/container/podman_mounts.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/model/record.h"

enum { LARGEST_OUTPUT = 16 << 20, FIRST_KEPT_FD = 3, ABOVE_KEPT_FDS = 32 };

void call_done(struct call *call)
{
    env_done(&call->env);
    mounts_done(&call->mounts);
    words_done(&call->nvidia_gpus);
    words_done(&call->amd_files);
    arena_done(&call->arena);
}

bool call_store(struct call *call, struct error *err)
{
    RECORD_BORROW(call->state, runtime_variables, &call->env.entries);
    return state_write(call->file, call->state, err);
}

const char *call_unique_name(struct call *call)
{
    return arena_printf(&call->arena, "berth-%016" PRIx64, hash64(call->file, strlen(call->file)));
}

static void note_draft(struct call *call, const char *path)
{
    ContainerState *state = call->state;
    char **drafts = ARENA_NEW(&call->arena, char *, state->n_drafts + 1);
    for (size_t i = 0; i < state->n_drafts; i++)
        drafts[i] = state->drafts[i];
    drafts[state->n_drafts++] = (char *)path;
    state->drafts = drafts;
}

const char *call_draft(struct call *call, const char *dir, struct error *err)
{
    const char *path = arena_printf(&call->arena, "%s/.%s.%zu", dir, call_unique_name(call), call->state->n_drafts);
    note_draft(call, path);
    return call_store(call, err) ? path : NULL;
}

const char *call_user_dir(struct call *call, const char *variable, const char *fallback)
{
    const char *dir = text_or(env_get(&call->env, variable), "");
    if (*dir == '/')
        return path_join(&call->arena, dir, "berth");
    const char *home = text_or(env_get(&call->env, "HOME"), text_or(call->child->job->user.home, call->folder));
    return arena_printf(&call->arena, "%s/%s/berth", home, fallback);
}

/* Root does not follow another user's link. */
const char *call_saved_file(struct call *call)
{
    const char *file = call->state->save;
    char real[PATH_MAX];
    struct stat facts;
    if (lstat(file, &facts) != 0 || !S_ISLNK(facts.st_mode) || (geteuid() == 0 && facts.st_uid != 0))
        return file;
    return realpath(file, real) ? arena_strdup(&call->arena, real) : file;
}

bool call_is_writable(const struct call *call)
{
    return call->container->writable ? call->container->writable == CHOICE__YES : *call->container->save != '\0';
}

void call_add(struct call *call, struct words *words, const char *format, ...)
{
    SCOPED(buf, word);
    va_list args;
    va_start(args, format);
    buf_vprintf(&word, format, args);
    va_end(args);
    VEC_PUSH(words, arena_strdup(&call->arena, buf_text(&word)));
}

void call_add_words(struct call *call, struct words *words, const char *fixed)
{
    text_split(&call->arena, fixed, " ", words);
}

/* ---- Running programs ---- */

/* In a child. The task's input and its PMI socket are not for the runtime. */
static _Noreturn void exec_with(struct call *call, const char *const *words, int out, int errors,
                                const struct numbers *kept)
{
    SCOPED(numbers, moved);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    if (call->child && call->child->process->container.pmi_fd >= 0)
        close(call->child->process->container.pmi_fd);
    for (size_t i = 0; kept && i < kept->count; i++)
        VEC_PUSH(&moved, (uint32_t)fcntl((int)kept->items[i], F_DUPFD_CLOEXEC, ABOVE_KEPT_FDS));
    for (size_t i = 0; i < moved.count; i++)
        dup2((int)moved.items[i], FIRST_KEPT_FD + (int)i);
    struct error err;
    bool is_runtime = call->state && streq(words[0], call->state->program); /* a job's folder has no state */
    if (is_runtime && !podman_mounts_enter(words[0], &call->env, &err)) {
        dprintf(STDERR_FILENO, "%s\n", err.text);
        _exit(1);
    }
    execve(words[0], (char *const *)words, env_array(&call->env));
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
    _exit(1);
}

static const char *read_printed(struct arena *arena, int fd)
{
    SCOPED(buf, text);
    if (lseek(fd, 0, SEEK_SET) == 0)
        fd_read_all(fd, LARGEST_OUTPUT, &text);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        buf_resize(&text, text.size - 1);
    return arena_strdup(arena, buf_text(&text));
}

/* Through files, since a pipe would be held open by whatever the program leaves running. */
bool call_ask(struct call *call, const char *const *words, const char **answer)
{
    SCOPED_FD out = memfd_create("output", MFD_CLOEXEC);
    SCOPED_FD errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = out >= 0 && errors >= 0 ? fork() : -1;
    if (pid == 0)
        exec_with(call, words, out, errors, NULL);
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid) {
        *answer = arena_printf(&call->arena, "cannot start a process: %s", strerror(errno));
        return false;
    }
    *answer = read_printed(&call->arena, status ? errors : out);
    return status == 0;
}

bool call_run(struct call *call, const char *const *words, struct error *err)
{
    const char *answer;
    if (call_ask(call, words, &answer))
        return true;
    if (*answer)
        dprintf(STDERR_FILENO, "%s\n", answer);
    return FAIL(err, "%s failed", text_base_name(words[0]));
}

/* An image may have folders that not even their owner can write in. */
bool call_remove(struct call *call, const char *path, struct error *err)
{
    const char *const *rm = WORDS("/bin/rm", "-rf", "--one-file-system", "--", path);
    const char *answer;
    if (remove(path) == 0 || errno == ENOENT || call_ask(call, rm, &answer))
        return true;
    call_ask(call, WORDS("/bin/chmod", "-R", "u+rwX", "--", path), &answer);
    return call_ask(call, rm, &answer) || FAIL(err, "cannot remove %s: %s", path, answer);
}

/* It is left to the supervisor, since the task's program must find no child that it did not start. */
int call_start(struct call *call, const char *const *words, const struct numbers *kept, pid_t *started,
               struct error *err)
{
    int ends[2] = {-1, -1};
    SCOPED_FD told = memfd_create("started", MFD_CLOEXEC);
    pid_t go_between = told >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (go_between == 0) {
        pid_t pid = fork();
        if (pid == 0)
            exec_with(call, words, ends[1], ends[1], kept);
        _exit(pid < 0 || !fd_write_all(told, &pid, sizeof(pid)));
    }
    if (go_between < 0 || waitpid(go_between, NULL, 0) != go_between ||
        pread(told, started, sizeof(*started), 0) != sizeof(*started)) {
        error_set(err, "cannot start a process: %s", strerror(go_between < 0 ? errno : EAGAIN));
        fd_close(&ends[0]);
    }
    fd_close(&ends[1]);
    return ends[0];
}

/* The lock only spares work, so a file system without locks does no harm. */
bool call_make_once(struct call *call, const char *path, call_maker *make, struct error *err)
{
    const char *dir = path_parent(&call->arena, path);
    if (!dir_make(dir, 0700))
        return FAIL(err, "cannot make %s: %s", dir, strerror(errno));
    const char *lock_path = arena_printf(&call->arena, "%s/.%s.lock", dir, text_base_name(path));
    SCOPED_FD lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    bool ok = access(path, F_OK) == 0;
    if (!ok) {
        note_draft(call, lock_path);
        const char *draft = call_draft(call, dir, err);
        ok = draft && make(call, draft, err);
        if (ok && rename(draft, path) != 0 && access(path, F_OK) != 0)
            ok = FAIL(err, "cannot make %s: %s", path, strerror(errno));
    }
    unlink(lock_path);
    return ok;
}
