#include "lib/explain/rules.h"

#include <math.h>

#include "lib/explain/words.h"
#include "lib/model/gpu_parts.h"
#include "lib/sched/books/limit_uses.h"

static void format_amount(struct buf *out, const struct limit *limit, double amount)
{
    const char *tres = limit->record->tres;
    bool counts_parts = limit->kind->measure < MEASURE_MINUTES && (tres_counts_gpus(tres) || streq(tres, "billing"));
    if (amount > (double)(INT64_C(1) << 44))
        buf_puts(out, "no end of them");
    else if (counts_parts)
        format_gpu_count(out, amount);
    else
        limit_format_value(out, limit->record->kind, tres, limit->spent ? floor(amount) : ceil(amount));
}

static void format_use(struct buf *out, const struct limit_excess *excess)
{
    const struct limit *limit = excess->limit;
    bool timed = limit->kind->measure == MEASURE_WALL || limit->kind->measure >= MEASURE_MINUTES;
    if (excess->used > 0) {
        format_amount(out, limit, excess->used);
        buf_puts(out, limit->spent ? (excess->wanted > 0 ? " is spent or promised" : " is spent") : " in use");
    }
    if (excess->wanted <= 0) {
        buf_puts(out, limit->kind->measure == MEASURE_LEAST ? "it asks for none" : "");
        return;
    }
    buf_puts(out, excess->used > 0 ? ", and " : "");
    if (timed && isinf(excess->wanted)) {
        buf_puts(out, "it has no time limit");
        return;
    }
    buf_puts(out, "it needs ");
    format_amount(out, limit, excess->wanted);
    buf_puts(out, excess->used > 0 ? " more" : limit->kind->measure == MEASURE_LEAST ? " only" : "");
}

static void explain_limit(const struct inquiry *inquiry, const struct limit_excess *excess, struct numbers *named,
                          Explanation *explanation)
{
    SCOPED(shortfall, shortfall);
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    const struct limit *limit = excess->limit;
    bool never = limit->kind->measure == MEASURE_LEAST || excess->wanted > limit->most;
    shortfall.now = inquiry->now;
    buf_puts(&text, "the limit is ");
    limit_describe(&text, limit);
    buf_puts(&text, ": ");
    format_use(&text, excess);
    for (size_t i = 0; excess->holders && !never && i < excess->holders->count; i++)
        VEC_PUSH(&shortfall.holders[RESOURCE_GRES], holder_of(inquiry, excess->holders->items[i], &shortfall.arena));
    if (never && excess->has_other_types)
        buf_puts(&text, ", so it can use only GPUs of another type, and too few of those are free");
    else if (never)
        buf_puts(&text, ", so it cannot start until one of them changes");
    else if (!limit->spent)
        shortfall_format_holders(&text, &shortfall, RESOURCE_GRES, "that");
    shortfall_list_holders(&shortfall, RESOURCE_GRES, &ids);
    shortfall_list_holders(&shortfall, RESOURCE_GRES, named);
    explain_blocker(explanation, "limit", &ids, "%s", text.data);
}

bool explain_limits(const struct inquiry *inquiry, const struct shape *shape, struct numbers *named,
                    Explanation *explanation)
{
    bool hopeless = false;
    for (size_t i = 0; shape_assoc_policy(shape) && i < shape_assoc_policy(shape)->limits.count; i++) {
        struct limit_excess excess;
        if (!sched_find_excess(inquiry->sched, shape, &shape_assoc_policy(shape)->limits.items[i], inquiry->now,
                               &excess))
            continue;
        explain_limit(inquiry, &excess, named, explanation);
        hopeless |= shape_bar(shape) == REASON__OverLimit || excess.limit->spent;
    }
    return !hopeless;
}

/* NULL if the shape's jobs do not add to that counter. */
static const struct limit *find_on_counter(const struct shape *shape, uint32_t counter)
{
    VEC_EACH (limit, &shape_assoc_policy(shape)->limits)
        if (limit->counter == counter)
            return limit;
    return NULL;
}

/* As sched_find_excess() for a limit of one of the components, with what the others add to it. */
static bool find_joint_excess(const struct inquiry *inquiry, const struct shape *const *shapes, size_t count,
                              size_t index, const struct limit *limit, struct limit_excess *excess)
{
    bool is_over = sched_find_excess(inquiry->sched, shapes[index], limit, inquiry->now, excess);
    bool stopped_job = sched_pending_cause(inquiry->job).limit == limit;
    if (limit->counter == NO_COUNTER)
        return is_over || stopped_job;
    for (size_t i = 0; i < count; i++) {
        struct limit_excess other;
        const struct limit *same = i == index ? NULL : find_on_counter(shapes[i], limit->counter);
        if (!same)
            continue;
        sched_find_excess(inquiry->sched, shapes[i], same, inquiry->now, &other);
        excess->wanted += other.wanted;
        excess->used = MAX(excess->used, other.used);
        excess->holders = excess->holders ? excess->holders : other.holders;
    }
    /* The components might share nodes that are counted already. */
    double used = limit_counts_nodes(limit) ? 0 : excess->used;
    bool is_over_jointly = excess->wanted > 0 && limit_is_broken_by(limit, used + excess->wanted);
    excess->has_other_types &= !is_over_jointly;
    return is_over || is_over_jointly || stopped_job;
}

bool explain_het_limits(const struct inquiry *inquiry, const struct shape *const *shapes, size_t count,
                        struct numbers *named, Explanation *explanation)
{
    SCOPED(numbers, seen);
    bool hopeless = shape_bar(inquiry->shapes[0]) == REASON__OverLimit;
    for (size_t i = 0; i < count && shape_assoc_policy(shapes[i]); i++) {
        VEC_EACH (limit, &shape_assoc_policy(shapes[i])->limits) {
            struct limit_excess excess;
            if (numbers_has(&seen, limit->counter) || isinf(limit->most) ||
                !find_joint_excess(inquiry, shapes, count, i, limit, &excess))
                continue;
            explain_limit(inquiry, &excess, named, explanation);
            hopeless |= limit->spent != NULL;
            if (limit->counter != NO_COUNTER)
                VEC_PUSH(&seen, limit->counter);
            numbers_sort_unique(&seen);
        }
    }
    return !hopeless;
}

void explain_kept_out(const struct inquiry *inquiry, const struct sched_reservation *reservation,
                      Explanation *explanation)
{
    SCOPED(buf, text);
    bool has_begun = reservation->alloc.start <= inquiry->now;
    buf_printf(&text, "%s %s has nodes that it needs", reservation->maintenance ? "the maintenance" : "reservation",
               inquiry->hides_reservations ? "(private)" : reservation->name);
    if (reservation->floats) {
        buf_puts(&text, "; it moves with the clock (TIME_FLOAT), so they take only jobs with a time limit of at most ");
        format_minutes(&text, (uint32_t)(MAX(reservation->alloc.start - inquiry->now, 0) / 60), SPAN_FULL);
        explain_blocker(explanation, "reservation", NULL, "%s", text.data);
        return;
    }
    if (!has_begun) {
        buf_puts(&text, " from ");
        format_moment(&text, reservation->alloc.start, inquiry->now);
    }
    buf_puts(&text, " until ");
    format_moment(&text, reservation->alloc.end, inquiry->now);
    buf_puts(&text, has_begun ? "" : ", and its time limit runs into that");
    explain_blocker(explanation, "reservation", NULL, "%s", text.data);
}
