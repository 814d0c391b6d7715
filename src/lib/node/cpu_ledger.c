#include "lib/node/cpu_ledger.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/map.h"
#include "lib/base/procfs.h"
#include "lib/model/record.h"
#include "lib/node/cpu_policy.h"

enum { LARGEST_LEDGER = 64 << 20 };

/* The ledger while it is locked. */
struct book {
    struct arena arena;
    const char *path;
    int lock;
    VEC(CpuPolicy *) policies;
    struct map by_dir;
};

static void book_done(struct book *book)
{
    fd_close(&book->lock);
    map_clear(&book->by_dir, NULL);
    VEC_FREE(&book->policies);
    arena_done(&book->arena);
}

static const char *ledger_path(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "cpu.ledger");
}

static void add_policy(struct book *book, CpuPolicy *policy)
{
    VEC_PUSH(&book->policies, policy);
    map_put_text(&book->by_dir, policy->dir, policy);
}

/* One that cannot be made out has been cut short by a power cut. */
static bool open_book(struct book *book, const char *node_dir, struct error *err)
{
    SCOPED(buf, bytes);
    book->path = ledger_path(&book->arena, node_dir);
    book->lock = file_lock(path_join(&book->arena, node_dir, "cpu.lock"));
    if (book->lock < 0 || (!file_read(book->path, LARGEST_LEDGER, &bytes) && errno != ENOENT))
        return FAIL(err, "cannot read %s: %s", book->path, strerror(errno));
    const CpuLedger *ledger = record_unpack(&cpu_ledger__descriptor, &book->arena, buf_text(&bytes), bytes.size);
    if (!ledger || !streq(ledger->boot_id, machine_boot_id(&book->arena)))
        return true;
    for (size_t i = 0; i < ledger->n_policies; i++)
        if (ledger->policies[i]->before)
            add_policy(book, ledger->policies[i]);
    return true;
}

static bool save_book(struct book *book, struct error *err)
{
    SCOPED(buf, bytes);
    CpuLedger ledger = CPU_LEDGER__INIT;
    ledger.boot_id = (char *)machine_boot_id(&book->arena);
    ledger.policies = ARENA_NEW(&book->arena, CpuPolicy *, book->policies.count);
    VEC_EACH (policy, &book->policies)
        if ((*policy)->n_holds || !(*policy)->is_settled)
            ledger.policies[ledger.n_policies++] = *policy;
    record_pack(&bytes, &ledger);
    if (ledger.n_policies ? file_replace_bytes(book->path, bytes.data, bytes.size, 0600)
                          : unlink(book->path) == 0 || errno == ENOENT)
        return true;
    return FAIL(err, "cannot write %s: %s", book->path, strerror(errno));
}

/* ---- Holds ---- */

/* A supervisor's holds mostly follow each other, so the last answer is kept. */
struct liveness {
    const CpuHold *asked;
    bool is_alive;
};

static bool is_alive(struct liveness *last, const CpuHold *hold)
{
    if (!last->asked || last->asked->supervisor != hold->supervisor ||
        last->asked->supervisor_start != hold->supervisor_start)
        *last = (struct liveness){hold, process_is_running((pid_t)hold->supervisor, hold->supervisor_start)};
    return last->is_alive;
}

/* Those of supervisors that have gone, and this one's for `*step_id` unless that is NULL. */
static void drop_holds(struct book *book, const uint32_t *step_id)
{
    struct liveness last = {0};
    uint32_t self = (uint32_t)getpid();
    VEC_EACH (each, &book->policies) {
        CpuPolicy *policy = *each;
        size_t kept = 0;
        for (size_t i = 0; i < policy->n_holds; i++) {
            CpuHold *hold = policy->holds[i];
            bool is_released = step_id && hold->supervisor == self && hold->step == *step_id;
            if (hold->wanted && !is_released && is_alive(&last, hold))
                policy->holds[kept++] = hold;
        }
        policy->is_settled &= kept == policy->n_holds;
        policy->n_holds = kept;
    }
}

static CpuSettings settings_of(const CpuPolicy *policy)
{
    CpuSettings settings = *policy->before;
    const CpuSettings *wanted = policy->before;
    for (size_t i = 0; i < policy->n_holds; i++)
        if (!policy->holds[i]->is_paused)
            wanted = policy->holds[i]->wanted;
    if (*wanted->governor) {
        settings.governor = wanted->governor;
        settings.speed_khz = wanted->speed_khz;
    }
    if (wanted->most_khz) {
        settings.least_khz = wanted->least_khz;
        settings.most_khz = wanted->most_khz;
    }
    return settings;
}

