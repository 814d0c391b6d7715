#include "lib/base/procfs.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/text.h"

struct process {
    uint32_t pid, parent, session;
    uint64_t start_ticks;
    struct process_use use;
    bool dead;
};

struct processes {
    struct process *items;
    size_t count, capacity;
};

/* The fields are described in proc(5). The name before them may hold any character. */
static bool read_process(uint32_t pid, struct process *process)
{
    enum {
        STATE,
        PARENT,
        GROUP,
        SESSION,
        USER = 11,
        SYSTEM,
        CHILD_USER,
        CHILD_SYSTEM,
        THREADS = 17,
        START = 19,
        RSS = 21
    };
    SCOPED(arena, arena);
    SCOPED(buf, text);
    SCOPED(words, fields);
    if (!file_read(arena_printf(&arena, "/proc/%u/stat", pid), 4096, &text) || !strrchr(buf_text(&text), ')'))
        return false;
    text_split(&arena, strrchr(buf_text(&text), ')') + 1, " ", &fields);
    if (fields.count <= RSS)
        return false;
    /* A process whose first thread has ended shows as a zombie while the others run. */
    *process =
        (struct process){.pid = pid, .dead = strchr("ZX", *fields.items[STATE]) && streq(fields.items[THREADS], "1")};
    uint64_t values[RSS + 1], tick_us = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    for (size_t i = USER; i <= RSS; i++)
        values[i] = strtoull(fields.items[i], NULL, 10);
    process->use = (struct process_use){(values[USER] + values[CHILD_USER]) * tick_us,
                                        (values[SYSTEM] + values[CHILD_SYSTEM]) * tick_us,
                                        values[RSS] * (uint64_t)sysconf(_SC_PAGESIZE) / 1024};
    return parse_u32(fields.items[PARENT], &process->parent) && parse_u32(fields.items[SESSION], &process->session) &&
           scan_number(&fields.items[START], UINT64_MAX, &process->start_ticks);
}

static void list_processes(struct processes *processes)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    dir_list(&arena, "/proc", &names);
    VEC_EACH (name, &names) {
        struct process process;
        uint32_t pid;
        if (parse_u32(*name, &pid) && read_process(pid, &process))
            VEC_PUSH(processes, process);
    }
}

uint64_t process_start_ticks(pid_t pid)
{
    struct process process;
    return read_process((uint32_t)pid, &process) ? process.start_ticks : 0;
}

bool process_is_running(pid_t pid, uint64_t start_ticks)
{
    struct process process;
    return read_process((uint32_t)pid, &process) && process.start_ticks == start_ticks && !process.dead;
}

bool process_is_below(pid_t pid, pid_t ancestor)
{
    struct process process = {.parent = (uint32_t)pid};
    while (process.parent > 1 && read_process(process.parent, &process))
        if (process.parent == (uint32_t)ancestor)
            return true;
    return false;
}

/* The sum of the numbers after some labels in one of the process's files. */
static uint64_t read_labelled(pid_t pid, const char *file, const char *const *labels, size_t count)
{
    SCOPED(arena, arena);
    SCOPED(buf, text);
    uint64_t sum = 0;
    file_read(arena_printf(&arena, "/proc/%d/%s", pid, file), SIZE_MAX, &text);
    for (size_t i = 0; i < count; i++) {
        const char *at = strstr(buf_text(&text), labels[i]);
        sum += at ? strtoull(at + strlen(labels[i]), NULL, 10) : 0;
    }
    return sum;
}

const char *process_name(struct arena *arena, pid_t pid, uid_t *uid)
{
    SCOPED(buf, text);
    *uid = (uid_t)read_labelled(pid, "status", (const char *[]){"\nUid:"}, 1);
    file_read(arena_printf(arena, "/proc/%d/comm", pid), SIZE_MAX, &text);
    return arena_copy(arena, buf_text(&text), text.size - (text.size > 0));
}

bool process_measure(pid_t pid, struct process_use *use)
{
    struct process process;
    if (!read_process((uint32_t)pid, &process))
        return false;
    *use = process.use;
    use->parent = process.parent;
    return true;
}

