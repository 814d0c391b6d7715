#include "lib/sched/queue/weighing.h"

#include "lib/policy/fair_share.h"

/* So many associations and shapes are weighed before every pass, and so many more for each second since the last time.
 */
enum { ALWAYS_WEIGHED = 500, WEIGHED_EACH_SECOND = 10 };

struct weighing {
    const struct priority_rules *rules;
    struct policy *policy;
    struct ticket_queue *queue;
    int64_t ages_at;
};

struct weighing *weighing_new(const struct cluster *cluster, struct policy *policy, struct ticket_queue *queue)
{
    struct weighing *weighing = xcalloc(1, sizeof(*weighing));
    *weighing = (struct weighing){.rules = &cluster->settings.priority, .policy = policy, .queue = queue};
    return weighing;
}

void weighing_free(struct weighing *weighing)
{
    free(weighing);
}

static size_t count_associations(const struct weighing *weighing)
{
    return weighing->policy ? weighing->policy->in_order.count : 0;
}

static bool fair_shares_are_due(const struct weighing *weighing, int64_t now, size_t shape_count)
{
    size_t associations = count_associations(weighing);
    if (!weighing->rules->multifactor || !weighing->rules->fair_share)
        return false;
    int64_t affordable = ALWAYS_WEIGHED + (now - ticket_queue_priority_time(weighing->queue)) * WEIGHED_EACH_SECOND;
    return (int64_t)(associations + shape_count) <= affordable;
}

bool weighing_run(struct weighing *weighing, double now, size_t shape_count, bool regardless)
{
    struct policy *policy = weighing->policy;
    int64_t second = (int64_t)now;
    bool clock_went_back = second < ticket_queue_priority_time(weighing->queue);
    bool is_due = second >= weighing->ages_at || clock_went_back || (policy && policy->has_new_points);
    if (!regardless && !is_due && !fair_shares_are_due(weighing, second, shape_count))
        return false;

    if (policy)
        policy_rank(policy, now);
    weighing->ages_at = priority_next_change(weighing->rules, second);
    return ticket_queue_reorder(weighing->queue, second, policy && policy_adopt_ranks(policy));
}

int64_t weighing_next_time(const struct weighing *weighing)
{
    return ticket_queue_count_jobs(weighing->queue) ? weighing->ages_at : NEVER;
}
