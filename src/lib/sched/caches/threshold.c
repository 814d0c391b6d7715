#include "lib/sched/caches/threshold.h"

enum { SECONDS_TOLD_APART = 60, MEGABYTES_TOLD_APART = 1, PARTS_TOLD_APART = 1 << 20 };

struct sampling {
    const struct threshold_search *search;
    struct shape *shape;
    struct shape_size size;
};

static bool fails(struct sampling *sampling)
{
    const struct threshold_search *search = sampling->search;
    const struct start_attempt *like = search->attempt;
    SCOPED(start_attempt, sample);
    *like->window.books->effort += EFFORT_OF_A_TURN;
    shape_sample_resize(sampling->shape, sampling->size);
    start_attempt_begin(&sample, like->window.books, like->scratch, sampling->shape, NULL, like->window.now,
                        search->rank);
    sample.strictness = like->strictness;
    return search->fails(search->context, &sample);
}

/* `amount` is part of the sampling's size, which fails before and after. */
static void lower(struct sampling *sampling, uint64_t *amount, uint64_t least, uint64_t step)
{
    uint64_t failing = *amount;
    uint64_t passing = least;
    *amount = least;
    if (failing == least || fails(sampling))
        return;
    while (failing - passing > step) {
        /* The range may reach up to a job with no time limit. */
        *amount = MIN(passing + (failing - passing) / 2, 16 * (passing + step));
        if (fails(sampling))
            failing = *amount;
        else
            passing = *amount;
    }
    *amount = failing;
}

static bool find(struct sampling *sampling)
{
    const struct threshold_search *search = sampling->search;
    sampling->size = search->least;
    if (fails(sampling))
        return true;
    sampling->size = shape_size(search->attempt->shape);
    if (!fails(sampling))
        return false;
    lower(sampling, &sampling->size.gpu_part, search->least.gpu_part,
          divide_up(sampling->size.gpu_part, PARTS_TOLD_APART));
    lower(sampling, &sampling->size.mem_mb, search->least.mem_mb, MEGABYTES_TOLD_APART);
    lower(sampling, &sampling->size.time_s, search->least.time_s, SECONDS_TOLD_APART);
    return true;
}

bool threshold_find(const struct threshold_search *search, struct shape_size *size)
{
    struct sampling sampling = {.search = search, .shape = shape_sample_new(search->attempt->shape)};
    bool found = find(&sampling);
    shape_sample_free(sampling.shape);
    *size = sampling.size;
    return found;
}
