#include "daemon/probe/claims.h"

#include "daemon/probe/complaints.h"
#include "daemon/probe/faults.h"
#include "daemon/probe/job_limits.h"
#include "daemon/probe/readings.h"
#include "daemon/probe/tuning.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/procfs.h"
#include "lib/model/cluster.h"
#include "lib/model/gpu_freq.h"
#include "lib/model/job.h"

/* A job that fails later than this did not fail for how its GPUs were at its start. */
enum { START_UP_MS = 5 * 60 * 1000 };

/* The claim's index, or the count of claims if there is none. */
static size_t find(const struct ledger *ledger, pid_t pid, uint32_t step)
{
    size_t count = ledger_claim_count(ledger);
    for (size_t i = 0; i < count; i++) {
        const ClaimRecord *record = ledger_claim(ledger, i);
        if (record->pid == (uint32_t)pid && record->claim->step == step)
            return i;
    }
    return count;
}

static void tune_gpus(struct survey *survey, struct ledger *ledger, const Claim *claim, struct complaints *complaints)
{
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = survey_find(survey, claim->gpus[i]->uuid);
        if (card)
            card_tune(survey, ledger, card, claim->gpus[i]->index, complaints);
        else if (claim->tuning)
            complaints_add(complaints, claim->gpus[i]->index, "cannot set its clocks or power limit: %s",
                           *claim->gpus[i]->uuid ? "its driver does not answer" : "no driver has detected it");
    }
}

static void read_gpus(struct survey *survey, struct ledger *ledger, const Claim *claim, bool typical)
{
    bool all_there = true;
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = survey_find(survey, claim->gpus[i]->uuid);
        if (card && !card_read(survey, ledger, card, typical))
            all_there = false;
    }
    if (!all_there)
        survey_take(survey);
}

/* False if it must stay for its limits. */
static bool drop(struct survey *survey, struct ledger *ledger, size_t index)
{
    if (!job_limits_lift(survey, ledger_claim(ledger, index)))
        return false;
    ClaimRecord *record = ledger_remove_claim(ledger, index);
    tune_gpus(survey, ledger, record->claim, NULL);
    record_free(record);
    return true;
}

/* What a killed supervisor has left on a shared card is no stray, which would close the card to other jobs. */
static bool has_survivors(const ClaimRecord *record)
{
    SCOPED(numbers, pids);
    if (record->claim->step != STEP_BATCH || !claim_shares(record))
        return false;
    uint64_t started = process_start_ticks((pid_t)record->pid);
    if (!started || started == record->start_ticks) /* else the id has been given out again, so the session is over */
        process_session_members((pid_t)record->pid, &pids);
    return pids.count > 0;
}

/* A limit is never lifted on the mere loss of a connection, since the job may be about to start a process. */
static bool is_abandoned(const ClaimRecord *record, pid_t hung_up)
{
    bool has_hung_up = record->pid == (uint32_t)hung_up && !*record->claim->limited_cgroup;
    return (has_hung_up || !process_is_running((pid_t)record->pid, record->start_ticks)) && !has_survivors(record);
}

void claims_sweep(struct survey *survey, struct ledger *ledger, pid_t pid)
{
    /* From the oldest, so that a job's setting is not put back on the way to none. */
    for (size_t i = 0; i < ledger_claim_count(ledger);)
        if (!is_abandoned(ledger_claim(ledger, i), pid) || !drop(survey, ledger, i))
            i++;
}

/* A claim `is_late` if its job may have begun long before it. */
static void note_settings(struct ledger *ledger, ClaimRecord *record, bool is_late, struct buf *speeds)
{
    for (size_t i = 0; i < record->n_uses; i++) {
        CardRecord *card = ledger_card(ledger, record->claim->gpus[i]->uuid);
        record->uses[i]->core_mhz = card->applied->core_mhz;
        record->uses[i]->memory_mhz = card->applied->memory_mhz;
        record->uses[i]->power_w = card->applied->power_w;
        if (record->claim->step == STEP_BATCH && !is_late)
            card->reading->idle_since = 0;
        /* In Slurm's words. A clock that was not set shows as it was found. */
        uint32_t memory = card->applied->memory_mhz ? card->applied->memory_mhz : card->reading->memory_mhz;
        uint32_t core = card->applied->core_mhz ? card->applied->core_mhz : card->reading->core_mhz;
        if (memory || core)
            buf_printf(speeds, "GpuFreq=memory_freq:%u,graphics_freq:%u\n", memory, core);
    }
}

/* The controller may have placed the job before it heard of this. */
static void note_doom(struct survey *survey, ClaimRecord *record, struct arena *arena)
{
    for (size_t i = 0; i < record->claim->n_gpus; i++) {
        const Gpu *gpu = record->claim->gpus[i];
        const struct card *card = survey_find(survey, gpu->uuid);
        const char *cause = card ? survey_why_unready(survey, card) : "";
        if (*cause && !*record->doomed)
            record_set_text(&record->doomed, arena_printf(arena, "GPU %u was not ready: %s", gpu->index, cause));
    }
}

