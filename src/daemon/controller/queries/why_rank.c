#include "daemon/controller/queries/why_rank.h"

#include <math.h>

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/explain/explain.h"

enum { MAX_COMPARED = 3 };

static double points_of(const JobPriority *priority, size_t term)
{
    if (term < priority->n_factors)
        return floor(priority->factors[term]->value * priority->factors[term]->weight);
    return term == priority->n_factors ? -(double)priority->nice : priority->site_factor;
}

static const char *name_of(const JobPriority *priority, size_t term)
{
    if (term < priority->n_factors)
        return priority->factors[term]->name;
    return term == priority->n_factors ? "nice" : "site factor";
}

static void explain_terms(const JobPriority *own, Explanation *explanation)
{
    SCOPED(buf, terms);
    for (size_t term = 0; term < own->n_factors + 2; term++)
        if (term < own->n_factors || points_of(own, term) != 0)
            buf_printf(&terms, "%s%s %.0f", terms.size ? ", " : "", name_of(own, term), points_of(own, term));
    if (own->n_factors)
        explain_detail(explanation, "its priority is %u: %s", own->priority, terms.data);
}

static void name_factor(struct buf *out, const JobPriority *theirs, const JobPriority *own)
{
    size_t best = 0;
    for (size_t term = 1; term < own->n_factors + 2; term++)
        if (points_of(theirs, term) - points_of(own, term) > points_of(theirs, best) - points_of(own, best))
            best = term;
    buf_printf(out, ", mostly for %s (%.0f against %.0f)", name_of(own, best), points_of(theirs, best) + 0.0,
               points_of(own, best) + 0.0);
}

/* The one of the job's shapes that comes first. */
static const struct shape *best_shape(const struct controller *controller, const struct job *job)
{
    const struct shape *best = NULL;
    uint64_t most = 0;
    VEC_EACH (shape, &job->spec->shapes) {
        uint64_t rank = (uint64_t)shape_partition(*shape)->tier << 32 |
                        sched_priority(controller->sched, *shape, &job->sched, spec_priority(job->spec->record));
        if (!best || rank > most) {
            best = *shape;
            most = rank;
        }
    }
    return best;
}

/* Adds nothing if it only came first. */
static void compare(const struct call *call, const struct job *other, const struct shape *shape, const JobPriority *own,
                    Explanation *explanation)
{
    SCOPED(buf, text);
    const struct shape *its = best_shape(call->controller, other);
    const struct partition *partition = shape_partition(its);
    JobPriority *theirs = job_weigh(call->controller, other, its);
    if (partition->tier > shape_partition(shape)->tier) {
        buf_printf(&text, "is in partition %s, whose PriorityTier is %u against %u", partition->name, partition->tier,
                   shape_partition(shape)->tier);
    } else if (theirs->priority > own->priority) {
        buf_printf(&text, "has priority %u against %u", theirs->priority, own->priority);
        if (other->spec->record->priority)
            buf_puts(&text, ", which an administrator gave it");
        else if (theirs->n_factors == own->n_factors)
            name_factor(&text, theirs, own);
    }
    if (text.size)
        explain_detail(explanation, "job %u of %s %s", theirs->job_id, theirs->user, text.data);
    record_free(theirs);
}

void explain_rank(const struct call *call, const struct job *job, Explanation *explanation)
{
    const Blocker *ahead = NULL;
    for (size_t i = 0; i < explanation->n_blockers; i++)
        if (streq(explanation->blockers[i]->resource, "priority"))
            ahead = explanation->blockers[i];
    const struct shape *shape = best_shape(call->controller, job);
    if (!ahead || !shape)
        return;
    JobPriority *own = job_weigh(call->controller, job, shape);
    size_t before = explanation->n_details;
    for (size_t i = 0; i < ahead->n_held_by && explanation->n_details < before + MAX_COMPARED; i++) {
        const struct job *other = job_find(call->controller, ahead->held_by[i]);
        if (other && other->spec->shapes.count && caller_may_see(call, other))
            compare(call, other, shape, own, explanation);
    }
    if (explanation->n_details > before || caller_is_kept_from(call, PRIVATE_JOBS))
        explain_terms(own, explanation);
    record_free(own);
}
