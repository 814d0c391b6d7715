/* Becoming the job's user. Whatever the user names is opened only after that. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/base/procfs.h"
#include "lib/base/spawn.h"
#include "lib/launch/environment.h"

enum { DEFAULT_ENTRY_SIZE = 1024, LARGEST_ENTRY_SIZE = 1 << 20 };
enum { DEFAULT_GROUPS = 64, LOGIN_TIMEOUT_S = 120, LARGEST_LOGIN_OUTPUT = 16 << 20 };

#define LOGIN_MARK "BERTH-ENVIRONMENT-FOLLOWS"

void supervisor_warm_up(void)
{
    gid_t group;
    const struct passwd *user = geteuid() == 0 ? getpwuid(0) : NULL;
    if (user)
        getgrouplist(user->pw_name, 0, &group, &(int){1});
    tzset();
    process_start_ticks(getpid());
}

/* Returns an errno, and 0 with a NULL entry if there is no such user. */
static int look_up_user(struct arena *arena, uid_t uid, struct passwd **entry)
{
    int trouble = ERANGE;
    for (size_t size = DEFAULT_ENTRY_SIZE; trouble == ERANGE && size <= LARGEST_ENTRY_SIZE; size *= 4)
        trouble = getpwuid_r(uid, ARENA_NEW(arena, struct passwd, 1), ARENA_NEW(arena, char, size), size, entry);
    /* A source that answers hides the failure of an earlier one. */
    return trouble || file_is_sound("/etc/passwd") ? trouble : errno;
}

/* getgrouplist() succeeds whatever happens, with the groups of those sources that answered. One that failed leaves its
 * errno, but so does a source that is merely not installed. */
static bool is_outage(int trouble)
{
    return trouble == EIO || trouble == EAGAIN || trouble == ETIMEDOUT || trouble == EMFILE || trouble == ENFILE ||
           trouble == ENOMEM || trouble == EHOSTUNREACH || trouble == ENETUNREACH || trouble == ECONNRESET;
}

/* Returns an errno. */
static int list_groups(struct arena *arena, const char *name, struct user *user)
{
    for (int capacity = DEFAULT_GROUPS;; capacity = user->group_count) {
        user->groups = ARENA_NEW(arena, gid_t, (size_t)capacity);
        user->group_count = capacity;
        errno = 0;
        if (getgrouplist(name, user->gid, user->groups, &user->group_count) >= 0)
            return is_outage(errno) || !file_is_sound("/etc/group") ? errno : 0;
        if (user->group_count <= capacity)
            return errno ? errno : EIO;
    }
}

bool user_look_up(struct arena *arena, struct user *user, bool has_name, struct error *err)
{
    struct passwd *entry = NULL;
    if (geteuid() != 0)
        return true;
    int trouble = look_up_user(arena, user->uid, &entry);
    /* A source that is down may answer ENOENT, as one that is not installed does. */
    user->may_be_unknown = trouble == ENOENT || trouble == ESRCH;
    if (trouble && (has_name || !user->may_be_unknown))
        return FAIL(err, "cannot look up user %u: %s", user->uid, strerror(trouble));
    if (!entry)
        return true;
    user->entry = entry;
    trouble = list_groups(arena, entry->pw_name, user);
    if (trouble) /* a source that had to try again, and then answered, may leave an errno too */
        trouble = list_groups(arena, entry->pw_name, user);
    return !trouble || FAIL(err, "cannot list the groups of user %u: %s", user->uid, strerror(trouble));
}

bool user_find(struct supervisor *supervisor, struct error *err)
{
    uint32_t number;
    supervisor->user = (struct user){.uid = supervisor->launch->uid, .gid = supervisor->spec->gid};
    if (user_look_up(&supervisor->arena, &supervisor->user, !parse_u32(supervisor->spec->user, &number), err))
        return true;
    supervisor->lacks_user = supervisor->user.may_be_unknown;
    return false;
}

bool user_is_possible(const struct supervisor *supervisor, struct error *err)
{
    const struct user *user = &supervisor->user;
    if (user->uid == (uid_t)-1 || user->gid == (gid_t)-1 || (geteuid() != 0 && user->uid != geteuid()))
        return FAIL(err, "this node cannot run a job as user %u", user->uid);
    return true;
}

/* Never above this node's hard limit. */
static void inherit_limits(const Site *site, const Inheritance *inheritance)
{
    for (size_t i = 0; i < inheritance->n_limits; i++) {
        const ResourceLimit *wanted = inheritance->limits[i];
        struct rlimit limit;
        if (wanted->resource >= RLIM_NLIMITS ||
            !(inheritance->limits_chosen || site->propagated_limits >> wanted->resource & 1) ||
            getrlimit((int)wanted->resource, &limit) != 0)
            continue;
        limit.rlim_cur = MIN(wanted->soft, limit.rlim_max);
        setrlimit((int)wanted->resource, &limit);
    }
}

/* A job that named no amount of memory may use more than its share, so it is the first to go if memory runs out. The
 * kernel adds the score, in thousandths of the memory, to what a process uses; with the share taken off, it chooses
 * among such jobs by how far they are past theirs. */
static void set_oom_score(const struct supervisor *supervisor)
{
    enum { FIRST_TO_GO = 1000 };
    if (supervisor->job->mem_basis != MEMORY_BASIS__UNSET)
        return;
    uint64_t node_mb = supervisor->launch->confinement ? supervisor->launch->confinement->node_mb : 0;
    uint64_t share = node_mb > 1 ? FIRST_TO_GO * supervisor->node_alloc->mem_mb / node_mb : 0;
    SCOPED_FD fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%d", FIRST_TO_GO - (int)MIN(share, FIRST_TO_GO));
}

