#include "lib/sched/backfill/het_attempt.h"

#include "lib/sched/backfill/limited_place.h"
#include "lib/sched/shape/het_fit.h"

/* After so many times have been tried, the job is booked for when all else has ended. */
enum { MAX_TIMES = 64 };

struct trial {
    struct books *books;
    struct start_attempt *whole;
    enum strictness strictness;
    component_placer *placer;
    void *context;
    struct alloc *tried; /* what stands in the books for the components so far */
    size_t tried_count;
    bool ignores_sleep;
};

static void enter_tried(struct trial *trial, const struct alloc *alloc)
{
    if (!alloc->placement.count && !alloc->limit_uses.count)
        return;
    struct alloc *tried = &trial->tried[trial->tried_count++];
    *tried = alloc_copy(alloc);
    tried->kind = ALLOC_TRIED;
    if (!shape_het(trial->whole->shape)->shares_nodes) {
        tried->tenant = (struct tenant){0}; /* which shares no CPU */
        VEC_EACH (part, &tried->placement)
            part->pool = books_view(trial->books)->whole[part->node];
    }
    books_add_booking(trial->books, tried);
    *books_view(trial->books)->effort += EFFORT_OF_A_TURN + tried->placement.count * EFFORT_OF_A_NODE;
}

static void clear_tried(void *context)
{
    struct trial *trial = context;
    while (trial->tried_count) {
        struct alloc *tried = &trial->tried[--trial->tried_count];
        books_remove_booking(trial->books, tried);
        alloc_done(tried);
    }
}

static bool try_under(struct trial *trial, size_t index, struct shape *member)
{
    struct start_attempt *whole = trial->whole;
    SCOPED(start_attempt, part);
    start_attempt_begin(&part, whole->window.books, whole->scratch, member, whole->ticket, whole->window.now,
                        whole->alloc.rank);
    alloc_move(&part.alloc, whole->alloc.start);
    part.window.is_at_once = whole->window.is_at_once;
    part.window.ignores_sleep = trial->ignores_sleep;
    part.strictness = het_member_strictness(member, trial->strictness);
    *whole->window.books->effort += EFFORT_OF_A_TURN;
    bool is_placed = trial->placer(trial->context, &part, index);
    whole->met_limit |= part.met_limit;
    if (!is_placed && !whole->breach.found)
        whole->breach = part.breach;
    if (!is_placed)
        return false;
    enter_tried(trial, &part.alloc);
    alloc_done(&whole->components[index]);
    whole->components[index] = part.alloc;
    part.alloc = (struct alloc){0};
    return true;
}

static bool try_component(void *context, size_t index)
{
    struct trial *trial = context;
    const struct het_component *component = &shape_het(trial->whole->shape)->components.items[index];
    for (size_t i = 0; i < component->count; i++)
        if (try_under(trial, index, component->shapes[i]))
            return true;
    return false;
}

static bool has_sleepers(const struct books_view *books)
{
    for (size_t node = 0; node < books->cluster->nodes.count; node++)
        if (books->sleep[node] != NODE_AWAKE)
            return true;
    return false;
}

bool het_attempt_each(struct books *books, struct start_attempt *whole, enum strictness strictness,
                      component_placer *placer, void *context)
{
    const struct het *het = shape_het(whole->shape);
    struct trial trial = {
        .books = books, .whole = whole, .strictness = strictness, .placer = placer, .context = context};
    trial.tried = xcalloc(het->components.count, sizeof(struct alloc));
    whole->breach = (struct breach){0};
    struct het_placer each = {.place = try_component, .clear = clear_tried, .context = &trial};
    bool is_placed = het_try_orders(het, &each);
    /* In keeping to nodes that are awake, one component may have taken what another needs. */
    if (!is_placed && !het->is_disjoint && has_sleepers(books_view(books))) {
        trial.ignores_sleep = true;
        is_placed = het_try_orders(het, &each);
    }
    free(trial.tried);
    if (is_placed)
        whole->breach = (struct breach){0};
    return is_placed;
}

/* ---- Now ---- */

static bool keep_limits(UNUSED void *context, struct start_attempt *part, UNUSED size_t index)
{
    return start_attempt_is_within_limits(part);
}