static bool waits_in_kernel(pid_t pid)
{
    SCOPED(arena, arena);
    SCOPED(words, threads);
    dir_list(&arena, arena_printf(&arena, "/proc/%d/task", pid), &threads);
    VEC_EACH (thread, &threads) {
        SCOPED(buf, text);
        file_read(arena_printf(&arena, "/proc/%d/task/%s/status", pid, *thread), SIZE_MAX, &text);
        if (strstr(buf_text(&text), "\nState:\tD"))
            return true;
    }
    return false;
}

/* A thread that waits for a hung file system may hold the lock that smaps_rollup needs. */
uint64_t process_own_memory_kb(pid_t pid)
{
    if (waits_in_kernel(pid))
        return read_labelled(pid, "status", (const char *[]){"\nRssAnon:", "\nRssShmem:"}, 2);
    return read_labelled(pid, "smaps_rollup", (const char *[]){"\nPss_Anon:", "\nPss_Shmem:"}, 2);
}

static void add_listed_children(uint32_t pid, struct numbers *pids)
{
    SCOPED(arena, arena);
    SCOPED(words, threads);
    dir_list(&arena, arena_printf(&arena, "/proc/%u/task", pid), &threads);
    VEC_EACH (thread, &threads) {
        SCOPED(buf, text);
        file_read(arena_printf(&arena, "/proc/%u/task/%s/children", pid, *thread), SIZE_MAX, &text);
        uint64_t child;
        for (const char *at = buf_text(&text); scan_number(&at, INT32_MAX, &child); scan_byte(&at, ' '))
            VEC_PUSH(pids, (uint32_t)child);
    }
}

void process_descendants_with_parents(pid_t pid, struct numbers *pids, struct numbers *parents)
{
    /* Listing children is an optional feature of the kernel. Without it, every process has to be read. */
    bool listed = access("/proc/thread-self/children", R_OK) == 0;
    struct processes all = {0};
    if (!listed)
        list_processes(&all);
    uint32_t parent = (uint32_t)pid;
    for (size_t next = pids->count;; parent = pids->items[next++]) {
        size_t first_child = pids->count;
        if (listed)
            add_listed_children(parent, pids);
        VEC_EACH (process, &all)
            if (process->parent == parent)
                VEC_PUSH(pids, process->pid);
        for (size_t i = first_child; i < pids->count; i++)
            VEC_PUSH(parents, parent);
        if (next == pids->count)
            break;
    }
    VEC_FREE(&all);
}

void process_descendants(pid_t pid, struct numbers *pids)
{
    SCOPED(numbers, parents);
    process_descendants_with_parents(pid, pids, &parents);
}

void process_session_members(pid_t session, struct numbers *pids)
{
    struct processes all = {0};
    list_processes(&all);
    VEC_EACH (process, &all)
        if (process->session == (uint32_t)session && !process->dead)
            VEC_PUSH(pids, process->pid);
    VEC_FREE(&all);
}

bool process_is_being_killed(pid_t pid)
{
    SCOPED(arena, arena);
    SCOPED(buf, text);
    file_read(arena_printf(&arena, "/proc/%d/status", pid), SIZE_MAX, &text);
    const char *pending = strstr(buf_text(&text), "\nShdPnd:");
    return !pending || strtoull(pending + strlen("\nShdPnd:"), NULL, 16) >> (SIGKILL - 1) & 1;
}

/* It names no program, since everyone can read why a node is drained. */
void process_format_survivors(struct buf *out, const struct numbers *pids, uint32_t seconds)
{
    buf_printf(out, "process %u", pids->items[0]);
    if (pids->count > 1)
        buf_printf(out, " and %zu more", pids->count - 1);
    buf_printf(out, " outlived SIGKILL by %u s", seconds);
}

const char *process_cgroups(struct arena *arena, pid_t pid)
{
    SCOPED(buf, text);
    bool is_read = file_read(arena_printf(arena, "/proc/%d/cgroup", pid), 1 << 16, &text);
    return is_read ? arena_strdup(arena, buf_text(&text)) : "";
}

bool cgroups_include(const char *cgroups, const char *name)
{
    for (const char *at = cgroups; *name && (at = strstr(at, name)); at++) {
        char after = at[strlen(name)];
        if (at > cgroups && at[-1] == '/' && (after == '/' || after == '\n'))
            return true;
    }
    return false;
}

bool process_is_in_cgroup(pid_t pid, const char *name)
{
    SCOPED(arena, arena);
    return *name && cgroups_include(process_cgroups(&arena, pid), name);
}
