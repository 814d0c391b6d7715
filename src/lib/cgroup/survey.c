#include "lib/cgroup/survey.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/cgroup/devices.h"

/* In version 1, and with no group lent, jobs go below this process's own group, so that any limit on that still holds.
 */
static const char *own_group(struct arena *arena, const char *controller, const char *root, const char *mount)
{
    SCOPED(words, lines);
    text_split(arena, sysfs_text(arena, "/proc/self", "cgroup"), "\n", &lines);
    VEC_EACH (line, &lines) {
        const char *names = strchr(*line, ':'), *path = names ? strchr(names + 1, ':') : NULL;
        if (!path || !list_has(arena_copy(arena, names + 1, (size_t)(path - names - 1)), controller))
            continue;
        const char *below = text_or(text_after(path + 1, root), "");
        return *below ? path_join(arena, mount, below + (*below == '/')) : mount;
    }
    return mount;
}

/* A service manager keeps the root to itself, and lends the group that BERTH_CGROUP names. In version 1 it does so only
 * in the hierarchies that it manages. */
static const char *lent_group(struct arena *arena, const char *mount)
{
    const char *name = text_or(getenv("BERTH_CGROUP"), NULL);
    const char *lent = name ? path_join(arena, mount, name + strspn(name, "/")) : NULL;
    return lent && access(lent, W_OK) == 0 ? lent : NULL;
}

/* Where groups are made, in version 2 if `controller` is NULL. The fields of a line are described in proc(5). */
static const char *find_base(struct arena *arena, const char *controller)
{
    enum { ROOT = 3, MOUNT = 4, TYPE_FROM_END = 3 };
    SCOPED(words, lines);
    text_split(arena, sysfs_text(arena, "/proc/self", "mountinfo"), "\n", &lines);
    VEC_EACH (line, &lines) {
        SCOPED(words, fields);
        text_split(arena, *line, " ", &fields);
        if (fields.count <= MOUNT + TYPE_FROM_END ||
            !streq(fields.items[fields.count - TYPE_FROM_END], controller ? "cgroup" : "cgroup2"))
            continue;
        const char *mount = fields.items[MOUNT];
        if (!controller)
            return text_or(lent_group(arena, mount), mount);
        if (list_has(fields.items[fields.count - 1], controller))
            return text_or(lent_group(arena, mount), own_group(arena, controller, fields.items[ROOT], mount));
    }
    return NULL;
}

/* Only the machine's true root can both have processes and hand controllers down. Anywhere else the kernel refuses the
 * memory controller, and takes the others as a wish for a threaded group, whose children no process can join. */
static void move_to_leaf(const char *dir)
{
    enum { MOST_TRIES = 10 }; /* a process may fork while the others move */
    SCOPED(arena, arena);
    const char *leaf = path_join(&arena, dir, CGROUP_HOLDER);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        SCOPED(words, pids);
        text_split(&arena, sysfs_text(&arena, dir, "cgroup.procs"), "\n", &pids);
        if (!pids.count || !dir_make(leaf, 0755))
            return;
        VEC_EACH (pid, &pids)
            if (!streq(*pid, "0")) /* one in another namespace */
                sysfs_write(leaf, "cgroup.procs", *pid);
    }
}

/* Every group but the true root has a type, as does the root that a container sees. */
static const char *find_unified(struct arena *arena)
{
    const char *dir = find_base(arena, NULL);
    if (dir && geteuid() == 0 && *sysfs_text(arena, dir, "cgroup.type") &&
        *sysfs_text(arena, dir, "cgroup.controllers"))
        move_to_leaf(dir);
    return dir;
}

static bool try_role(const char *base, const char *name, enum cgroup_role role, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, files);
    SCOPED(words, absent);
    struct cgroup trial = {0};
    if (geteuid() != 0)
        return FAIL(err, "Berth was not started as root");
    if (!base)
        return FAIL(err, "no cgroup hierarchy is mounted for it");
    trial.dirs[role] = path_join(&arena, base, name);
    VEC_PUSH(&files, "/dev/full");
    bool ok = cgroup_make(&trial, err) && cgroup_deny(&trial, &files, &absent, err) &&
              cgroup_set_max_pids(&trial, 1, err) &&
              cgroup_set_memory(&trial, (struct memory_limits){.ram_mb = 1024, .swappiness = -1}, err);
    cgroup_remove(trial.dirs[role]);
    return ok;
}

void cgroup_survey(struct arena *arena, const char *name, const bool *wanted, struct cgroup *base, const char **reasons)
{
    static const char *const controllers[] = {
        [CGROUP_TRACKING] = "freezer", [CGROUP_DEVICES] = "devices", [CGROUP_CPUS] = "cpuset",
        [CGROUP_MEMORY] = "memory",    [CGROUP_PIDS] = "pids",       [CGROUP_GPU_MEMORY] = NULL};
    const char *unified = find_unified(arena);
    *base = (struct cgroup){0};
    for (enum cgroup_role role = CGROUP_ROLES; role--;) {
        struct error err;
        const char *dir = controllers[role] ? find_base(arena, controllers[role]) : NULL;
        if (!dir)
            dir = unified;
        bool ok = wanted[role] && try_role(dir, name, role, &err);
        base->dirs[role] = ok ? dir : NULL;
        reasons[role] = ok || !wanted[role] ? NULL : arena_strdup(arena, err.text);
    }
    /* With no freezer, any hierarchy can at least track. */
    for (enum cgroup_role other = CGROUP_DEVICES; wanted[CGROUP_TRACKING] && other <= CGROUP_PIDS; other++)
        if (!base->dirs[CGROUP_TRACKING])
            base->dirs[CGROUP_TRACKING] = base->dirs[other];
}
