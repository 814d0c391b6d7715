#include "daemon/probe/readings.h"

#include "daemon/probe/faults.h"
#include "lib/base/dates.h"
#include "lib/base/procfs.h"
#include "lib/model/record.h"
#include "lib/model/tenancy.h"

enum { MAX_STRAYS = 8 };

/* A supervisor stays the ancestor of all that its job starts; a login is in its cgroup. In a container the driver gives
 * the host's process ids, which cannot be seen, and those are taken to be the job's. */
static bool is_claimed(const struct ledger *ledger, const char *uuid, uint32_t pid, bool is_visible)
{
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        const ClaimRecord *record = ledger_claim(ledger, i);
        if (claim_find_gpu(record, uuid) < 0)
            continue;
        if (!is_visible || process_is_below((pid_t)pid, (pid_t)record->pid))
            return true;
        if (process_is_in_cgroup((pid_t)pid, record->claim->cgroup))
            return true;
    }
    return false;
}

static void find_strays(const struct ledger *ledger, const struct numbers *pids, GpuReading *reading)
{
    SCOPED(arena, arena);
    while (reading->n_strays)
        record_free(reading->strays[--reading->n_strays]);
    VEC_EACH (pid, pids) {
        uid_t uid = 0;
        const char *name = process_name(&arena, (pid_t)*pid, &uid);
        /* The MPS server stands in for the jobs that it serves. The kernel cuts its name short. */
        if (reading->n_strays == MAX_STRAYS || streq(name, "nvidia-cuda-mps") ||
            is_claimed(ledger, reading->uuid, *pid, *name))
            continue;
        Stray *stray = record_new(&stray__descriptor);
        stray->pid = *pid;
        stray->uid = uid;
        record_set_text(&stray->name, name);
        RECORD_APPEND(reading, strays, stray);
    }
}

/* From the counter, or else from the power that it draws now. False if neither is known. */
static bool energy_since(const CardRecord *record, const struct observation *seen, uint64_t ms, uint64_t *mj)
{
    if (seen->metered && record->metered_case) {
        bool has_started_again = seen->energy_mj < record->energy_mj;
        *mj = has_started_again ? seen->energy_mj : seen->energy_mj - record->energy_mj;
        return true;
    }
    *mj = seen->reading.power_mw * ms / 1000;
    return seen->reading.power_mw != 0;
}

static void add_use(GpuUse *use, const CardRecord *record, const struct observation *seen, uint64_t ms, bool typical)
{
    const GpuReading *reading = &seen->reading;
    uint64_t mj;
    if (energy_since(record, seen, ms, &mj)) {
        use->metered = true;
        use->energy_mj += mj;
    }
    if (typical && reading->timed_case) {
        use->timed_ms += ms;
        use->percent_ms += ms * reading->percent;
        if (!reading->percent)
            use->idle_ms += ms;
    }
    if (typical && reading->sized_case) {
        use->sized = true;
        use->max_mb = MAX(use->max_mb, reading->used_mb);
    }
}

static void keep_figures(CardRecord *record, const struct observation *seen, uint64_t ms, bool typical)
{
    GpuReading *kept = record->reading;
    GpuReading fresh = seen->reading;
    bool idle = fresh.timed_case && !fresh.percent;
    fresh.uuid = kept->uuid;
    fresh.fault = kept->fault;
    fresh.trouble = kept->trouble;
    fresh.wear = kept->wear;
    fresh.strays = kept->strays;
    fresh.n_strays = kept->n_strays;
    fresh.idle_since = kept->idle_since;
    if (typical && !idle)
        fresh.idle_since = 0;
    else if (typical && !kept->idle_since)
        fresh.idle_since = (clock_wall_ms() - (int64_t)ms) / 1000;
    *kept = fresh;
    record->metered_case = seen->metered ? CARD_RECORD__METERED_ENERGY_MJ : CARD_RECORD__METERED__NOT_SET;
    record->energy_mj = seen->energy_mj;
}

bool card_read(struct survey *survey, struct ledger *ledger, const struct card *card, bool typical)
{
    struct observation seen = {.reading = GPU_READING__INIT};
    CardRecord *record = ledger_card(ledger, card->found->uuid);
    if (!card->is_let_go && card->vendor->observe && survey_enter(survey, card->vendor, card))
        card->vendor->observe(card, &seen);
    if (seen.lost)
        return false;
    int64_t now = clock_steady_ms();
    uint64_t ms = record->read_ms ? (uint64_t)(now - record->read_ms) : 0;
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        ClaimRecord *claim = ledger_claim(ledger, i);
        int place = claim_find_gpu(claim, card->found->uuid);
        /* What a shared GPU does cannot be put down to one of its jobs. */
        if (place >= 0 && !gpu_is_shared(claim->claim->gpus[place]))
            add_use(claim->uses[place], record, &seen, ms, typical);
    }
    record->read_ms = now;
    keep_figures(record, &seen, ms, typical);
    card_judge(survey, ledger, card, &seen);
    find_strays(ledger, &seen.pids, record->reading);
    numbers_done(&seen.pids);
    return true;
}