static bool is_counted(const struct shape *shape)
{
    EACH_MEMBER (member, shape) {
        const struct assoc_policy *rules = shape_assoc_policy(member);
        if ((rules && rules->limits.count) || shape_request(member)->licenses[0].count)
            return true;
    }
    return shape_demand(shape)->cluster->settings.imex;
}

bool het_attempt_is_within_limits(struct books *books, struct start_attempt *whole)
{
    return !is_counted(whole->shape) || het_attempt_each(books, whole, AS_ASKED, keep_limits, NULL);
}

bool het_attempt_place_least(struct start_attempt *part)
{
    if (!shape_demand_at(part->shape, part->strictness)->request.wants_many_nodes)
        return start_attempt_place(part, part->strictness);
    struct demand least = *shape_demand_at(part->shape, part->strictness);
    least.request.wants_many_nodes = false;
    struct candidates candidates = window_list_candidates(&part->window, &least, part->scratch);
    return place_within_limits(&part->window, &least, candidates, &part->breach);
}

static bool place_most(UNUSED void *context, struct start_attempt *part, UNUSED size_t index)
{
    return start_attempt_place(part, part->strictness);
}

static bool place_least(UNUSED void *context, struct start_attempt *part, UNUSED size_t index)
{
    return het_attempt_place_least(part) || start_attempt_place_shortened(part, part->strictness);
}

static bool wants_many_nodes(const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        if (shape_request(member)->wants_many_nodes)
            return true;
    return false;
}

bool het_attempt_place(struct books *books, struct start_attempt *whole, enum strictness strictness)
{
    return (wants_many_nodes(whole->shape) && het_attempt_each(books, whole, strictness, place_most, NULL)) ||
           het_attempt_each(books, whole, strictness, place_least, NULL);
}

static bool take_booked(void *context, struct start_attempt *part, size_t index)
{
    const struct alloc *booked = (const struct alloc *)context + index;
    return part->shape == booked->shape && start_attempt_take(part, &booked->placement);
}

bool het_attempt_take(struct books *books, struct start_attempt *whole, const struct alloc *booked)
{
    return het_attempt_each(books, whole, AS_ASKED, take_booked, (void *)booked);
}

bool het_attempt_is_over_limit_alone(struct books *books, struct start_attempt *whole, enum strictness strictness)
{
    size_t rank = whole->alloc.rank;
    whole->alloc.rank = 0;
    bool is_over = !het_attempt_place(books, whole, strictness) && whole->breach.found;
    whole->alloc.rank = rank;
    return is_over;
}

/* ---- Later ---- */

struct time_search {
    struct timeline *timeline;
    int64_t next; /* the earliest time that a component has had to wait for; at first, one that is too late */
};

static bool place_on_time(void *context, struct start_attempt *part, UNUSED size_t index)
{
    struct time_search *search = context;
    int64_t time = part->alloc.start;
    const struct demand *demand = shape_demand_at(part->shape, part->strictness);
    if (!timeline_find(search->timeline, &part->window, demand, search->next, &part->met_limit))
        return false;
    if (part->alloc.start > time)
        search->next = part->alloc.start;
    return part->alloc.start == time;
}

/* Of those that ever come. */
static int64_t last_end(const struct alloc_index *index)
{
    for (size_t i = index->ends.count; i--;)
        if (index->ends.items[i].time != NEVER)
            return index->ends.items[i].time;
    return 0;
}

bool het_attempt_find_time(struct books *books, struct timeline *timeline, struct start_attempt *whole,
                           enum strictness strictness, int64_t before)
{
    const struct books_view *view = books_view(books);
    int64_t last_held = last_end(&view->held);
    int64_t last_booked = last_end(&view->booked);
    int64_t all_ended = MAX(last_held, last_booked);
    for (size_t times = 1; whole->alloc.start < before; times++) {
        struct time_search search = {.timeline = timeline, .next = before};
        if (het_attempt_each(books, whole, strictness, place_on_time, &search))
            return true;
        if (whole->alloc.start >= all_ended)
            return false;
        /* The components may be in each other's way until then, but not on the empty cluster. */
        alloc_move(&whole->alloc, times < MAX_TIMES ? MIN(search.next, all_ended) : all_ended);
    }
    return false;
}
