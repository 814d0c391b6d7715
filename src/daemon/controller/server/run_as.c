#include "daemon/controller/server/run_as.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/controller/server/config_files.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/privsep/broker.h"
#include "lib/privsep/privilege.h"
#include "lib/statedir/paths.h"
#include "lib/statedir/reserved_ids.h"
#include "lib/statedir/service_account.h"
#include "lib/store/store.h"

struct run_as {
    const struct server_options *options;
    uid_t owner, hooks_user;
    uid_t reserved_id; /* or 0 */
    char *root_name, *root_home;
    int broker;
};

/* Root may have made these, in `berth up` or `berth restore`, or as an earlier controller. */
static bool hand_over_files(const char *state, uid_t uid, gid_t gid, struct error *err)
{
    SCOPED(arena, arena);
    const char *database = state_database_file(&arena, state);
    const char *const files[] = {
        database,
        arena_printf(&arena, "%s-wal", database),
        arena_printf(&arena, "%s-shm", database),
        state_controller_pid_file(&arena, state),
        state_controller_log(&arena, state),
        state_membership_file(&arena, state),
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        const char *path = files[i];
        if (lchown(path, uid, gid) != 0 && errno != ENOENT)
            return FAIL(err, "cannot give %s to the user %u: %s", path, uid, strerror(errno));
    }
    return true;
}

/* It keeps the account's groups and can gain rights by exec, since the hooks that it starts may need to, as a mail
 * program does. */
