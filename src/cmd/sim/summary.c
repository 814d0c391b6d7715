#include "cmd/sim/summary.h"

#include "lib/base/bits.h"

/* A job, with the group that it is being counted in. */
struct job_wait {
    uint64_t size_class;
    const char *user;
    int64_t wait_s;
    enum linking linking;
};

/* Jobs without GPUs go by their nodes, and come first. Each class is 1, 2 to 3, 4 to 7, and so on. */
static uint64_t size_class(const struct traced *job, const struct job_result *result)
{
    return (uint64_t)(job->gpus > 0) << 32 | (uint64_t)(31 - __builtin_clz(job->gpus ? job->gpus : result->nodes));
}

static const char *name_class(struct arena *arena, uint64_t size)
{
    uint64_t least = BIT((uint32_t)size);
    const char *unit = size >> 32 ? "GPU" : "node", *rest = size >> 32 ? "" : ", no GPU";
    return least == 1 ? arena_printf(arena, "1 %s%s", unit, rest)
                      : arena_printf(arena, "%u-%u %ss%s", (uint32_t)least, (uint32_t)(2 * least - 1), unit, rest);
}

static int by_wait(const void *a, const void *b)
{
    return COMPARE(((const struct job_wait *)a)->wait_s, ((const struct job_wait *)b)->wait_s);
}

static int by_size(const void *a, const void *b)
{
    const struct job_wait *x = a, *y = b;
    return x->size_class != y->size_class ? COMPARE(x->size_class, y->size_class) : by_wait(a, b);
}

static int by_user(const void *a, const void *b)
{
    const struct job_wait *x = a, *y = b;
    int order = x->user == y->user ? 0 : strcmp(x->user, y->user);
    return order ? order : by_wait(a, b);
}

static int by_jobs(const void *a, const void *b)
{
    const struct waits *x = a, *y = b;
    return x->jobs != y->jobs ? COMPARE(y->jobs, x->jobs) : strcmp(x->name, y->name);
}

/* They are in order of wait. Percentiles are by nearest rank. */
static struct waits sum_up(const char *name, const struct job_wait *entries, size_t count)
{
    struct waits waits = {.name = name, .jobs = count};
    if (!count)
        return waits;
    for (size_t i = 0; i < count; i++) {
        waits.mean_s += (double)entries[i].wait_s;
        waits.linkable += entries[i].linking != LINKS_MOOT;
        waits.best_linked += entries[i].linking == LINKS_BEST;
    }
    waits.mean_s /= (double)count;
    waits.median_s = entries[divide_up(count, 2) - 1].wait_s;
    waits.p95_s = entries[divide_up(count * 95, 100) - 1].wait_s;
    waits.longest_s = entries[count - 1].wait_s;
    return waits;
}

void summary_make(struct summary *summary, struct sim_run *run)
{
    struct job_wait *entries = xcalloc(run->trace->jobs.count, sizeof(*entries));
    size_t count = 0;
    for (size_t i = 0; i < run->trace->jobs.count; i++) {
        const struct traced *job = &run->trace->jobs.items[i];
        const struct job_result *result = &run->results[i];
        if (result->ran)
            entries[count++] = (struct job_wait){.size_class = size_class(job, result),
                                                 .user = job->user,
                                                 .wait_s = result->start_s - job->submit_s,
                                                 .linking = result->linking};
    }
    sort(entries, count, sizeof(*entries), by_wait);
    *summary = (struct summary){.run = run, .all = sum_up("all", entries, count)};
    sort(entries, count, sizeof(*entries), by_size);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].size_class == entries[first].size_class)
            end++;
        VEC_PUSH(&summary->by_size,
                 sum_up(name_class(&run->arena, entries[first].size_class), entries + first, end - first));
    }
    sort(entries, count, sizeof(*entries), by_user);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && streq(entries[end].user, entries[first].user))
            end++;
        VEC_PUSH(&summary->by_user, sum_up(entries[first].user, entries + first, end - first));
    }
    VEC_SORT(&summary->by_user, by_jobs);
    free(entries);
}

void summary_done(struct summary *summary)
{
    VEC_FREE(&summary->by_size);
    VEC_FREE(&summary->by_user);
}

double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : -1;
}

double run_capacity_s(const struct sim_run *run, uint64_t count)
{
    return (double)count * (double)(run->last_s - run->first_s);
}
