#include "daemon/supervisor/confine/memory_pool.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/pidfd.h"
#include "lib/base/procfs.h"

#define ASKED "asked."
#define POOLED "pooled."

struct memory_pool {
    const struct run *run;
    struct arena arena;
    struct cgroup group;
    const char *job_name;
    const char *accounts_dir;
    const char *file; /* this job's, while it is in the accounts; or NULL */
    uint64_t used_mb; /* as that file has it */
};

struct account {
    const char *pooled_name; /* of the job's cgroup; NULL if the job asked for its memory */
    pid_t supervisor;
    uint64_t start_ticks;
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

struct memory_pool *memory_pool_new(const struct run *run, const struct cgroup *group, const char *job_name)
{
    struct memory_pool *pool = xcalloc(1, sizeof(*pool));
    *pool = (struct memory_pool){.run = run, .group = *group, .job_name = job_name};
    pool->accounts_dir = path_join(&pool->arena, run->node->dir, "memory");
    return pool;
}

void memory_pool_free(struct memory_pool *pool)
{
    arena_done(&pool->arena);
    free(pool);
}

/* A node whose config gives no RealMemory counts as having 1 MB, which says nothing of what it has. */
static bool node_has_pool(const struct memory_pool *pool)
{
    const Confinement *site = pool->run->launch->confinement;
    return site && site->node_mb > 1 && pool->job_name;
}

/* Where the site holds no job to its memory, jobs may use all that the machine has, whatever the config offers. */
static uint64_t node_memory_mb(const Launch *launch)
{
    const Confinement *site = launch->confinement;
    if (site->ram || site->swap || launch->over_memory_kill)
        return site->node_mb;
    return MAX(site->node_mb, machine_memory_mb());
}

bool memory_pool_has_job(const struct memory_pool *pool)
{
    return node_has_pool(pool) && !run_asked_for_memory(pool->run);
}

static int lock_accounts(const struct memory_pool *pool)
{
    SCOPED(arena, arena);
    return file_lock(path_join(&arena, pool->run->node->dir, "memory.lock"));
}

static bool write_account(const struct memory_pool *pool)
{
    SCOPED(buf, text);
    pid_t pid = getpid();
    buf_printf(&text, "%d %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", pid, process_start_ticks(pid),
               pool->run->node_alloc->mem_mb, pool->used_mb);
    return file_replace(pool->file, text.data, 0600);
}

static bool parse_account(const char *at, struct account *account)
{
    uint64_t pid;
    if (!scan_number(&at, INT32_MAX, &pid))
        return false;
    account->supervisor = (pid_t)pid;
    uint64_t *rest[] = {&account->start_ticks, &account->share_mb, &account->used_mb};
    for (size_t i = 0; i < COUNT(rest); i++)
        if (!scan_byte(&at, ' ') || !scan_number(&at, UINT64_MAX, rest[i]))
            return false;
    return true;
}

/* Removes the file if it counts for nothing. */
static bool read_account(const char *path, struct account *account)
{
    SCOPED(buf, text);
    if (!file_read(path, 256, &text))
        return false;
    if (parse_account(buf_text(&text), account) && process_is_running(account->supervisor, account->start_ticks))
        return true;
    unlink(path);
    return false;
}

static bool has_kind(const struct accounts *accounts, const char *kind)
{
    VEC_EACH (name, &accounts->names)
        if (text_after(*name, kind))
            return true;
    return false;
}

/* The files are read only if there are jobs of both kinds. */
static void read_accounts(const struct memory_pool *pool, struct accounts *accounts)
{
    dir_list(&accounts->arena, pool->accounts_dir, &accounts->names);
    if (!has_kind(accounts, ASKED) || !has_kind(accounts, POOLED))
        return;
    uint64_t asked_mb = 0;
    VEC_EACH (name, &accounts->names) {
        struct account account = {.pooled_name = text_after(*name, POOLED)};
        if (!read_account(path_join(&accounts->arena, pool->accounts_dir, *name), &account))
            continue;
        if (account.pooled_name) {
            accounts->shares_mb += account.share_mb;
            VEC_PUSH(&accounts->pooled, account);
        } else {
            asked_mb += account.share_mb;
        }
    }
    if (!asked_mb)
        return;
    /* The shares fit in what is left, unless the node has been made smaller since the jobs started. */
    uint64_t node_mb = node_memory_mb(pool->run->launch);
    uint64_t left_mb = node_mb - MIN(asked_mb, node_mb);
    accounts->limit_mb = MAX(left_mb, MAX(accounts->shares_mb, 1));
}

/* NULL if every job is within its share. */
static const struct account *find_furthest_past(const struct accounts *accounts)
{
    const struct account *worst = NULL;
    uint64_t worst_excess_mb = 0;
    VEC_EACH (account, &accounts->pooled) {
        if (account->used_mb > account->share_mb + worst_excess_mb) {
            worst_excess_mb = account->used_mb - account->share_mb;
            worst = account;
        }
    }
    return worst;
}

static void ask_to_give_back(const struct account *account)
{
    SCOPED(pidfd, supervisor);
    if (pidfd_pin(&supervisor, account->supervisor) && process_is_running(account->supervisor, account->start_ticks))
        pidfd_signal(&supervisor, MEMORY_POOL_SIGNAL);
}

enum settling { SETTLED, MAKING_ROOM, NO_ROOM };

/* Gives the pool's cgroup the limit that the accounts call for. */
static enum settling settle(const struct memory_pool *pool)
{
    const char *dir = pool->group.dirs[CGROUP_MEMORY];
    if (!dir || access(dir, F_OK) != 0)
        return SETTLED;
    SCOPED(accounts, accounts);
    UNUSED SCOPED_FD lock = lock_accounts(pool);
    read_accounts(pool, &accounts);
    if (!has_kind(&accounts, POOLED) || (accounts.limit_mb && !accounts.pooled.count)) {
        rmdir(dir);
        return SETTLED;
    }