void supervisor_let_go(const struct supervisor *supervisor)
{
    close(supervisor->listener);
    VEC_EACH (caller, &supervisor->callers)
        close((*caller)->channel.fd);
    close(supervisor->journal.fd);
    if (supervisor->probe.channel.is_open)
        close(supervisor->probe.channel.fd);
}

bool user_become(const struct supervisor *supervisor, const Inheritance *inheritance, struct error *err)
{
    const struct user *user = &supervisor->user;
    supervisor_let_go(supervisor);
    set_oom_score(supervisor);
    if (geteuid() == 0 &&
        (setgroups((size_t)user->group_count, user->groups) != 0 || setresgid(user->gid, user->gid, user->gid) != 0 ||
         setresuid(user->uid, user->uid, user->uid) != 0))
        return FAIL(err, "cannot become user %u: %s", user->uid, strerror(errno));
    if (inheritance) {
        umask(inheritance->umask);
        inherit_limits(supervisor->site, inheritance);
    }
    process_reset_signals();
    return true;
}

bool user_enter(const char *dir, struct error *err)
{
    if (chdir(dir) == 0)
        return true;
    error_set(err, "couldn't chdir to `%s': %s: going to /tmp instead", dir, strerror(errno));
    if (chdir("/tmp") != 0)
        error_prefix(err, "cannot enter /tmp either; ");
    return false;
}

int user_open(const char *dir, const char *pattern, const struct pattern_values *values, int flags, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, name);
    pattern_expand(&name, pattern, values);
    const char *path = path_join(&arena, dir, buf_text(&name));
    int fd = file_open_making_dirs(path, flags);
    if (fd < 0)
        error_set(err, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

static bool make_tmpdir(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return dir_make(path, 0700);
    if (S_ISDIR(facts.st_mode))
        return access(path, W_OK | X_OK) == 0;
    errno = ENOTDIR;
    return false;
}

/* In Slurm's words, which people search their logs for. */
void user_provide_tmpdir(struct env *env)
{
    const char *path = text_or(env_get(env, "TMPDIR"), "");
    if (*path && make_tmpdir(path))
        return;
    if (*path)
        dprintf(STDERR_FILENO,
                "berth: error: Unable to create TMPDIR [%s]: %s\n"
                "berth: error: Setting TMPDIR to /tmp\n",
                path, strerror(errno));
    env_put(env, "TMPDIR=/tmp");
}

static _Noreturn void exec_login_shell(const char *shell, int out, struct env *env)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    alarm(LOGIN_TIMEOUT_S);
    /* A name that starts with a dash makes any shell a login shell. */
    execle(shell, arena_printf(&env->arena, "-%s", text_base_name(shell)), "-c",
           "echo " LOGIN_MARK "; exec /usr/bin/env -0", NULL, env_array(env));
    _exit(1);
}

/* Through a file, since a pipe would be held open by whatever the user's profile leaves running. */
static void add_login_variables(const char *shell, struct env *env)
{
    SCOPED(buf, text);
    SCOPED_FD out = memfd_create("login", MFD_CLOEXEC);
    pid_t pid = out < 0 ? -1 : fork();
    if (pid == 0)
        exec_login_shell(shell, out, env);
    if (pid < 0 || waitpid(pid, NULL, 0) != pid || lseek(out, 0, SEEK_SET) != 0 ||
        !fd_read_all(out, LARGEST_LOGIN_OUTPUT, &text))
        return;
    const char *mark = memmem(buf_text(&text), text.size, LOGIN_MARK "\n", sizeof(LOGIN_MARK));
    if (mark)
        env_put_block(env, mark + sizeof(LOGIN_MARK), text.size - (size_t)(mark - text.data) - sizeof(LOGIN_MARK));
}

static void start_from_login(const struct supervisor *supervisor, struct env *env)
{
    const struct passwd *entry = supervisor->user.entry ? supervisor->user.entry : getpwuid(supervisor->user.uid);
    const char *shell = arena_strdup(&env->arena, entry ? text_or(entry->pw_shell, "/bin/sh") : "/bin/sh");
    env_set_text(env, "HOME", entry ? entry->pw_dir : "/");
    env_set_text(env, "USER", supervisor->spec->user);
    env_set_text(env, "LOGNAME", supervisor->spec->user);
    env_set_text(env, "SHELL", shell);
    env_put(env, "PATH=/usr/local/bin:/usr/bin:/bin");
    add_login_variables(shell, env);
    env_set(env, "PATH", "%s:%s", supervisor->programs, env_get(env, "PATH")); /* for srun */
}

void user_environment(const struct supervisor *supervisor, const Inheritance *inheritance, struct env *env)
{
    char dir[PATH_MAX];
    if (inheritance && inheritance->login_environment)
        start_from_login(supervisor, env);
    if (inheritance)
        env_put_block(env, inheritance->environment.data, inheritance->environment.len);
    environment_of_job(env, supervisor->job, supervisor->spec, supervisor->site->cluster);
    env_set_text(env, "BERTH_STATE", supervisor->state);
    env_set_count(env, "SLURM_TASK_PID", (uint64_t)getpid());
    const char *named = env_get(env, "PWD");
    struct stat here, there;
    bool names_here = named && stat(named, &there) == 0 && stat(".", &here) == 0 && here.st_ino == there.st_ino &&
                      here.st_dev == there.st_dev;
    if (!names_here && getcwd(dir, sizeof(dir)))
        env_set_text(env, "PWD", dir);
}
