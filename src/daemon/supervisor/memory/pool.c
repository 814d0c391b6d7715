/* Keeping the jobs that named no amount of memory from taking what other jobs asked for.
 *
 * Such a job may use more than its share. All of them on a node draw on one pool, which is the node's memory less what
 * the other jobs there asked for. With no such other job the pool has no limit.
 *
 * The supervisors keep the accounts between them, in the node's directory `memory`. Each job has a file there while it
 * has processes, named asked.CGROUP or pooled.CGROUP, which holds "PID START SHARE_MB USED_MB" of its supervisor and
 * itself. Changes are made under a lock. A file whose supervisor has died counts for nothing.
 *
 * With a memory cgroup, the pooled jobs lie below one group, which has the limit. A job that asked lowers it before it
 * starts. Without, each pooled job records its use every second. Either way, if the pool is too full then the job that
 * is furthest past its share loses its largest process. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/procfs.h"

#define ASKED "asked."
#define POOLED "pooled."

struct account {
    const char *name; /* of the job's cgroup */
    pid_t supervisor;
    uint64_t share_mb, used_mb;
};

struct accounts {
    struct arena arena;
    struct words names;
    VEC(struct account) pooled;
    uint64_t limit_mb;  /* of the pool; 0 for none */
    uint64_t shares_mb; /* of the pooled jobs */
};

static void accounts_done(struct accounts *accounts)
{
    VEC_FREE(&accounts->pooled);
    words_done(&accounts->names);
    arena_done(&accounts->arena);
}

/* A node whose config gives no RealMemory counts as having 1 MB, which says nothing of what it has. */
static bool node_has_pool(const struct supervisor *supervisor)
{
    const Confinement *site = supervisor->launch->confinement;
    return site && site->node_mb > 1 && supervisor->group_name;
}

/* Where the site holds no job to its memory, they may use all that the machine has, whatever the config offers. */
static uint64_t memory_of_node_mb(const struct supervisor *supervisor)
{
    const Confinement *site = supervisor->launch->confinement;
    bool is_held = site->ram || site->swap || supervisor->launch->over_memory_kill;
    return is_held ? site->node_mb : MAX(site->node_mb, machine_memory_mb());
}

bool pool_has_job(const struct supervisor *supervisor)
{
    return node_has_pool(supervisor) && supervisor->job->mem_basis == MEMORY_BASIS__UNSET;
}

static const char *accounts_dir(struct arena *arena, const struct supervisor *supervisor)
{
    return path_join(arena, supervisor->dir, "memory");
}

static int lock_accounts(const struct supervisor *supervisor)
{
    SCOPED(arena, arena);
    return file_lock(path_join(&arena, supervisor->dir, "memory.lock"));
}

static bool write_account(const struct supervisor *supervisor)
{
    SCOPED(buf, text);
    buf_printf(&text, "%d %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", getpid(), process_start_ticks(getpid()),
               supervisor->node_alloc->mem_mb, supervisor->pool.used_mb);
    return file_replace(supervisor->pool.file, text.data, 0600);
}

static bool read_account(const char *path, struct account *account)
{
    SCOPED(buf, text);
    uint64_t pid, start;
    if (!file_read(path, 256, &text))
        return false;
    const char *at = buf_text(&text);
    if (!scan_number(&at, INT32_MAX, &pid) || !scan_byte(&at, ' ') || !scan_number(&at, UINT64_MAX, &start) ||
        !scan_byte(&at, ' ') || !scan_number(&at, UINT64_MAX, &account->share_mb) || !scan_byte(&at, ' ') ||
        !scan_number(&at, UINT64_MAX, &account->used_mb) || !process_is_running((pid_t)pid, start)) {
        unlink(path);
        return false;
    }
    account->supervisor = (pid_t)pid;
    return true;
}

static bool has_kind(const struct accounts *accounts, const char *kind)
{
    VEC_EACH (name, &accounts->names)
        if (text_after(*name, kind))
            return true;
    return false;
}

/* The files are read only if there are jobs of both kinds. */
static void read_accounts(const struct supervisor *supervisor, struct accounts *accounts)
{
    const char *dir = accounts_dir(&accounts->arena, supervisor);
    uint64_t node_mb = memory_of_node_mb(supervisor), asked_mb = 0;
    dir_list(&accounts->arena, dir, &accounts->names);
    if (!has_kind(accounts, ASKED) || !has_kind(accounts, POOLED))
        return;
    VEC_EACH (name, &accounts->names) {
        struct account account = {.name = text_after(*name, POOLED)};
        if (!read_account(path_join(&accounts->arena, dir, *name), &account))
            continue;
        if (account.name) {
            accounts->shares_mb += account.share_mb;
            VEC_PUSH(&accounts->pooled, account);
        } else {
            asked_mb += account.share_mb;
        }
    }
    /* The shares fit in what is left, unless the node has been made smaller since the jobs started. */
    if (asked_mb)
        accounts->limit_mb = MAX(node_mb - MIN(asked_mb, node_mb), MAX(accounts->shares_mb, 1));
}