static bool become_service_account(const char *state, struct error *err)
{
    SCOPED(arena, arena);
    struct stat dir;
    if (geteuid() != 0 || stat(state, &dir) != 0 || !uid_is_service_account(dir.st_uid))
        return true;
    const struct passwd *account = getpwuid(dir.st_uid);
    if (!account)
        return FAIL(err, "cannot look up the user berth");
    uid_t uid = account->pw_uid;
    gid_t gid = account->pw_gid;
    const char *name = arena_strdup(&arena, account->pw_name);
    setenv("HOME", account->pw_dir, true);
    if (!hand_over_files(state, uid, gid, err))
        return false;
    if (initgroups(name, gid) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
        return FAIL(err, "cannot become the user berth: %s", strerror(errno));
    return true;
}

struct run_as *run_as_new(const struct server_options *options, struct error *err)
{
    if (!become_service_account(options->state, err))
        return NULL;
    struct run_as *run_as = xcalloc(1, sizeof(*run_as));
    const struct passwd *root = privilege_is_root() ? getpwuid(0) : NULL;
    *run_as = (struct run_as){
        .root_name = xstrdup(root ? root->pw_name : "root"),
        .root_home = xstrdup(root ? root->pw_dir : "/"),
        .options = options,
        .owner = geteuid(),
        .hooks_user = geteuid(),
        .broker = options->broker,
    };
    if (uid_is_service_account(geteuid()))
        run_as->owner = 0;
    if (run_as->broker >= 0) {
        run_as->owner = 0;
        run_as->hooks_user = 0;
        fcntl(run_as->broker, F_SETFD, FD_CLOEXEC);
        broker_serve_log(run_as->broker);
    }
    if (run_as->owner != geteuid())
        prctl(PR_SET_DUMPABLE, 0); /* an exec has undone this */
    return run_as;
}

void run_as_free(struct run_as *run_as)
{
    if (!run_as)
        return;
    free(run_as->root_name);
    free(run_as->root_home);
    free(run_as); /* the log needs the broker until the process ends */
}

uid_t run_as_owner(const struct run_as *run_as)
{
    return run_as->owner;
}

uid_t run_as_hooks_user(const struct run_as *run_as)
{
    return run_as->hooks_user;
}

int run_as_broker(const struct run_as *run_as)
{
    return run_as->broker;
}

bool run_as_start_broker(struct run_as *run_as, struct error *err)
{
    if (run_as->broker >= 0 || !privilege_is_root())
        return true;
    run_as->broker = broker_start(run_as->options->state, BROKER_FOR_CONTROLLER);
    if (run_as->broker < 0)
        return FAIL(err, "cannot start berth-broker: %s", strerror(errno));
    broker_serve_log(run_as->broker);
    return true;
}

void run_as_choose_id(struct run_as *run_as, uid_t id)
{
    run_as->reserved_id = id;
}

/* ---- Whether the reserved id can read all that the controller does ---- */

struct trial {
    const struct server_options *options;
    const Network *network; /* or NULL */
    struct buf config_as_root;
    struct words files; /* that must be readable if they are there */
    struct arena arena;
};

static void trial_done(struct trial *trial)
{
    buf_done(&trial->config_as_root);
    words_done(&trial->files);
    arena_done(&trial->arena);
}

static bool can_read_all(void *context)
{
    struct trial *trial = context;
    SCOPED(buf, config);
    if (access(trial->options->state, R_OK | W_OK | X_OK) != 0)
        return false;
    VEC_EACH (file, &trial->files)
        if (access(*file, R_OK) != 0 && errno != ENOENT)
            return false;
    config_files_describe(trial->options, trial->network, &config);
    return streq(buf_text(&config), buf_text(&trial->config_as_root));
}

static bool give_up_root(struct run_as *run_as, struct trial *trial, bool must_keep_reading, struct error *err)
{
    const char *state = run_as->options->state;
    uid_t id = run_as->reserved_id;
    if (!run_as_start_broker(run_as, err))
        return false;
    if (!hand_over_files(state, id, id, err))
        return false;
    if (chown(state, id, (gid_t)-1) != 0)
        return FAIL(err, "cannot give %s to the user %u: %s", state, id, strerror(errno));

    config_files_describe(run_as->options, trial->network, &trial->config_as_root);
    bool keeps_reading = must_keep_reading || !privilege_would_suffice(id, false, can_read_all, trial);
    if (privilege_drop(id, keeps_reading, err)) {
        log_line("gave up root for the id %u%s", id,
                 keeps_reading ? ", but can still read every file, since some of its own are for root alone" : "");
        return true;
    }
    if (geteuid() == 0)
        return false;
    log_line("stopping: %s", err->text);
    _exit(1);
}

/* Adds the files that libpq is told to read. False if it may read others, whose names are not plain to see. libpq
 * passes over some files that it cannot read, and would then check less of the server. */
static bool note_libpq_files(struct trial *trial, const char *url, const char *home)
{
    static const char *const variables[] = {"PGPASSFILE",    "PGSSLCERT", "PGSSLKEY",
                                            "PGSSLROOTCERT", "PGSSLCRL",  "PGSSLCRLDIR"};
    SCOPED(words, parameters);
    if (getenv("PGSERVICE") || strstr(url, "service="))
        return false;
    if (access(path_join(&trial->arena, home, ".pgpass"), F_OK) == 0 ||
        access(path_join(&trial->arena, home, ".postgresql"), F_OK) == 0)
        return false;
    for (size_t i = 0; i < COUNT(variables); i++)
        if (getenv(variables[i]))
            VEC_PUSH(&trial->files, getenv(variables[i]));
    text_split(&trial->arena, text_or(strchr(url, '?'), ""), "?&", &parameters);
    VEC_EACH (parameter, &parameters) {
        const char *value = text_or(strchr(*parameter, '='), "=") + 1;
        if (strchr(value, '%'))
            return false;
        if (*value == '/')
            VEC_PUSH(&trial->files, value);
    }
    return true;
}

struct login {
    const char *url, *user, *home;
};

static bool can_log_in(void *context)
{
    const struct login *login = context;
    struct error unused;
    setenv("PGUSER", login->user, false);
    setenv("HOME", login->home, true);
    return store_open(login->url, &unused) != NULL;
}

/* Over a Unix socket the controller has logged in as root. If the server went by that, all would be well until the next
 * time that it had to connect. `*must_keep_reading` is set if it gets in only with the right to read every file. */
static bool check_login(uid_t id, struct login *login, bool *must_keep_reading, struct error *err)
{
    if (privilege_would_suffice(id, false, can_log_in, login))
        return true;
    if (privilege_would_suffice(id, true, can_log_in, login)) {
        *must_keep_reading = true;
        return true;
    }
    return FAIL(
        err,
        "the controller must give up root for the id %u before it opens a port, and PostgreSQL does not let that "
        "id in; use a password in place of peer authentication, or run the service as the user berth",
        id);
}

/* libpq finds the default user and the home directory in the name service, which does not know a reserved id. It also
 * fails on a home that it cannot enter. The broker has been started by then, so the hooks see none of this. */
static bool give_up_root_for_libpq(struct run_as *run_as, struct trial *trial, const char *url, struct error *err)
{
    const char *name = run_as->root_name;
    const char *home = arena_strdup(&trial->arena, text_or(getenv("HOME"), run_as->root_home));
    /* A controller that loses the lead runs itself afresh. */
    VEC_PUSH(&trial->files, path_join(&trial->arena, path_of_programs(&trial->arena), "berth-controller"));
    bool uses_roots_files = !note_libpq_files(trial, url, home);
    struct login login = {.url = url, .user = name, .home = uses_roots_files ? home : "/"};
    bool must_keep_reading = uses_roots_files;
    if (!store_uses_tcp(url) && !check_login(run_as->reserved_id, &login, &must_keep_reading, err))
        return false;
    if (!give_up_root(run_as, trial, must_keep_reading, err))
        return false;
    setenv("PGUSER", name, false);
    setenv("HOME", uses_roots_files ? home : run_as->options->state, true);
    return true;
}

bool run_as_prepare_for_network(struct run_as *run_as, const char *url, const Network *network, struct error *err)
{
    SCOPED(trial, trial);
    if (!privilege_is_root())
        return true;
    if (!run_as->reserved_id && !reserved_id_find(RESERVED_CONTROLLER, &run_as->reserved_id, err))
        return false;
    trial.options = run_as->options;
    trial.network = network;
    if (*url)
        return give_up_root_for_libpq(run_as, &trial, url, err);
    return give_up_root(run_as, &trial, false, err);
}
