#include "lib/cgroup/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/pidfd.h"
#include "lib/base/ranges.h"
#include "lib/base/sysfs.h"
#include "lib/cgroup/control.h"

struct cgroup cgroup_child(struct arena *arena, const struct cgroup *parent, const char *name)
{
    struct cgroup child = {0};
    for (size_t role = 0; role < CGROUP_ROLES; role++)
        if (parent->dirs[role])
            child.dirs[role] = path_join(arena, parent->dirs[role], name);
    return child;
}

static bool is_in_earlier_role(const struct cgroup *group, size_t role)
{
    for (size_t earlier = 0; earlier < role; earlier++)
        if (group->dirs[earlier] && streq(group->dirs[earlier], group->dirs[role]))
            return true;
    return false;
}

void cgroup_list_dirs(const struct cgroup *group, struct words *dirs)
{
    for (size_t role = 0; role < CGROUP_ROLES; role++)
        if (group->dirs[role] && !is_in_earlier_role(group, role))
            VEC_PUSH(dirs, group->dirs[role]);
}

/* In version 2 the parent must hand a controller down. */
static bool enable(const char *dir, const char *controller, struct error *err)
{
    if (!dir)
        return true;
    SCOPED(arena, arena);
    const char *parent = path_parent(&arena, dir);
    if (!cgroup_is_v2(parent) || strstr(sysfs_text(&arena, parent, "cgroup.subtree_control"), controller))
        return true;
    if (!strstr(sysfs_text(&arena, parent, "cgroup.controllers"), controller))
        return FAIL(err, "%s has no %s controller", parent, controller);
    return cgroup_write(parent, "cgroup.subtree_control", arena_printf(&arena, "+%s", controller), err);
}

/* In version 1 a new cpuset is empty, and takes no process. */
static bool inherit_cpus(const char *dir, struct error *err)
{
    if (!dir)
        return true;
    SCOPED(arena, arena);
    const char *parent = path_parent(&arena, dir);
    if (cgroup_is_v2(parent))
        return true;
    return cgroup_write(dir, "cpuset.cpus", sysfs_text(&arena, parent, "cpuset.effective_cpus"), err) &&
           cgroup_write(dir, "cpuset.mems", sysfs_text(&arena, parent, "cpuset.effective_mems"), err);
}

/* A job's own group that is there already was left by a state directory that has been deleted, and has old limits. */
static bool make_dir(const char *dir, bool is_shared)
{
    if (mkdir(dir, 0755) == 0)
        return true;
    if (errno != EEXIST)
        return false;
    return is_shared || (cgroup_remove(dir) && mkdir(dir, 0755) == 0);
}

static bool make(const struct cgroup *group, bool is_shared, struct error *err)
{
    SCOPED(words, dirs);
    if (!enable(group->dirs[CGROUP_CPUS], "cpuset", err) || !enable(group->dirs[CGROUP_MEMORY], "memory", err) ||
        !enable(group->dirs[CGROUP_PIDS], "pids", err))
        return false;
    cgroup_list_dirs(group, &dirs);
    VEC_EACH (dir, &dirs)
        if (!make_dir(*dir, is_shared))
            return FAIL(err, "cannot make %s: %s", *dir, strerror(errno));
    return inherit_cpus(group->dirs[CGROUP_CPUS], err);
}

bool cgroup_make(const struct cgroup *group, struct error *err)
{
    return make(group, false, err);
}

bool cgroup_make_shared(const struct cgroup *group, struct error *err)
{
    return make(group, true, err);
}

/* Moving one thread spares the kernel a lock over the whole machine. */
bool cgroup_join(const struct cgroup *group, struct error *err)
{
    SCOPED(words, dirs);
    cgroup_list_dirs(group, &dirs);
    VEC_EACH (dir, &dirs)
        if (!cgroup_write(*dir, cgroup_is_v2(*dir) ? "cgroup.procs" : "tasks", "0", err))
            return false;
    return true;
}

bool cgroup_add(const struct cgroup *group, pid_t pid, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, dirs);
    cgroup_list_dirs(group, &dirs);
    VEC_EACH (dir, &dirs)
        if (!cgroup_write(*dir, "cgroup.procs", arena_printf(&arena, "%d", pid), err))
            return false;
    return true;
}

