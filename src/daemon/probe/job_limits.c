#include "daemon/probe/job_limits.h"

#include "daemon/probe/card_limits.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/cgroup/cgroup.h"
#include "lib/cgroup/control.h"
#include "lib/model/cluster.h"

/* False too if it has yet to be made, or has gone. Nothing else is ever written to or removed. */
static bool is_jobs_cgroup(const char *dir)
{
    return text_after(text_base_name(dir), "berth.") && cgroup_is_v2(dir);
}

/* NULL unless its driver may be called. */
static const struct card *enter_card(struct survey *survey, const Gpu *gpu)
{
    const struct card *card = survey_find(survey, gpu->uuid);
    return card && !card->is_let_go && survey_enter(survey, card->vendor, card) ? card : NULL;
}

/* A first try that fails is undone at once, as far as it can be. The claim is not kept for a driver that refuses every
 * call. */
static bool try_limit(const NodeSetup *setup, struct ledger *ledger, ClaimRecord *record, size_t place,
                      const struct card *card, GpuLimit way, struct error *err)
{
    const char *cgroup = record->claim->limited_cgroup;
    uint64_t *limited = way == GPU_LIMIT__driver ? &record->by_driver : &record->by_dmem;
    bool is_first = !(*limited & BIT(place));
    *limited |= BIT(place);
    if (ledger_save(ledger, err) && card_limit_set(setup, card, way, cgroup, record->claim->gpus[place]->part_mb, err))
        return true;
    if (is_first) {
        card_limit_lift(setup, card, way, cgroup, &(struct error){0});
        *limited &= ~BIT(place);
    }
    return false;
}

/* If the driver's call fails, dmem.max may still do. The error is that of the first. */
static bool limit_gpu(struct survey *survey, struct ledger *ledger, ClaimRecord *record, size_t place,
                      struct error *err)
{
    const Gpu *gpu = record->claim->gpus[place];
    const struct card *card = enter_card(survey, gpu);
    if (!card)
        return FAIL(err, "its driver does not answer");
    if (gpu->part_mb >= card->found->mem_mb && card->found->mem_mb)
        return true;
    CardRecord *of_card = ledger_card(ledger, gpu->uuid);
    GpuLimit best = of_card->trial ? of_card->trial->limit : GPU_LIMIT__none;
    if (!best)
        return FAIL(err, "%s", text_or(of_card->trial ? of_card->trial->trouble : "", "it no longer takes a limit"));

    for (GpuLimit way = best; way >= GPU_LIMIT__dmem; way--) {
        struct error later;
        if (!try_limit(survey_setup(survey), ledger, record, place, card, way, way == best ? err : &later))
            continue;
        if (way != best)
            card_limit_note_failure(of_card, way, err->text);
        return true;
    }
    card_limit_note_failure(of_card, GPU_LIMIT__none, err->text);
    return false;
}

bool job_limits_set(struct survey *survey, struct ledger *ledger, ClaimRecord *record, struct error *err)
{
    if (!is_jobs_cgroup(record->claim->limited_cgroup))
        return FAIL(err, "the job has no cgroup of version 2");
    for (size_t i = 0; i < MIN(record->claim->n_gpus, NODE_MAX_GPUS); i++) {
        if (claim_limit(record, i) < GPU_LIMIT__dmem || limit_gpu(survey, ledger, record, i, err))
            continue;
        error_prefix(err, "the job's memory on GPU %u cannot be limited: ", record->claim->gpus[i]->index);
        record->lacks_limit = true;
        return false;
    }
    return true;
}

/* What is written to dmem.max goes with its group, so a failure there does no harm. */
static void lift_all(struct survey *survey, ClaimRecord *record, struct error *err)
{
    const NodeSetup *setup = survey_setup(survey);
    const char *cgroup = record->claim->limited_cgroup;
    error_set(err, "its card does not answer");
    EACH_BIT (i, (record->by_driver | record->by_dmem) & first_bits(record->claim->n_gpus)) {
        const struct card *card = enter_card(survey, record->claim->gpus[i]);
        if (card && (record->by_dmem & BIT(i)))
            card_limit_lift(setup, card, GPU_LIMIT__dmem, cgroup, &(struct error){0});
        if (card && (record->by_driver & BIT(i)) && card_limit_lift(setup, card, GPU_LIMIT__driver, cgroup, err))
            record->by_driver &= ~BIT(i);
    }
    record->by_dmem = 0;
}

/* A card that has failed cannot be reset while it has a claim, so its driver is not waited for without end. One that
 * has hung is not being asked just now, and keeps its chance. */
static bool may_yet_be_lifted(const struct survey *survey, ClaimRecord *record)
{
    if (!record->lift_failed_ms || survey_setup(survey)->n_skipped)
        record->lift_failed_ms = clock_steady_ms();
    return clock_steady_ms() - record->lift_failed_ms < (int64_t)survey_setup(survey)->deadline_s * 1000;
}

bool job_limits_lift(struct survey *survey, ClaimRecord *record)
{
    const char *cgroup = record->claim->limited_cgroup;
    struct error err;
    if (!is_jobs_cgroup(cgroup))
        return true;
    if (cgroup_is_populated(cgroup))
        return false;
    lift_all(survey, record, &err);
    if (record->by_driver && may_yet_be_lifted(survey, record))
        return false;
    if (record->by_driver)
        log_line("the limit on %s cannot be lifted, and may stay reserved: %s", cgroup, err.text);
    return cgroup_remove(cgroup);
}
