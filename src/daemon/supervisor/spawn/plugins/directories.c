/* The messages are in Slurm's words, which people search their logs for. */
#include "daemon/supervisor/spawn/plugins/directories.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"

static bool enter_work_dir(struct child *child, UNUSED struct error *err)
{
    const char *dir = child->process->work_dir;
    if (chdir(dir) == 0)
        return true;
    struct error complaint;
    error_set(&complaint, "couldn't chdir to `%s': %s: going to /tmp instead", dir, strerror(errno));
    if (chdir("/tmp") != 0)
        error_prefix(&complaint, "cannot enter /tmp either; ");
    if (child->process->kind != PROCESS_TASK_EPILOG) /* whose standard error is the node's log */
        dprintf(STDERR_FILENO, "berth: error: %s\n", complaint.text);
    return true;
}

const struct spawn_plugin work_dir_plugin = {
    .kinds = PROCESS_USER_PROGRAMS,
    .stages[STAGE_PLACE] = enter_work_dir,
};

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

static bool provide_tmpdir(struct child *child, UNUSED struct error *err)
{
    const char *path = text_or(env_get(&child->env, "TMPDIR"), "");
    if (*path && make_tmpdir(path))
        return true;
    if (*path)
        dprintf(STDERR_FILENO,
                "berth: error: Unable to create TMPDIR [%s]: %s\n"
                "berth: error: Setting TMPDIR to /tmp\n",
                path, strerror(errno));
    env_put(&child->env, "TMPDIR=/tmp");
    return true;
}

const struct spawn_plugin tmpdir_plugin = {
    .kinds = PROCESS_COMMANDS,
    .stages[STAGE_TASK_INIT] = provide_tmpdir,
};
