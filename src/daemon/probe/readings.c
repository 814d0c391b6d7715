#include "daemon/probe/readings.h"

#include "daemon/probe/excess.h"
#include "daemon/probe/faults.h"
#include "daemon/probe/tenants.h"
#include "lib/base/dates.h"
#include "lib/base/procfs.h"
#include "lib/model/job.h"
#include "lib/model/record.h"

enum { MAX_STRAYS = 8 };

static void keep_strays(const struct numbers *pids, GpuReading *reading)
{
    SCOPED(arena, arena);
    while (reading->n_strays)
        record_free(reading->strays[--reading->n_strays]);
    VEC_EACH (pid, pids) {
        uid_t uid = 0;
        const char *name = process_name(&arena, (pid_t)*pid, &uid);
        /* The MPS server stands in for the jobs that it serves. The kernel cuts its name short. */
        if (reading->n_strays == MAX_STRAYS || streq(name, "nvidia-cuda-mps"))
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

static void add_time(GpuUse *use, uint64_t ms, uint32_t percent)
{
    use->timed_ms += ms;
    use->percent_ms += ms * percent;
    if (!percent)
        use->idle_ms += ms;
}

static void add_size(GpuUse *use, uint64_t mb)
{
    use->sized = true;
    use->max_mb = MAX(use->max_mb, mb);
}

static void add_use_of_card(GpuUse *use, const CardRecord *record, const struct observation *seen, uint64_t ms,
                            bool typical)
{
    const GpuReading *reading = &seen->reading;
    uint64_t mj;
    if (energy_since(record, seen, ms, &mj)) {
        use->metered = true;
        use->energy_mj += mj;
    }
    if (typical && reading->timed_case)
        add_time(use, ms, reading->percent);
    if (typical && reading->sized_case)
        add_size(use, reading->used_mb);
}

/* Its time runs from one typical reading to the next, so it loses none when its neighbours come and go. The card's
 * energy cannot be put down to one of its jobs. */
static void add_own_use(const struct tenant *tenant, const CardRecord *record, int64_t now, bool typical)
{
    GpuUse *use = tenant->record->uses[tenant->place];
    if (typical && tenant->is_timed)
        add_time(use, (uint64_t)(now - MAX(record->typical_ms, tenant->record->begin_ms)), tenant->percent);
    if (tenant->is_sized && (typical || tenant->processes))
        add_size(use, tenant->bytes >> 20);
}

static void keep_job_readings(const struct tenants *tenants, GpuReading *reading)
{
    while (reading->n_jobs)
        record_free(reading->jobs[--reading->n_jobs]);
    VEC_EACH (tenant, &tenants->all) {
        const Claim *claim = tenant->record->claim;
        if (claim->step != STEP_BATCH || !claim->job_id || !tenant_shares(tenant))
            continue;
        JobReading *job = record_new(&job_reading__descriptor);
        job->job_id = claim->job_id;
        job->timed_case = tenant->is_timed ? JOB_READING__TIMED_PERCENT : JOB_READING__TIMED__NOT_SET;
        job->percent = tenant->percent;
        job->sized_case = tenant->is_sized ? JOB_READING__SIZED_USED_MB : JOB_READING__SIZED__NOT_SET;
        job->used_mb = tenant->bytes >> 20;
        RECORD_APPEND(reading, jobs, job);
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
    fresh.jobs = kept->jobs;
    fresh.n_jobs = kept->n_jobs;
    fresh.idle_since = kept->idle_since;
    if (typical && !idle)
        fresh.idle_since = 0;
    else if (typical && !kept->idle_since)
        fresh.idle_since = (clock_wall_ms() - (int64_t)ms) / 1000;
    *kept = fresh;
    record->metered_case = seen->metered ? CARD_RECORD__METERED_ENERGY_MJ : CARD_RECORD__METERED__NOT_SET;
    record->energy_mj = seen->energy_mj;
}

static void take_observation(CardRecord *record, struct tenants *tenants, const struct observation *seen, bool typical)
{
    int64_t now = clock_steady_ms();
    uint64_t ms = record->read_ms ? (uint64_t)(now - record->read_ms) : 0;
    tenants_measure(tenants, seen);
    VEC_EACH (tenant, &tenants->all) {
        if (tenant_shares(tenant))
            add_own_use(tenant, record, now, typical);
        else
            add_use_of_card(tenant->record->uses[tenant->place], record, seen, ms, typical);
    }
    record->read_ms = now;
    if (typical)
        record->typical_ms = now;
    keep_figures(record, seen, ms, typical);
    keep_job_readings(tenants, record->reading);
    keep_strays(&tenants->strays, record->reading);
    excess_judge(tenants);
}

bool card_read(struct survey *survey, struct ledger *ledger, const struct card *card, bool typical)
{
    SCOPED(tenants, tenants);
    tenants_find(&tenants, ledger, card->found->uuid);
    struct observation seen = {.reading = GPU_READING__INIT, .wants_times = tenants_share(&tenants)};
    CardRecord *record = ledger_card(ledger, card->found->uuid);
    if (!card->is_let_go && card->vendor->observe && survey_enter(survey, card->vendor, card))
        card->vendor->observe(card, &seen);
    if (seen.lost)
        return false;
    /* Its first load would have had it read, so until now it has run nothing since the machine started. */
    if (survey_setup(survey)->emulated && !record->read_ms)
        record->reading->idle_since = (clock_wall_ms() - clock_steady_ms()) / 1000;
    take_observation(record, &tenants, &seen, typical);
    card_judge(survey, ledger, card, &seen);
    VEC_FREE(&seen.processes);
    return true;
}