/* NULL if every job is within its share. */
static const struct account *find_furthest_past(const struct accounts *accounts)
{
    const struct account *worst = NULL;
    uint64_t max_mb = 0;
    VEC_EACH (account, &accounts->pooled) {
        if (account->used_mb > account->share_mb + max_mb) {
            max_mb = account->used_mb - account->share_mb;
            worst = account;
        }
    }
    return worst;
}

enum settling { SETTLED, MAKING_ROOM, NO_ROOM };

/* Gives the pool's cgroup the limit that the accounts call for. */
static enum settling settle(const struct supervisor *supervisor)
{
    SCOPED(accounts, accounts);
    struct error err;
    const struct cgroup *group = &supervisor->pool.group;
    const char *dir = group->dirs[CGROUP_MEMORY];
    if (!dir || access(dir, F_OK) != 0)
        return SETTLED;
    UNUSED SCOPED_FD lock = lock_accounts(supervisor);
    read_accounts(supervisor, &accounts);
    if (!has_kind(&accounts, POOLED) || (accounts.limit_mb && !accounts.pooled.count)) {
        rmdir(dir);
        return SETTLED;
    }
    /* A job's share is the last to be reclaimed only if its parent's is too. */
    uint64_t kept_mb = accounts.limit_mb ? accounts.shares_mb : supervisor->launch->confinement->node_mb;
    cgroup_set_memory(group, (struct memory_limits){.kept_mb = kept_mb, .swappiness = -1}, &err);
    if (cgroup_change_ram(dir, accounts.limit_mb))
        return SETTLED;
    if (!accounts.limit_mb || cgroup_used_kb(dir) <= accounts.limit_mb * 1024) /* files are still being written out */
        return MAKING_ROOM;
    VEC_EACH (account, &accounts.pooled)
        account->used_mb = cgroup_used_kb(path_join(&accounts.arena, dir, account->name)) / 1024;
    const struct account *worst = find_furthest_past(&accounts);
    if (!worst)
        return NO_ROOM;
    kill(worst->supervisor, POOL_SIGNAL);
    return MAKING_ROOM;
}

/* No kill frees what was left in /dev/shm, so the job may have to start without. */
static void make_room(const struct supervisor *supervisor)
{
    enum { PAUSE_MS = 50, PATIENCE_MS = 30000 };
    int64_t until = clock_steady_ms() + PATIENCE_MS;
    enum settling state;
    while ((state = settle(supervisor)) == MAKING_ROOM && clock_steady_ms() < until)
        poll(NULL, 0, PAUSE_MS);
    if (state != SETTLED)
        log_line("job %u starts, though jobs that named no memory have not given back enough", supervisor->job->id);
}

static bool open_account(struct supervisor *supervisor, struct error *err)
{
    const char *dir = accounts_dir(&supervisor->arena, supervisor);
    bool is_pooled = pool_has_job(supervisor);
    supervisor->pool.file =
        arena_printf(&supervisor->arena, "%s/%s%s", dir, is_pooled ? POOLED : ASKED, supervisor->group_name);
    SCOPED_FD lock = lock_accounts(supervisor);
    if (lock < 0 || !dir_make(dir, 0700) || !write_account(supervisor))
        return FAIL(err, "cannot write in %s: %s", dir, strerror(errno));
    return !is_pooled || cgroup_make_shared(&supervisor->pool.group, err);
}

bool pool_enter(struct supervisor *supervisor, struct error *err)
{
    if (!node_has_pool(supervisor))
        return true;
    if (!open_account(supervisor, err))
        return false;
    if (pool_has_job(supervisor))
        settle(supervisor);
    else
        make_room(supervisor);
    return true;
}

void pool_leave(struct supervisor *supervisor)
{
    if (!supervisor->pool.file)
        return;
    unlink(supervisor->pool.file);
    supervisor->pool.file = NULL;
    settle(supervisor);
}

void pool_review(const struct supervisor *supervisor)
{
    if (supervisor->pool.file && pool_has_job(supervisor))
        settle(supervisor);
}

bool pool_is_overdrawn(struct supervisor *supervisor, uint64_t used_mb)
{
    SCOPED(accounts, accounts);
    if (!supervisor->pool.file)
        return false;
    bool is_past_share = used_mb > supervisor->node_alloc->mem_mb;
    if (used_mb == supervisor->pool.used_mb && !is_past_share)
        return false;
    UNUSED SCOPED_FD lock = lock_accounts(supervisor);
    supervisor->pool.used_mb = used_mb;
    write_account(supervisor);
    if (!is_past_share)
        return false;
    read_accounts(supervisor, &accounts);
    uint64_t total_mb = 0;
    VEC_EACH (account, &accounts.pooled)
        total_mb += account->used_mb;
    const struct account *worst = find_furthest_past(&accounts);
    return accounts.limit_mb && total_mb > accounts.limit_mb && worst && worst->supervisor == getpid();
}
