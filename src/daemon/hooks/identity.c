#include "daemon/hooks/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

/* What the program prints would go to the controller's log, where only the site may write. */
static bool drop_output(void)
{
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return null >= 0 && dup2(null, STDOUT_FILENO) >= 0 && dup2(null, STDERR_FILENO) >= 0;
}

static bool become(const struct passwd *user, struct env *env)
{
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    const char *name = arena_strdup(&env->arena, user->pw_name);
    env_set_text(env, "HOME", user->pw_dir);
    env_set_text(env, "USER", name);
    env_set_text(env, "LOGNAME", name);
    if (uid == geteuid())
        return true;
    return initgroups(name, gid) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0 &&
           chdir("/") == 0;
}

bool identity_take(const SiteProgram *program, struct env *env, struct error *err)
{
    bool is_slurm_user = program->identity_case == SITE_PROGRAM__IDENTITY_SLURM_USER;
    if (!program->identity_case || (is_slurm_user && geteuid() != 0))
        return true;
    errno = 0;
    const struct passwd *user = is_slurm_user ? getpwnam(program->slurm_user) : getpwuid(program->uid);
    bool is_unknown = !user && (!errno || errno == ENOENT || errno == ESRCH);
    if (is_unknown)
        return is_slurm_user || FAIL(err, "%s is not run, since there is no user %u", program->title, program->uid);
    if (!user || !become(user, env) || (!is_slurm_user && !drop_output()))
        return FAIL(err, "%s cannot be run as its user: %s", program->title, strerror(errno));
    if (is_slurm_user) /* so that its program can open SLURM_RESUME_FILE, which is in this process */
        prctl(PR_SET_DUMPABLE, 1);
    return true;
}
