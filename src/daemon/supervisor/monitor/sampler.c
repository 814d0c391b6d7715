#include "daemon/supervisor/monitor/sampler.h"

#include "lib/base/dates.h"

enum { FIRST_PAUSE_MS = 250, POLL_MS = 1000, DEFAULT_PERIOD_S = 30, REST_TO_WORK = 100 };

struct sampler {
    const struct run *run;
    struct proc_tree *tree;
    struct memory_watch *memory;
    int64_t next_ms;
    int64_t planned_pause_ms;
    int64_t least_pause_ms; /* that the cost of the last sample allows */
};

struct sampler *sampler_new(const struct run *run, struct proc_tree *tree, struct memory_watch *memory)
{
    struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    *sampler = (struct sampler){.run = run, .tree = tree, .memory = memory, .next_ms = NEVER};
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    free(sampler);
}

void sampler_restart(struct sampler *sampler)
{
    sampler->planned_pause_ms = FIRST_PAUSE_MS;
    int64_t due_ms = clock_steady_ms() + MAX(FIRST_PAUSE_MS, sampler->least_pause_ms);
    sampler->next_ms = MIN(sampler->next_ms, due_ms);
}

void sampler_watch(const struct sampler *sampler, struct poller *poller)
{
    poller_wake_at(poller, sampler->next_ms);
}

static int64_t longest_pause_ms(const struct sampler *sampler)
{
    if (memory_watch_polls(sampler->memory))
        return POLL_MS;
    uint32_t period_s = sampler->run->launch->sample_period_s;
    return (int64_t)(period_s ? period_s : DEFAULT_PERIOD_S) * 1000;
}

void sampler_advance(struct sampler *sampler)
{
    int64_t began_ms = clock_steady_ms();
    if (began_ms < sampler->next_ms)
        return;
    proc_tree_sample(sampler->tree);
    memory_watch_enforce(sampler->memory);

    int64_t cost_ms = clock_steady_ms() - began_ms;
    int64_t longest_ms = longest_pause_ms(sampler);
    sampler->planned_pause_ms = MIN(sampler->planned_pause_ms * 3 / 2, longest_ms);
    sampler->least_pause_ms = MIN(cost_ms * REST_TO_WORK, longest_ms);
    sampler->next_ms = began_ms + MAX(sampler->planned_pause_ms, sampler->least_pause_ms);
}
