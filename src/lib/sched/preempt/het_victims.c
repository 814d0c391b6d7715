#include "lib/sched/preempt/het_victims.h"

#include "lib/sched/backfill/het_attempt.h"
#include "lib/sched/preempt/victims.h"

struct clearing {
    const struct het *het;
    const struct alloc *booked;
    struct allocs *victims; /* for each component */
    int64_t exempt_until;
};

/* Whether a partition that the component has yet to try has room, so that it need not preempt in this one. */
static bool fits_later_shape(const struct het_component *component, const struct start_attempt *part)
{
    for (size_t i = component->count - 1; component->shapes[i] != part->shape; i--)
        if (books_fit_free_for(part->window.books, shape_demand(component->shapes[i]), part->alloc.tenant.uid))
            return true;
    return false;
}

static bool clear_for(void *context, struct start_attempt *part, size_t index)
{
    struct clearing *clearing = context;
    struct allocs *victims = &clearing->victims[index];
    victims->count = 0;
    if (clearing->booked) {
        if (part->shape != clearing->booked[index].shape)
            return false;
        victims_begin_from(part, &clearing->booked[index]);
        return victims_choose(part, victims, &clearing->exempt_until) || het_attempt_place_least(part);
    }
    if (het_attempt_place_least(part))
        return true;
    if (!shape_may_preempt(part->shape) || fits_later_shape(&clearing->het->components.items[index], part))
        return false;
    return victims_choose(part, victims, &clearing->exempt_until);
}

bool het_victims_choose(struct books *books, struct start_attempt *whole, const struct alloc *booked,
                        struct allocs *victims, int64_t *exempt_until)
{
    size_t count = shape_count_components(whole->shape);
    struct clearing clearing = {.het = shape_het(whole->shape), .booked = booked, .exempt_until = *exempt_until};
    clearing.victims = xcalloc(count, sizeof(struct allocs));
    bool is_cleared = het_attempt_each(books, whole, whole->strictness, clear_for, &clearing);
    for (size_t i = 0; i < count; i++) {
        if (is_cleared)
            VEC_EACH (victim, &clearing.victims[i])
                VEC_PUSH(victims, *victim);
        allocs_done(&clearing.victims[i]);
    }
    free(clearing.victims);
    *exempt_until = clearing.exempt_until;
    return is_cleared;
}
