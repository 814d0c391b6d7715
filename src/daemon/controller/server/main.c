/* berth-controller STATE SLURM_CONF [--emulate], which `berth up` starts. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/controller/server/server.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/daemon.h"
#include "lib/statedir/paths.h"
#include "lib/statedir/service_account.h"

/* Root may have made its files, in `berth restore` or before there was such an account. */
static bool give_up_root(struct arena *arena, const char *state, struct error *err)
{
    static const char *const files[] = {"berth.db",       "berth.db-wal",   "berth.db-shm",
                                        "controller.pid", "controller.log", "membership"};
    struct stat dir;
    const struct passwd *user =
        geteuid() == 0 && stat(state, &dir) == 0 && uid_is_service(dir.st_uid) ? getpwuid(dir.st_uid) : NULL;
    if (!user)
        return true;
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    for (size_t i = 0; i < COUNT(files); i++)
        if (lchown(path_join(arena, state, files[i]), uid, gid) != 0 && errno != ENOENT)
            return FAIL(err, "cannot give %s/%s to the user berth: %s", state, files[i], strerror(errno));
    setenv("HOME", user->pw_dir, true);
    return (initgroups(arena_strdup(arena, user->pw_name), gid) == 0 && setresgid(gid, gid, gid) == 0 &&
            setresuid(uid, uid, uid) == 0) ||
           FAIL(err, "cannot become the user berth: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    if (argc != 3 && !(argc == 4 && list_has("--emulate,--deposed", argv[3]))) {
        fputs("usage: berth-controller STATE SLURM_CONF [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct error err;
    bool was_deposed = argc == 4 && streq(argv[3], "--deposed");
    setenv("UV_THREADPOOL_SIZE", "2", true); /* one for commits and one for history */
    struct server *server = NULL;
    if (daemon_begin(path_join(&arena, argv[1], "controller.pid"), state_controller_log(&arena, argv[1]), &err) &&
        give_up_root(&arena, argv[1], &err))
        server = server_start(&(struct server_options){argv[1], argv[2], argc == 4 && !was_deposed,
                                                       machine_origin(&arena, argv[1]), was_deposed},
                              &err);
    if (!server) {
        log_line("stopping: %s", err.text);
        return daemon_fail(&err);
    }
    daemon_ready();
    log_line("controller %s started with %s", BERTH_VERSION, argv[2]);
    return server_run(server) ? 0 : 1;
}