static void begin(struct survey *survey, struct ledger *ledger, pid_t pid, const Claim *claim, struct arena *arena,
                  ClaimAnswer *answer)
{
    SCOPED(complaints, complaints);
    SCOPED(buf, warning);
    SCOPED(buf, speeds);
    struct gpu_freq freq;
    ClaimRecord *record = record_new(&claim_record__descriptor);
    record->claim = record_clone(claim);
    record->pid = (uint32_t)pid;
    record->begin_ms = clock_steady_ms();
    record->start_ticks = process_start_ticks(pid);
    for (size_t i = 0; i < claim->n_gpus; i++) {
        RECORD_APPEND(record, uses, record_new(&gpu_use__descriptor));
        if (i < NODE_MAX_GPUS && survey_find(survey, claim->gpus[i]->uuid))
            record->seen |= BIT(i);
    }
    read_gpus(survey, ledger, claim, false);
    note_doom(survey, record, arena);
    ledger_add_claim(ledger, record);
    tune_gpus(survey, ledger, claim, &complaints);
    note_settings(ledger, record, survey_setup(survey)->emulated, &speeds);
    complaints_format(&warning, &complaints);
    answer->warning = arena_strdup(arena, buf_text(&warning));
    if (claim->tuning && gpu_freq_parse(claim->tuning->freq, &freq) && freq.verbose)
        answer->speeds = arena_strdup(arena, buf_text(&speeds));
}

static char *find_fault(struct survey *survey, struct ledger *ledger, const ClaimRecord *record, struct arena *arena)
{
    EACH_BIT (i, record->seen & first_bits(record->claim->n_gpus)) {
        const Gpu *gpu = record->claim->gpus[i];
        const char *fault = ledger_card(ledger, gpu->uuid)->reading->fault;
        if (!*fault && !survey_find(survey, gpu->uuid))
            fault = survey_is_partial(survey) ? "its driver does not answer" : "it has vanished";
        if (*fault)
            return arena_printf(arena, "GPU %u failed: %s", gpu->index, fault);
    }
    return clock_steady_ms() - record->begin_ms < START_UP_MS ? arena_strdup(arena, record->doomed) : "";
}

static bool has_recent_link_error(const struct survey *survey, struct ledger *ledger, const Claim *claim)
{
    for (size_t i = 0; i < claim->n_gpus; i++)
        if (*claim->gpus[i]->uuid && xid_is_recent(survey, ledger_card(ledger, claim->gpus[i]->uuid)->link_error_ms))
            return true;
    return false;
}

static void read_totals(struct survey *survey, struct ledger *ledger, const ClaimRecord *record, bool typical,
                        struct arena *arena, ClaimAnswer *answer)
{
    cards_take_events(survey, ledger);
    if (has_recent_link_error(survey, ledger, record->claim)) /* a survey reads the links */
        survey_take(survey);
    read_gpus(survey, ledger, record->claim, typical);
    answer->fault = find_fault(survey, ledger, record, arena);
    answer->uses = ARENA_NEW(arena, GpuUse *, record->n_uses);
    for (size_t i = 0; i < record->n_uses; i++) {
        SCOPED(buf, packed);
        record_pack(&packed, record->uses[i]);
        answer->uses[answer->n_uses++] = record_unpack(&gpu_use__descriptor, arena, buf_text(&packed), packed.size);
    }
}

static void take_tasks(ClaimRecord *record, const Claim *claim)
{
    record->claim->n_tasks = 0;
    for (size_t i = 0; i < claim->n_tasks; i++)
        RECORD_APPEND(record->claim, tasks, claim->tasks[i]);
}

void claim_handle(struct survey *survey, struct ledger *ledger, pid_t pid, const Claim *claim, struct arena *arena,
                  ClaimAnswer *answer)
{
    struct error err;
    claims_sweep(survey, ledger, 0);
    size_t index = find(ledger, pid, claim->step);
    if (index == ledger_claim_count(ledger)) {
        if (claim->action == CLAIM__ACTION__BEGIN)
            begin(survey, ledger, pid, claim, arena, answer);
        return;
    }
    ClaimRecord *record = ledger_claim(ledger, index);
    if (claim->action == CLAIM__ACTION__BEGIN) {
        take_tasks(record, claim);
    } else if (claim->action == CLAIM__ACTION__LIMIT) {
        answer->is_limited = job_limits_set(survey, ledger, record, &err);
        answer->warning = answer->is_limited ? "" : arena_strdup(arena, err.text);
    } else {
        read_totals(survey, ledger, record, claim->action == CLAIM__ACTION__READ, arena, answer);
    }
    if (claim->action == CLAIM__ACTION__END)
        drop(survey, ledger, index);
}