bool cgroup_set_cpus(const struct cgroup *group, const struct numbers *cpus, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(numbers, allowed);
    SCOPED(numbers, kept);
    SCOPED(buf, list);
    const char *dir = group->dirs[CGROUP_CPUS];
    if (!dir)
        return true;
    const char *name = cgroup_is_v2(dir) ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
    ranges_parse(sysfs_text(&arena, dir, name), UINT16_MAX, &allowed);
    VEC_EACH (cpu, &allowed)
        if (cpus->count && bsearch(cpu, cpus->items, cpus->count, sizeof(*cpu), compare_u32))
            VEC_PUSH(&kept, *cpu);
    ranges_format(&list, kept.items, kept.count);
    return !kept.count || cgroup_write(dir, "cpuset.cpus", list.data, err);
}

bool cgroup_set_max_pids(const struct cgroup *group, uint64_t count, struct error *err)
{
    SCOPED(arena, arena);
    const char *dir = group->dirs[CGROUP_PIDS];
    return !dir || cgroup_write(dir, "pids.max", arena_printf(&arena, "%" PRIu64, count), err);
}

static bool write_size(const char *dir, const char *name, uint64_t mb, struct error *err)
{
    SCOPED(arena, arena);
    return cgroup_write(dir, name, arena_printf(&arena, "%" PRIu64 "M", mb), err);
}

/* A kernel that keeps no count of swap has no file for it. */
static bool write_swap_size(const char *dir, const char *name, uint64_t mb, struct error *err)
{
    return write_size(dir, name, mb, err) || errno == ENOENT;
}

static bool set_memory_v1(const char *dir, struct memory_limits limits, struct error *err)
{
    SCOPED(arena, arena);
    if (limits.ram_mb && !write_size(dir, "memory.limit_in_bytes", limits.ram_mb, err))
        return false;
    if (limits.total_mb && !write_swap_size(dir, "memory.memsw.limit_in_bytes", limits.total_mb, err))
        return false;
    if (limits.swappiness < 0)
        return true;
    return cgroup_write(dir, "memory.swappiness", arena_printf(&arena, "%d", limits.swappiness), err);
}

static bool set_memory_v2(const char *dir, struct memory_limits limits, struct error *err)
{
    if (limits.kept_mb && !write_size(dir, "memory.low", limits.kept_mb, err))
        return false;
    if (limits.ram_mb && !write_size(dir, "memory.max", limits.ram_mb, err))
        return false;
    return !limits.total_mb || write_swap_size(dir, "memory.swap.max", limits.total_mb - limits.ram_mb, err);
}

bool cgroup_set_memory(const struct cgroup *group, struct memory_limits limits, struct error *err)
{
    const char *dir = group->dirs[CGROUP_MEMORY];
    if (!dir)
        return true;
    return cgroup_is_v2(dir) ? set_memory_v2(dir, limits, err) : set_memory_v1(dir, limits, err);
}

uint64_t cgroup_oom_kills(const struct cgroup *group)
{
    SCOPED(arena, arena);
    const char *dir = group->dirs[CGROUP_MEMORY];
    const char *text = dir ? sysfs_text(&arena, dir, cgroup_is_v2(dir) ? "memory.events" : "memory.oom_control") : "";
    return strtoull(text_field(&arena, text, "oom_kill "), NULL, 10);
}

uint64_t cgroup_used_kb(const char *dir)
{
    SCOPED(arena, arena);
    bool v2 = cgroup_is_v2(dir);
    const char *text = sysfs_text(&arena, dir, "memory.stat");
    uint64_t own = strtoull(text_field(&arena, text, v2 ? "anon " : "total_rss "), NULL, 10);
    uint64_t shared = strtoull(text_field(&arena, text, v2 ? "shmem " : "total_shmem "), NULL, 10);
    return (own + shared) / 1024;
}

uint64_t cgroup_peak_kb(const char *dir)
{
    uint64_t bytes;
    if (!dir || !sysfs_number(dir, cgroup_is_v2(dir) ? "memory.peak" : "memory.max_usage_in_bytes", &bytes))
        return 0;
    return bytes / 1024;
}

