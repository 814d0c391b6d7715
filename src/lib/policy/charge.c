#include "lib/policy/charge.h"

/* With nothing configured, a CPU counts for so little that it only breaks ties. */
#define CPU_IN_GPUS 0.001

struct charge {
    const struct tres_list *used;
    double usage_factor, billed, when;
    int sign;
};

static void change_rate(struct meter *meter, const char *what, double change, double since_s)
{
    struct tally *tally = meter_tally(meter, what);
    tally->rate = meter->jobs ? MAX(0, tally->rate + change) : 0;
    tally->seconds = MAX(0, tally->seconds + change * since_s);
}

static void charge_meter(struct policy *policy, struct meter *meter, const struct charge *charge)
{
    double overrun_s = charge->sign < 0 ? MAX(0, meter->as_of - charge->when) : 0;
    meter_advance(meter, charge->when);
    meter->jobs += (size_t)charge->sign;
    change_rate(meter, BILLED, charge->sign * charge->usage_factor * charge->billed, overrun_s);
    change_rate(meter, WALL, charge->sign, overrun_s);
    VEC_EACH (tres, charge->used)
        change_rate(meter, tres->name, charge->sign * charge->usage_factor * tres->count, overrun_s);
    policy_mark_dirty(policy, meter);
}

/* Shards or MPS's units, each as the mean of what one is of its GPU. */
static double count_as_gpus(const struct policy *policy, const struct tres_list *used, enum sharing unit)
{
    const char *name = unit == SHARING_SHARD ? "gres/shard" : "gres/mps";
    return tres_get(used, name) * (double)policy->divided_gpus[unit] / MAX(tres_get(&policy->totals, name), 1);
}

/* GPU time is what is shared fairly, unless the site has chosen priorities or billing weights of its own. */
static double billed_for(const struct policy *policy, const struct partition *partition, const struct tres_list *used)
{
    double all_gpus = tres_get(&policy->totals, "gres/gpu");
    bool has_weights = partition && partition->billing.count;
    if (!policy->cluster->settings.priority.by_gpu_time || all_gpus == 0 || has_weights)
        return tres_get(used, "billing");

    double slices_in_gpus = count_as_gpus(policy, used, SHARING_SHARD) + count_as_gpus(policy, used, SHARING_MPS);
    return tres_get(used, "gres/gpu") + slices_in_gpus + tres_get(used, "cpu") * CPU_IN_GPUS;
}

void policy_charge(struct policy *policy, const struct assoc_policy *assoc_policy, const struct tres_list *used,
                   int sign, double when)
{
    struct charge charge = {
        .used = used,
        .usage_factor = assoc_policy->qos->usage_factor,
        .billed = billed_for(policy, assoc_policy->partition, used),
        .when = when,
        .sign = sign,
    };
    VEC_EACH (meter, &assoc_policy->meters)
        charge_meter(policy, *meter, &charge);
}
