#include "daemon/supervisor/spawn/plugins/environment.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/launch/environment.h"
#include "lib/launch/het_variables.h"

enum { LOGIN_TIMEOUT_S = 120, LARGEST_LOGIN_OUTPUT = 16 << 20 };

/* A profile may print anything before it. */
#define LOGIN_MARK "BERTH-ENVIRONMENT-FOLLOWS"

static _Noreturn void exec_login_shell(const char *shell, int out, struct env *env)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    alarm(LOGIN_TIMEOUT_S);
    /* A name that starts with a dash makes any shell a login shell. */
    const char *name = arena_printf(&env->arena, "-%s", text_base_name(shell));
    execle(shell, name, "-c", "echo " LOGIN_MARK "; exec /usr/bin/env -0", NULL, env_array(env));
    _exit(1);
}

/* Through a file, since a pipe would be held open by whatever the user's profile leaves running. */
static bool capture_login_shell(const char *shell, struct env *env, struct buf *printed)
{
    SCOPED_FD out = memfd_create("login", MFD_CLOEXEC);
    if (out < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        exec_login_shell(shell, out, env);
    if (pid < 0 || waitpid(pid, NULL, 0) != pid)
        return false;
    return lseek(out, 0, SEEK_SET) == 0 && fd_read_all(out, LARGEST_LOGIN_OUTPUT, printed);
}

static void add_login_variables(const char *shell, struct env *env)
{
    static const char mark[] = LOGIN_MARK "\n";
    SCOPED(buf, printed);
    if (!capture_login_shell(shell, env, &printed))
        return;
    const char *found = memmem(buf_text(&printed), printed.size, mark, strlen(mark));
    if (!found)
        return;
    const char *block = found + strlen(mark);
    env_put_block(env, block, printed.size - (size_t)(block - printed.data));
}

static void start_from_login(const struct spawn_job *job, struct env *env)
{
    const struct passwd *entry = job->user.home ? NULL : getpwuid(job->user.uid);
    const char *shell = arena_strdup(&env->arena, text_or(entry ? entry->pw_shell : job->user.shell, "/bin/sh"));
    env_set_text(env, "HOME", text_or(entry ? entry->pw_dir : job->user.home, "/"));
    env_set_text(env, "USER", job->run->spec->user);
    env_set_text(env, "LOGNAME", job->run->spec->user);
    env_set_text(env, "SHELL", shell);
    env_put(env, "PATH=/usr/local/bin:/usr/bin:/bin");
    add_login_variables(shell, env);
    env_set(env, "PATH", "%s:%s", job->run->node->programs_dir, env_get(env, "PATH")); /* for srun */
}

static bool is_work_dir(const char *path)
{
    struct stat here, there;
    if (!path || stat(path, &there) != 0 || stat(".", &here) != 0)
        return false;
    return here.st_ino == there.st_ino && here.st_dev == there.st_dev;
}

void environment_of_display(struct env *env, const struct job_display *display)
{
    if (!display->number)
        return;
    env_set(env, "DISPLAY", "localhost:%u.0", display->number);
    env_set_text(env, "XAUTHORITY", display->authority);
}

static bool set_environment(struct child *child, UNUSED struct error *err)
{
    const struct run *run = child->job->run;
    const Inheritance *inheritance = child->process->inheritance;
    struct env *env = &child->env;
    if (inheritance && inheritance->login_environment)
        start_from_login(child->job, env);
    if (inheritance)
        env_put_block(env, inheritance->environment.data, inheritance->environment.len);
    environment_of_job(env, run->job, run->spec, run->site->cluster);
    het_variables_set(env, run->job, run->launch->allocation->components, run->launch->allocation->n_components);
    environment_of_switches(env, run->launch->topology_address, run->launch->topology_has_blocks,
                            run->node_alloc->node);
    environment_of_display(env, &child->job->display);
    env_set_text(env, "BERTH_STATE", run->node->state_dir);
    env_set_count(env, "SLURM_TASK_PID", (uint64_t)getpid());

    /* An inherited PWD that is right is kept, with any symbolic links in it. */
    char dir[PATH_MAX];
    if (!is_work_dir(env_get(env, "PWD")) && getcwd(dir, sizeof(dir)))
        env_set_text(env, "PWD", dir);
    return true;
}

const struct spawn_plugin environment_plugin = {
    .kinds = PROCESS_USER_PROGRAMS,
    .stages[STAGE_ENVIRONMENT] = set_environment,
};