/* In version 2 a lower memory.max kills the largest process of any job. A lower memory.high only swaps and reclaims. */
bool cgroup_change_ram(const char *dir, uint64_t ram_mb)
{
    SCOPED(arena, arena);
    const char *size = arena_printf(&arena, "%" PRIu64 "M", ram_mb);
    if (!cgroup_is_v2(dir))
        return sysfs_write(dir, "memory.limit_in_bytes", ram_mb ? size : "-1");
    if (!ram_mb)
        return sysfs_write(dir, "memory.max", "max");
    if (cgroup_used_kb(dir) > ram_mb * 1024) {
        sysfs_write(dir, "memory.high", size);
        sysfs_write(dir, "memory.high", "max");
    }
    return cgroup_used_kb(dir) <= ram_mb * 1024 && sysfs_write(dir, "memory.max", size);
}

bool cgroup_freeze(const char *dir, bool frozen)
{
    if (!dir)
        return false;
    if (cgroup_is_v2(dir))
        return sysfs_write(dir, "cgroup.freeze", frozen ? "1" : "0");
    return sysfs_write(dir, "freezer.state", frozen ? "FROZEN" : "THAWED");
}

/* In version 1 a frozen process does not die until it is thawed, as it is when it leaves the group. */
void cgroup_let_die(const char *dir, pid_t pid)
{
    SCOPED(arena, arena);
    if (!cgroup_is_v2(dir))
        sysfs_write(path_parent(&arena, dir), "cgroup.procs", arena_printf(&arena, "%d", pid));
}

/* Each comes after its parent. */
static void list_tree(struct arena *arena, const char *dir, struct words *dirs)
{
    VEC_PUSH(dirs, dir);
    for (size_t i = 0; i < dirs->count; i++) {
        SCOPED(words, names);
        struct stat facts;
        if (stat(dirs->items[i], &facts) != 0 || facts.st_nlink <= 2) /* no directory is in it */
            continue;
        dir_list(arena, dirs->items[i], &names);
        VEC_EACH (name, &names) {
            const char *path = path_join(arena, dirs->items[i], *name);
            if (lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
                VEC_PUSH(dirs, path);
        }
    }
}

void cgroup_list_processes(const char *dir, struct numbers *pids)
{
    SCOPED(arena, arena);
    SCOPED(words, dirs);
    list_tree(&arena, dir, &dirs);
    VEC_EACH (each, &dirs) {
        uint64_t pid;
        for (const char *at = sysfs_text(&arena, *each, "cgroup.procs"); scan_number(&at, INT32_MAX, &pid);
             scan_byte(&at, '\n'))
            if (pid) /* one in another namespace shows as 0 */
                VEC_PUSH(pids, (uint32_t)pid);
    }
}

bool cgroup_is_populated(const char *dir)
{
    SCOPED(arena, arena);
    return streq(text_field(&arena, sysfs_text(&arena, dir, "cgroup.events"), "populated "), "1");
}

static void list_members(const void *dir, struct numbers *pids)
{
    cgroup_list_processes(dir, pids);
}

static bool remove_below(const char *dir)
{
    SCOPED(arena, arena);
    SCOPED(words, dirs);
    bool all_are_gone = true;
    list_tree(&arena, dir, &dirs);
    for (size_t i = dirs.count; i-- > 1;)
        if (rmdir(dirs.items[i]) != 0 && errno == EBUSY)
            all_are_gone = false;
    return all_are_gone;
}

static void kill_members(const char *dir)
{
    if (!sysfs_write(dir, "cgroup.kill", "1")) /* which came with Linux 5.14, in version 2 only */
        pidfd_signal_listed(list_members, dir, SIGKILL);
    cgroup_freeze(dir, false);
    errno = EBUSY;
}

bool cgroup_remove(const char *dir)
{
    remove_below(dir);
    if (rmdir(dir) == 0 || errno != EBUSY)
        return true;
    kill_members(dir);
    return false;
}

bool cgroup_empty(const char *dir)
{
    if (remove_below(dir) && !cgroup_is_populated(dir))
        return true;
    kill_members(dir);
    return false;
}

bool cgroup_remove_dirs(const char *const *dirs, size_t count, const char *kept)
{
    bool all_are_gone = true;
    for (size_t i = 0; i < count; i++)
        all_are_gone &= streq(dirs[i], kept) ? cgroup_empty(dirs[i]) : cgroup_remove(dirs[i]);
    return all_are_gone;
}

bool cgroup_remove_all(const struct cgroup *group)
{
    SCOPED(words, dirs);
    cgroup_list_dirs(group, &dirs);
    return cgroup_remove_dirs(dirs.items, dirs.count, "");
}
