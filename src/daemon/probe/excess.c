#include "daemon/probe/excess.h"

#include "lib/base/dates.h"
#include "lib/model/job.h"
#include "lib/model/record.h"

enum { LEAST_STAY_MS = 900 };

static const Gpu *gpu_of(const struct tenant *tenant)
{
    return tenant->record->claim->gpus[tenant->place];
}

static bool is_over(const struct tenant *tenant, uint64_t bytes)
{
    return claim_limit(tenant->record, tenant->place) >= GPU_LIMIT__watch && bytes > gpu_of(tenant)->part_mb << 20;
}

/* A step that is over a part of its own is about to be ended for that, and its job is not to blame for it. */
static uint64_t bytes_to_answer_for(const struct tenants *tenants, const struct tenant *tenant)
{
    uint64_t bytes = tenant->bytes;
    if (tenant->record->claim->step != STEP_BATCH)
        return bytes;
    for (const struct tenant *step = tenants_of_supervisor(tenants, tenant->record->pid); step; step = step->next)
        if (step != tenant && is_over(step, step->bytes))
            bytes -= MIN(step->bytes, bytes);
    return bytes;
}

/* A claim on several cards is followed on one at a time. */
static void judge(const struct tenants *tenants, const struct tenant *tenant, int64_t now_ms)
{
    ClaimRecord *record = tenant->record;
    if (record->excess && record->excess->gpu != gpu_of(tenant)->index)
        return;
    if (!is_over(tenant, bytes_to_answer_for(tenants, tenant))) {
        record_free(record->excess);
        record->excess = NULL;
        return;
    }
    if (!record->excess) {
        record->excess = record_new(&excess__descriptor);
        record->over_since_ms = now_ms;
    }
    record->excess->step = record->claim->step;
    record->excess->gpu = gpu_of(tenant)->index;
    record->excess->used_mb = divide_up(tenant->bytes, 1 << 20);
    record->has_stayed_over = now_ms - record->over_since_ms >= LEAST_STAY_MS;
}

void excess_judge(struct tenants *tenants)
{
    int64_t now_ms = clock_steady_ms();
    VEC_EACH (tenant, &tenants->all)
        judge(tenants, tenant, now_ms);
}
