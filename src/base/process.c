#include "base/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

void process_reset_signals(void)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct process {
    uint32_t pid, parent, session;
    uint64_t start_ticks;
    bool dead;
};

struct processes {
    struct process *items;
    size_t count, room;
};

/* The fields are described in proc(5). The name before them may hold any character. */
static bool read_process(uint32_t pid, struct process *process)
{
    enum { STATE, PARENT, GROUP, SESSION, THREADS = 17, START = 19 };
    SCOPED(arena, arena);
    SCOPED(buf, text);
    SCOPED(words, fields);
    if (!file_read(arena_printf(&arena, "/proc/%u/stat", pid), 4096, &text) || !strrchr(buf_text(&text), ')'))
        return false;
    text_split(&arena, strrchr(buf_text(&text), ')') + 1, " ", &fields);
    if (fields.count <= START)
        return false;
    /* A process whose first thread has ended shows as a zombie while the others run. */
    *process =
        (struct process){.pid = pid, .dead = strchr("ZX", *fields.items[STATE]) && streq(fields.items[THREADS], "1")};
    return parse_u32(fields.items[PARENT], &process->parent) && parse_u32(fields.items[SESSION], &process->session) &&
           scan_number(&fields.items[START], UINT64_MAX, &process->start_ticks);
}

static void list_processes(struct processes *processes)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    folder_list(&arena, "/proc", &names);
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

static void add_listed_children(uint32_t pid, struct numbers *pids)
{
    SCOPED(arena, arena);
    SCOPED(words, threads);
    folder_list(&arena, arena_printf(&arena, "/proc/%u/task", pid), &threads);
    VEC_EACH (thread, &threads) {
        SCOPED(buf, text);
        file_read(arena_printf(&arena, "/proc/%u/task/%s/children", pid, *thread), SIZE_MAX, &text);
        uint64_t child;
        for (const char *at = buf_text(&text); scan_number(&at, INT32_MAX, &child); scan_byte(&at, ' '))
            VEC_PUSH(pids, (uint32_t)child);
    }
}

void process_descendants(pid_t pid, struct numbers *pids)
{
    /* Listing children is an optional feature of the kernel. Without it, every process has to be read. */
    bool listed = access("/proc/thread-self/children", R_OK) == 0;
    struct processes all = {0};
    if (!listed)
        list_processes(&all);
    uint32_t parent = (uint32_t)pid;
    for (size_t next = pids->count;; parent = pids->items[next++]) {
        if (listed)
            add_listed_children(parent, pids);
        VEC_EACH (process, &all)
            if (process->parent == parent)
                VEC_PUSH(pids, process->pid);
        if (next == pids->count)
            break;
    }
    VEC_FREE(&all);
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

bool process_await_end(pid_t pid, int timeout_ms)
{
    SCOPED_FD fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

const char *machine_boot_id(struct arena *arena)
{
    SCOPED(buf, text);
    file_read("/proc/sys/kernel/random/boot_id", 64, &text);
    return arena_copy(arena, buf_text(&text), strcspn(buf_text(&text), "\n"));
}