static bool write_policies(struct book *book, struct error *err)
{
    bool ok = true;
    VEC_EACH (policy, &book->policies) {
        CpuSettings settings = settings_of(*policy);
        if (!(*policy)->is_settled)
            (*policy)->is_settled = cpu_policy_write((*policy)->dir, &settings, err);
        ok &= (*policy)->is_settled;
    }
    return save_book(book, err) && ok;
}

static CpuPolicy *policy_at(struct book *book, const char *dir)
{
    CpuPolicy *policy = map_get_text(&book->by_dir, dir);
    if (policy)
        return policy;
    policy = ARENA_NEW(&book->arena, CpuPolicy, 1);
    cpu_policy__init(policy);
    policy->dir = (char *)dir;
    policy->before = ARENA_NEW(&book->arena, CpuSettings, 1);
    cpu_settings__init(policy->before);
    policy->is_settled = true;
    add_policy(book, policy);
    return policy;
}

static bool is_within(const char *dir, const struct numbers *job_cpus, struct error *err)
{
    SCOPED(numbers, cpus);
    cpu_policy_list_cpus(dir, &cpus);
    VEC_EACH (cpu, &cpus)
        if (!numbers_has(job_cpus, *cpu))
            return FAIL(err, "one of its CPUs shares a clock with CPU %u, which is not the job's", *cpu);
    return true;
}

/* `holder` lacks only what is wanted. */
static bool add_hold(struct book *book, const char *dir, const CpuHold *holder, const struct cpu_freq *freq,
                     struct error *err)
{
    struct arena *arena = &book->arena;
    CpuPolicy *policy = policy_at(book, dir);
    const CpuHold *last = policy->n_holds ? policy->holds[policy->n_holds - 1] : NULL;
    if (last && last->supervisor == holder->supervisor && last->step == holder->step) /* by another of its CPUs */
        return true;
    CpuHold *hold = arena_copy(arena, holder, sizeof(*holder));
    hold->wanted = ARENA_NEW(arena, CpuSettings, 1);
    if (!cpu_policy_plan(arena, dir, freq, hold->wanted, err) ||
        !cpu_policy_remember(arena, dir, hold->wanted, policy->before, err))
        return false;
    CpuHold **holds = ARENA_NEW(arena, CpuHold *, policy->n_holds + 1);
    for (size_t i = 0; i < policy->n_holds; i++)
        holds[i] = policy->holds[i];
    holds[policy->n_holds++] = hold;
    policy->holds = holds;
    policy->is_settled = false;
    return true;
}

bool cpu_ledger_hold(const char *node_dir, uint32_t step_id, const struct cpu_freq *freq, const struct numbers *cpus,
                     const struct numbers *job_cpus, struct error *err)
{
    SCOPED(book, book);
    if (!open_book(&book, node_dir, err))
        return false;
    drop_holds(&book, NULL);
    CpuHold holder = CPU_HOLD__INIT;
    holder.supervisor = (uint32_t)getpid();
    holder.supervisor_start = process_start_ticks(getpid());
    holder.step = step_id;
    bool ok = true;
    VEC_EACH (cpu, cpus) {
        const char *dir = cpu_policy_find(&book.arena, *cpu);
        if (dir)
            ok = is_within(dir, job_cpus, err) && add_hold(&book, dir, &holder, freq, err) && ok;
        else
            ok = FAIL(err, "the kernel has no driver that sets the clock of CPU %u", *cpu);
    }
    return save_book(&book, err) && write_policies(&book, err) && ok;
}

static void pause_own_holds(struct book *book, bool is_paused)
{
    uint32_t self = (uint32_t)getpid();
    VEC_EACH (each, &book->policies) {
        CpuPolicy *policy = *each;
        for (size_t i = 0; i < policy->n_holds; i++) {
            if (policy->holds[i]->supervisor != self || policy->holds[i]->is_paused == is_paused)
                continue;
            policy->holds[i]->is_paused = is_paused;
            policy->is_settled = false;
        }
    }
}

/* Either pointer may be NULL. */
static void revise(const char *node_dir, const uint32_t *released_step, const bool *is_paused)
{
    SCOPED(book, book);
    struct error err;
    book.lock = -1;
    if (!path_may_exist(ledger_path(&book.arena, node_dir)))
        return;
    bool is_open = open_book(&book, node_dir, &err);
    drop_holds(&book, released_step);
    if (is_paused)
        pause_own_holds(&book, *is_paused);
    if (!is_open || !write_policies(&book, &err))
        log_line("CPU clocks have not been put back: %s", err.text);
}

void cpu_ledger_release(const char *node_dir, uint32_t step_id)
{
    revise(node_dir, &step_id, NULL);
}

void cpu_ledger_pause(const char *node_dir, bool is_paused)
{
    revise(node_dir, NULL, &is_paused);
}

void cpu_ledger_settle(const char *node_dir)
{
    revise(node_dir, NULL, NULL);
}
