#include "daemon/probe/card_limits.h"

#include <inttypes.h>

#include "lib/base/dates.h"
#include "lib/base/hash.h"
#include "lib/base/numa.h"
#include "lib/cgroup/cgroup.h"
#include "lib/cgroup/control.h"
#include "lib/cgroup/dmem.h"
#include "lib/model/job.h"
#include "lib/model/record.h"

enum { RETRY_PERIODS = 60, TRIAL_MB = 1024 };

#define OFF "off"

/* "" if gres.conf names none. */
static const char *named_region(const NodeSetup *setup, const struct card *card)
{
    for (size_t i = 0; i < setup->n_dmem_regions; i++)
        if (streq(setup->dmem_regions[i]->uuid, card->found->uuid))
            return setup->dmem_regions[i]->name;
    return "";
}

/* "" if it has none. One that gres.conf gives to another card is that card's. */
static const char *region_of(struct arena *arena, const NodeSetup *setup, const struct card *card)
{
    if (*named_region(setup, card))
        return named_region(setup, card);
    const char *region = dmem_find_region(arena, setup->cgroup_base, card->found->pci);
    for (size_t i = 0; i < setup->n_dmem_regions; i++)
        if (streq(setup->dmem_regions[i]->name, region))
            return "";
    return region;
}

static bool apply(const NodeSetup *setup, const struct card *card, GpuLimit way, const char *cgroup,
                  struct card_limit limit, struct error *err)
{
    SCOPED(arena, arena);
    if (way == GPU_LIMIT__driver)
        return card->vendor->set_limit(card, cgroup, limit, err);
    const char *region = region_of(&arena, setup, card);
    if (!*region)
        return FAIL_AS(err, ERR_DISABLED, "the kernel has no dmem region for it");
    return dmem_set_max(cgroup, region, limit.hard, err);
}

static bool hand_down(const NodeSetup *setup, const char *cgroup, struct error *err)
{
    if (!dmem_hand_down(setup->cgroup_base, cgroup))
        return FAIL(err, "%s has been given neither the dmem controller nor misc", setup->cgroup_base);
    return true;
}

bool card_limit_set(const NodeSetup *setup, const struct card *card, GpuLimit way, const char *cgroup, uint64_t mb,
                    struct error *err)
{
    return hand_down(setup, cgroup, err) &&
           apply(setup, card, way, cgroup, (struct card_limit){mb << 20, mb << 20}, err);
}

bool card_limit_lift(const NodeSetup *setup, const struct card *card, GpuLimit way, const char *cgroup,
                     struct error *err)
{
    return apply(setup, card, way, cgroup, NO_CARD_LIMIT, err);
}

static const char *terms_of(struct arena *arena, const NodeSetup *setup, const struct card *card)
{
    const char *region = *setup->cgroup_base ? region_of(arena, setup, card) : "";
    return arena_printf(arena, "%s %s", setup->cgroup_base, region);
}

bool card_limit_trial_is_due(const NodeSetup *setup, const struct card *card, const CardRecord *record)
{
    SCOPED(arena, arena);
    const LimitTrial *trial = record->trial;
    if (!trial || !streq(trial->terms, terms_of(&arena, setup, card)))
        return true;
    int64_t retry_ms = (int64_t)MAX(setup->sample_period_s, 1) * RETRY_PERIODS * 1000;
    return *trial->trouble && clock_steady_ms() - trial->tried_ms >= retry_ms;
}

/* Programs can then take it as ordinary memory, which no limit on the card counts. */
static bool has_memory_as_numa_node(const struct card *card)
{
    SCOPED(words, own);
    SCOPED(numbers, of_all);
    SCOPED(numbers, of_others);
    numa_list_gpu_nodes(&own, &of_all);
    VEC_PUSH(&own, card->found->pci);
    numa_list_gpu_nodes(&own, &of_others);
    return of_others.count < of_all.count;
}

/* A driver limits only whole cards. One of unknown size gives its jobs no amount to be held to. */
static bool may_have_limit(const NodeSetup *setup, const struct card *card)
{
    return cgroup_is_v2(setup->cgroup_base) && card->found->mem_mb && !*card->found->parent &&
           !strcaseeq(named_region(setup, card), OFF) && !has_memory_as_numa_node(card);
}

/* It reserves nothing, so it takes nothing from running jobs, and leaves nothing behind if the probe is killed. The
 * next trial then finds the group, and goes on with it. */
static bool try_way(const NodeSetup *setup, const char *node_dir, const struct card *card, GpuLimit way,
                    struct error *err)
{
    SCOPED(arena, arena);
    struct error ignored;
    const char *dir =
        arena_printf(&arena, "%s/berth.%08" PRIx32 ".trial", setup->cgroup_base, hash32(node_dir, strlen(node_dir)));
    struct card_limit limit = {.hard = MIN(TRIAL_MB, card->found->mem_mb / 2) << 20};
    bool works = cgroup_make_shared(&(struct cgroup){.dirs[CGROUP_GPU_MEMORY] = dir}, err) &&
                 hand_down(setup, dir, err) && apply(setup, card, way, dir, limit, err);
    card_limit_lift(setup, card, way, dir, &ignored);
    cgroup_remove(dir);
    return works;
}

static bool has_way(const NodeSetup *setup, const struct card *card, GpuLimit way)
{
    SCOPED(arena, arena);
    if (way == GPU_LIMIT__driver)
        return card->vendor->has_limits && card->vendor->has_limits();
    return *region_of(&arena, setup, card);
}

void card_limit_try(const NodeSetup *setup, const char *node_dir, const struct card *card, CardRecord *record)
{
    SCOPED(arena, arena);
    LimitTrial *trial = record_new(&limit_trial__descriptor);
    bool is_possible = may_have_limit(setup, card);
    for (GpuLimit way = GPU_LIMIT__driver; is_possible && !trial->limit && way >= GPU_LIMIT__dmem; way--) {
        struct error err;
        if (!has_way(setup, card, way))
            continue;
        if (try_way(setup, node_dir, card, way, &err))
            trial->limit = way;
        else if (err.code != ERR_DISABLED && !*trial->trouble)
            record_set_text(&trial->trouble, err.text);
    }
    record_set_text(&trial->terms, terms_of(&arena, setup, card));
    trial->tried_ms = clock_steady_ms();
    record_free(record->trial);
    record->trial = trial;
}

void card_limit_note_failure(CardRecord *record, GpuLimit left, const char *cause)
{
    if (!record->trial)
        return;
    record->trial->limit = left;
    record->trial->tried_ms = clock_steady_ms();
    record_set_text(&record->trial->trouble, cause);
}

/* Such a job was placed while the card had no limit to offer, or began under an earlier release. */
static bool has_unlimited_job(const struct ledger *ledger, const char *uuid)
{
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        const ClaimRecord *record = ledger_claim(ledger, i);
        int place = claim_find_gpu(record, uuid);
        if (place >= 0 && record->claim->step == STEP_BATCH && record->claim->gpus[place]->slices &&
            (record->lacks_limit || claim_limit(record, (size_t)place) < GPU_LIMIT__dmem))
            return true;
    }
    return false;
}

GpuLimit card_limit_on_offer(struct ledger *ledger, const struct card *card)
{
    const LimitTrial *trial = ledger_card(ledger, card->found->uuid)->trial;
    if (trial && trial->limit && !has_unlimited_job(ledger, card->found->uuid))
        return trial->limit;
    return card->is_watchable && card->found->mem_mb ? GPU_LIMIT__watch : GPU_LIMIT__none;
}
