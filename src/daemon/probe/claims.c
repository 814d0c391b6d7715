/* Which job and which steps have each GPU. */
#include "daemon/probe/probe.h"
#include "lib/base/bits.h"
#include "lib/base/procfs.h"
#include "lib/model/cluster.h"
#include "lib/model/gpu_freq.h"

static size_t find(const Ledger *ledger, pid_t pid, uint32_t step)
{
    size_t i = 0;
    while (i < ledger->n_claims && (ledger->claims[i]->pid != (uint32_t)pid || ledger->claims[i]->claim->step != step))
        i++;
    return i;
}

static void tune_gpus(struct probe *probe, const Claim *claim, struct complaints *complaints)
{
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = card_find(probe, claim->gpus[i]->uuid);
        if (card)
            card_tune(probe, card, claim->gpus[i]->index, complaints);
        else if (claim->tuning)
            complaints_add(complaints, claim->gpus[i]->index, "cannot set its clocks or power limit: %s",
                           *claim->gpus[i]->uuid ? "its driver does not answer" : "no driver has detected it");
    }
}

static void read_gpus(struct probe *probe, const Claim *claim, bool typical)
{
    bool all_there = true;
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = card_find(probe, claim->gpus[i]->uuid);
        all_there &= !card || card_read(probe, card, typical);
    }
    if (!all_there)
        survey_take(probe);
}

static void drop(struct probe *probe, size_t index)
{
    Ledger *ledger = probe->ledger;
    ClaimRecord *record = ledger->claims[index];
    memmove(ledger->claims + index, ledger->claims + index + 1, (--ledger->n_claims - index) * sizeof(ClaimRecord *));
    tune_gpus(probe, record->claim, NULL);
    record_free(record);
}

void claims_sweep(struct probe *probe, pid_t pid)
{
    /* From the oldest, so that a job's setting is not put back on the way to none. */
    for (size_t i = 0; i < probe->ledger->n_claims;) {
        const ClaimRecord *record = probe->ledger->claims[i];
        if (record->pid == (uint32_t)pid || !process_is_running((pid_t)record->pid, record->start_ticks))
            drop(probe, i);
        else
            i++;
    }
}

static void note_settings(struct probe *probe, ClaimRecord *record, struct buf *speeds)
{
    for (size_t i = 0; i < record->n_uses; i++) {
        CardRecord *card = ledger_card(probe, record->claim->gpus[i]->uuid);
        record->uses[i]->core_mhz = card->applied->core_mhz;
        record->uses[i]->memory_mhz = card->applied->memory_mhz;
        record->uses[i]->power_w = card->applied->power_w;
        if (record->claim->step == STEP_BATCH)
            card->reading->idle_since = 0;
        /* In Slurm's words. A clock that was not set shows as it was found. */
        uint32_t memory = card->applied->memory_mhz ? card->applied->memory_mhz : card->reading->memory_mhz;
        uint32_t core = card->applied->core_mhz ? card->applied->core_mhz : card->reading->core_mhz;
        if (memory || core)
            buf_printf(speeds, "GpuFreq=memory_freq:%u,graphics_freq:%u\n", memory, core);
    }
}

static void begin(struct probe *probe, pid_t pid, const Claim *claim, struct arena *arena, ClaimAnswer *answer)
{
    SCOPED(complaints, complaints);
    SCOPED(buf, warning);
    SCOPED(buf, speeds);
    struct gpu_freq freq;
    ClaimRecord *record = record_new(&claim_record__descriptor);
    record->claim = record_clone(claim);
    record->pid = (uint32_t)pid;
    record->start_ticks = process_start_ticks(pid);
    for (size_t i = 0; i < claim->n_gpus; i++) {
        RECORD_APPEND(record, uses, record_new(&gpu_use__descriptor));
        if (i < NODE_MAX_GPUS && card_find(probe, claim->gpus[i]->uuid))
            record->seen |= BIT(i);
    }
    read_gpus(probe, claim, false);
    RECORD_APPEND(probe->ledger, claims, record);
    tune_gpus(probe, claim, &complaints);
    note_settings(probe, record, &speeds);
    complaints_format(&warning, &complaints);
    answer->warning = arena_strdup(arena, buf_text(&warning));
    if (claim->tuning && gpu_freq_parse(claim->tuning->freq, &freq) && freq.verbose)
        answer->speeds = arena_strdup(arena, buf_text(&speeds));
}

static char *find_fault(struct probe *probe, const ClaimRecord *record, struct arena *arena)
{
    EACH_BIT (i, record->seen & first_bits(record->claim->n_gpus)) {
        const Gpu *gpu = record->claim->gpus[i];
        const char *fault = ledger_card(probe, gpu->uuid)->reading->fault;
        if (!*fault && !card_find(probe, gpu->uuid))
            fault = probe->partial ? "its driver does not answer" : "it has vanished";
        if (*fault)
            return arena_printf(arena, "GPU %u failed: %s", gpu->index, fault);
    }
    return "";
}

void claim_handle(struct probe *probe, pid_t pid, const Claim *claim, struct arena *arena, ClaimAnswer *answer)
{
    claims_sweep(probe, 0);
    size_t index = find(probe->ledger, pid, claim->step);
    if (claim->action == CLAIM__ACTION__BEGIN && index == probe->ledger->n_claims)
        begin(probe, pid, claim, arena, answer);
    if (claim->action == CLAIM__ACTION__BEGIN || index == probe->ledger->n_claims)
        return;
    const ClaimRecord *record = probe->ledger->claims[index];
    cards_take_events(probe);
    read_gpus(probe, record->claim, claim->action == CLAIM__ACTION__READ);
    answer->fault = find_fault(probe, record, arena);
    answer->uses = ARENA_NEW(arena, GpuUse *, record->n_uses);
    for (size_t i = 0; i < record->n_uses; i++) {
        SCOPED(buf, packed);
        record_pack(&packed, record->uses[i]);
        answer->uses[answer->n_uses++] = record_unpack(&gpu_use__descriptor, arena, buf_text(&packed), packed.size);
    }
    if (claim->action == CLAIM__ACTION__END)
        drop(probe, index);
}
