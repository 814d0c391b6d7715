#include "lib/explain/neighbours.h"

#include "lib/base/hostlist.h"
#include "lib/explain/explanation.h"
#include "lib/explain/shortage.h"

enum { LONGEST_NODE_LIST = 60 };

static bool fits_under(struct study *study, unsigned rules, const struct numbers *gone)
{
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        study->trial[node] = study->serving[node];
        sched_take_held(study->inquiry->sched, study->shape, rules, node, gone, &study->trial[node]);
    }
    return place(study->demand, study->trial, study->usable, NULL);
}

/* Lists the jobs that bear on this one by the rule, and the nodes where they do. */
static void find_holders(const struct study *study, unsigned rule, const struct numbers *gone,
                         struct shortfall *shortfall, struct numbers *nodes)
{
    struct tenant own = shape_tenant(study->shape);
    size_t running;
    const struct alloc *const *allocs = sched_allocs(study->inquiry->sched, &running);
    for (size_t i = 0; i < running; i++) {
        const struct alloc *alloc = allocs[i];
        size_t before = nodes->count;
        if (!(tenant_rules_between(&own, &alloc->tenant, !alloc->lends_cpus) & rule) ||
            numbers_has(gone, alloc->job_id))
            continue;
        VEC_EACH (part, &alloc->placement)
            if (study->eligible[part->node] && study->usable[part->node] &&
                (rule != RULE_GPU_COMPANY ||
                 tenant_closed_gpus(study->cluster, &study->cluster->nodes.items[part->node], &own, &alloc->tenant,
                                    &part->pool)))
                VEC_PUSH(nodes, part->node);
        if (nodes->count > before)
            VEC_PUSH(&shortfall->holders[RESOURCE_CPUS], holder_of(study->inquiry, alloc, &shortfall->arena));
    }
    numbers_sort_unique(nodes);
}

static void format_nodes(struct buf *out, const struct study *study, const struct numbers *nodes)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    VEC_EACH (node, nodes)
        VEC_PUSH(&names, study->cluster->nodes.items[*node].name);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PEOPLE);
    if (study->inquiry->hides_nodes || list.size > LONGEST_NODE_LIST)
        buf_puts(out, "nodes that it could use");
    else
        buf_puts(out, buf_text(&list));
}

static void format_rule(struct buf *out, const struct study *study, unsigned rule)
{
    const struct partition *partition = study->demand->partition;
    const struct tenancy *terms = &study->demand->request.tenancy;
    if (rule == RULE_ONE_USER && terms->keeps_out_users)
        buf_printf(out, "it shares no node with another user (%s), and others have jobs on ",
                   partition->is_exclusive_to_user ? "Exclusive=USER" : "--exclusive=user");
    else if (rule == RULE_ONE_USER)
        buf_puts(out, "jobs with Exclusive=USER or --exclusive=user keep its user off ");
    else if (rule == RULE_GPU_COMPANY && terms->gpu_company == GPU_COMPANY__OWN_USER)
        buf_puts(
            out,
            "it shares a GPU only with its user's jobs (GpuSharing=user), and other users have those with room on ");
    else if (rule == RULE_GPU_COMPANY)
        buf_puts(out, "GpuSharing keeps two users off one GPU where the driver cannot hold each to a part, or a job's "
                      "partition says so, and other users have those with room on ");
    else if (rule == RULE_NO_MIXING && terms->jobs_per_cpu)
        buf_puts(out, "it shares CPUs (OverSubscribe), and jobs of other partitions that do not are on ");
    else if (rule == RULE_NO_MIXING)
        buf_puts(out, "it has CPUs of its own, and jobs of other partitions that share theirs (OverSubscribe) are on ");
    else if (rule == RULE_NODE_CAP)
        buf_printf(out, "partition %s may have %u CPUs of a node (MaxCPUsPerNode), and too few of those are left on ",
                   partition->name, terms->max_node_cpus);
    else
        buf_printf(out,
                   "partition %s may have %u CPUs of a socket (MaxCPUsPerSocket), and too few of those are left on ",
                   partition->name, terms->max_socket_cpus);
}

static const char *name_rule(unsigned rule)
{
    switch (rule) {
    case RULE_ONE_USER:
        return "exclusive_user";
    case RULE_NO_MIXING:
        return "oversubscribe";
    case RULE_GPU_COMPANY:
        return "gpu_sharing";
    default:
        return "cpu_cap";
    }
}

static void explain_rule(struct study *study, unsigned rule, const struct numbers *gone)
{
    SCOPED(shortfall, shortfall);
    SCOPED(numbers, nodes);
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    bool is_cap = rule & (RULE_NODE_CAP | RULE_SOCKET_CAP);
    shortfall.now = study->inquiry->now;
    find_holders(study, rule, gone, &shortfall, &nodes);

    format_rule(&text, study, rule);
    format_nodes(&text, study, &nodes);
    shortfall_format_holders(&text, &shortfall, RESOURCE_CPUS, is_cap ? "the rest" : "a place there");
    shortfall_list_holders(&shortfall, RESOURCE_CPUS, &ids);
    shortfall_list_holders(&shortfall, RESOURCE_CPUS, &study->named);
    explain_blocker(study->explanation, name_rule(rule), &ids, "%s", text.data);
}

void study_neighbours(struct study *study)
{
    SCOPED(numbers, gone);
    if (!sched_has_terms_for(study->inquiry->sched, study->shape))
        return;
    VEC_EACH (id, &study->named)
        VEC_PUSH(&gone, *id);
    numbers_sort_unique(&gone);
    if (fits_under(study, ALL_TENANCY_RULES, &gone) || !fits_under(study, 0, &gone))
        return;

    /* As many rules are kept as the job can live with, and the others are to blame. */
    unsigned kept = 0;
    EACH_BIT (bit, ALL_TENANCY_RULES) {
        unsigned rule = 1U << bit;
        if (fits_under(study, kept | rule, &gone))
            kept |= rule;
        else
            explain_rule(study, rule, &gone);
    }
}