    /* A job's share is the last to be reclaimed only if its parent's is too. */
    struct error ignored;
    uint64_t kept_mb = accounts.limit_mb ? accounts.shares_mb : pool->run->launch->confinement->node_mb;
    cgroup_set_memory(&pool->group, (struct memory_limits){.kept_mb = kept_mb, .swappiness = -1}, &ignored);
    if (cgroup_change_ram(dir, accounts.limit_mb))
        return SETTLED;
    if (!accounts.limit_mb || cgroup_used_kb(dir) <= accounts.limit_mb * 1024) /* files are still being written out */
        return MAKING_ROOM;

    VEC_EACH (account, &accounts.pooled)
        account->used_mb = cgroup_used_kb(path_join(&accounts.arena, dir, account->pooled_name)) / 1024;
    const struct account *worst = find_furthest_past(&accounts);
    if (!worst)
        return NO_ROOM;
    ask_to_give_back(worst);
    return MAKING_ROOM;
}

/* No kill frees what was left in /dev/shm, so the job may have to start without. */
static void make_room(const struct memory_pool *pool)
{
    enum { PAUSE_MS = 50, PATIENCE_MS = 30000 };
    int64_t until_ms = clock_steady_ms() + PATIENCE_MS;
    enum settling state;
    while ((state = settle(pool)) == MAKING_ROOM && clock_steady_ms() < until_ms)
        poll(NULL, 0, PAUSE_MS);
    if (state != SETTLED)
        log_line("job %u starts, though jobs that named no memory have not given back enough", pool->run->job->id);
}

static bool open_account(struct memory_pool *pool, struct error *err)
{
    bool is_pooled = memory_pool_has_job(pool);
    pool->file = arena_printf(&pool->arena, "%s/%s%s", pool->accounts_dir, is_pooled ? POOLED : ASKED, pool->job_name);
    SCOPED_FD lock = lock_accounts(pool);
    if (lock < 0 || !dir_make(pool->accounts_dir, 0700) || !write_account(pool))
        return FAIL(err, "cannot write in %s: %s", pool->accounts_dir, strerror(errno));
    return !is_pooled || cgroup_make_shared(&pool->group, err);
}

bool memory_pool_enter(struct memory_pool *pool, struct error *err)
{
    if (!node_has_pool(pool))
        return true;
    if (!open_account(pool, err))
        return false;
    if (memory_pool_has_job(pool))
        settle(pool);
    else
        make_room(pool);
    return true;
}

void memory_pool_leave(struct memory_pool *pool)
{
    if (!pool->file)
        return;
    unlink(pool->file);
    pool->file = NULL;
    settle(pool);
}

void memory_pool_review(const struct memory_pool *pool)
{
    if (pool->file && memory_pool_has_job(pool))
        settle(pool);
}

bool memory_pool_is_overdrawn(struct memory_pool *pool, uint64_t used_mb)
{
    if (!pool->file)
        return false;
    bool is_past_share = used_mb > pool->run->node_alloc->mem_mb;
    if (used_mb == pool->used_mb && !is_past_share)
        return false;
    UNUSED SCOPED_FD lock = lock_accounts(pool);
    pool->used_mb = used_mb;
    write_account(pool);
    if (!is_past_share)
        return false;

    SCOPED(accounts, accounts);
    read_accounts(pool, &accounts);
    uint64_t total_mb = 0;
    VEC_EACH (account, &accounts.pooled)
        total_mb += account->used_mb;
    if (!accounts.limit_mb || total_mb <= accounts.limit_mb)
        return false;
    const struct account *worst = find_furthest_past(&accounts);
    return worst && worst->supervisor == getpid();
}
