#include "lib/cgroup/survey.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/cgroup/devices.h"

/* In version 1, jobs go below this process's own group, so that any limit on that still holds. */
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

/* Of version 2 if `controller` is NULL. The fields of a line are described in proc(5). */
static const char *find_mount(struct arena *arena, const char *controller)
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
        if (!controller)
            return fields.items[MOUNT];
        if (list_has(fields.items[fields.count - 1], controller))
            return own_group(arena, controller, fields.items[ROOT], fields.items[MOUNT]);
    }
    return NULL;
}

/* A service manager keeps the root to itself, and lends the group that BERTH_CGROUP names. Controllers can be handed
 * down from there only once the process that holds it has moved to a leaf. */
static const char *find_unified(struct arena *arena)
{
    SCOPED(words, pids);
    const char *root = find_mount(arena, NULL), *name = text_or(getenv("BERTH_CGROUP"), NULL);
    const char *lent = root && name ? path_join(arena, root, name) : NULL;
    if (!lent || access(lent, W_OK) != 0)
        return root;
    const char *leaf = path_join(arena, lent, "holder");
    dir_make(leaf, 0755);
    text_split(arena, sysfs_text(arena, lent, "cgroup.procs"), "\n", &pids);
    VEC_EACH (pid, &pids)
        sysfs_write(leaf, "cgroup.procs", *pid);
    return lent;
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
    static const char *const controllers[] = {[CGROUP_TRACKING] = "freezer",
                                              [CGROUP_DEVICES] = "devices",
                                              [CGROUP_CPUS] = "cpuset",
                                              [CGROUP_MEMORY] = "memory",
                                              [CGROUP_PIDS] = "pids"};
    const char *unified = find_unified(arena);
    *base = (struct cgroup){0};
    for (enum cgroup_role role = CGROUP_ROLES; role--;) {
        struct error err;
        const char *dir = find_mount(arena, controllers[role]);
        if (!dir)
            dir = unified;
        bool ok = wanted[role] && try_role(dir, name, role, &err);
        base->dirs[role] = ok ? dir : NULL;
        reasons[role] = ok || !wanted[role] ? NULL : arena_strdup(arena, err.text);
    }
    /* With no freezer, any hierarchy can at least track. */
    for (enum cgroup_role other = CGROUP_DEVICES; wanted[CGROUP_TRACKING] && other < CGROUP_ROLES; other++)
        if (!base->dirs[CGROUP_TRACKING])
            base->dirs[CGROUP_TRACKING] = base->dirs[other];
}
