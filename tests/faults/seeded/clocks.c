/* The probe's own code on emulated cards. The linker sends its questions about processes here, and its writes, so that
 * it can be killed between any two of them. */
#include <unistd.h>

#include "daemon/probe/claims.h"
#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "world.h"

enum { ROUND_MS = 5 * SECOND };

static struct machine_model *here;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
bool __real_file_replace_bytes(const char *path, const void *data, size_t size, mode_t mode);
bool __wrap_file_replace_bytes(const char *path, const void *data, size_t size, mode_t mode);
bool __wrap_file_replace(const char *path, const char *text, mode_t mode);
bool __wrap_process_is_running(pid_t pid, uint64_t start_ticks);
uint64_t __wrap_process_start_ticks(pid_t pid);
const char *__wrap_machine_boot_id(struct arena *arena);

bool __wrap_file_replace_bytes(const char *path, const void *data, size_t size, mode_t mode)
{
    if (here && here->writes_left && !--here->writes_left)
        here->probe_is_killed = true;
    return (here && here->probe_is_killed) || __real_file_replace_bytes(path, data, size, mode);
}

bool __wrap_file_replace(const char *path, const char *text, mode_t mode)
{
    return __wrap_file_replace_bytes(path, text, strlen(text), mode);
}

bool __wrap_process_is_running(pid_t pid, UNUSED uint64_t start_ticks)
{
    VEC_EACH (run, &here->runs)
        if ((*run)->pid == pid)
            return (*run)->is_alive;
    return false;
}

uint64_t __wrap_process_start_ticks(UNUSED pid_t pid)
{
    return 1;
}

const char *__wrap_machine_boot_id(UNUSED struct arena *arena)
{
    return here->boot_id;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void do_round(void *subject);

static void drop_probe(struct machine_model *node)
{
    if (node->probe)
        probe_done(node->probe);
    free(node->probe);
    node->probe = NULL;
    node->probe_is_killed = false;
    node->writes_left = 0;
}

static void finish_work(struct machine_model *node)
{
    struct error err;
    ledger_save(node->probe->ledger, &err);
    if (node->probe_is_killed) {
        note("the probe of %s is killed", node->name);
        drop_probe(node);
        alarm_set(&node->round, delay(100), do_round, node);
    } else if (ledger_claim_count(node->probe->ledger)) {
        alarm_set(&node->round, ROUND_MS, do_round, node);
    }
    here = NULL;
}

/* Supervisors repeat their claims to a new probe, which only an agent can start. */
static void do_round(void *subject)
{
    struct machine_model *node = subject;
    bool is_new = !node->probe;
    if (is_new && !(node->agent && node->setup))
        return;
    here = node;
    if (is_new) {
        node->probe = xcalloc(1, sizeof(*node->probe));
        *node->probe = probe_open(node->dir, NULL, NULL);
        survey_set_up(node->probe->survey, node->setup);
    }
    probe_do_round(node->probe);
    finish_work(node);
    VEC_EACH (run, &node->runs)
        if (is_new && (*run)->is_alive && (*run)->launch && !(*run)->has_ended)
            clocks_claim(*run, CLAIM__ACTION__BEGIN);
}

void clocks_take_setup(struct machine_model *node, const NodeSetup *setup)
{
    record_free(node->setup);
    node->setup = record_clone(setup);
    do_round(node);
}

bool clocks_claim(const struct run *run, Claim__Action verb)
{
    SCOPED(arena, arena);
    const NodeAlloc *node_alloc = run->launch->allocation->job->node_allocs[run->launch->node_index];
    Claim claim = CLAIM__INIT;
    claim.action = verb;
    claim.step = STEP_BATCH;
    claim.tuning = run->launch->tuning;
    claim.gpus = node_alloc->gpus;
    claim.n_gpus = node_alloc->n_gpus;
    if (!run->node->probe || !claim.tuning)
        return !claim.tuning;
    here = run->node;
    claim_handle(here->probe->survey, here->probe->ledger, run->pid, &claim, &arena, &(ClaimAnswer)CLAIM_ANSWER__INIT);
    finish_work(run->node);
    return run->node->probe;
}

void clocks_lose_supervisor(const struct run *run)
{
    if (!run->node->probe || !run->launch || !run->launch->tuning)
        return;
    here = run->node;
    claims_sweep(here->probe->survey, here->probe->ledger, run->pid);
    finish_work(run->node);
}

void clocks_kill_probe(struct machine_model *node)
{
    node->writes_left = 1 + roll(12);
}

static const char *card_dir(struct arena *arena, const struct machine_model *node, size_t gpu)
{
    return path_join(arena, node->dir, node->setup->emulated_uuids[gpu]);
}

void clocks_power_off(struct machine_model *node)
{
    SCOPED(arena, arena);
    drop_probe(node);
    alarm_clear(&node->round);
    for (size_t gpu = 0; node->setup && gpu < GPUS; gpu++) {
        unlink(path_join(&arena, card_dir(&arena, node, gpu), "core_mhz"));
        unlink(path_join(&arena, card_dir(&arena, node, gpu), "power_limit_mw"));
    }
}

static uint64_t setting(const char *dir, const char *name, uint64_t usual)
{
    uint64_t value;
    return sysfs_number(dir, name, &value) ? value : usual;
}

bool clocks_are(const struct machine_model *node, size_t gpu, const Tuning *tuning)
{
    SCOPED(arena, arena);
    const char *dir = card_dir(&arena, node, gpu);
    uint64_t mhz = tuning && *tuning->freq ? strtoul(tuning->freq, NULL, 10) : DEFAULT_MHZ;
    uint64_t mw = tuning && tuning->power_w ? (uint64_t)tuning->power_w * 1000 : DEFAULT_MW;
    return setting(dir, "core_mhz", DEFAULT_MHZ) == mhz && setting(dir, "power_limit_mw", DEFAULT_MW) == mw;
}
