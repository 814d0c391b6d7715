#include "lib/sched/caches/failure_cache.h"

#include "lib/sched/caches/threshold.h"
#include "lib/sched/preempt/victims.h"

struct class_failures {
    uint64_t pass;                 /* that the rest is about */
    struct size_bounds sizes;      /* that have no room */
    struct size_bounds victimless; /* that have no victims either */
    size_t holding_out, hets;
    bool has_skipped_users;
};

struct lane_failures {
    uint64_t pass;
    const struct limit *placed_limit;
    struct size_bounds sizes; /* that break it */
    size_t hets;
};

struct failure_cache {
    struct failure_sources of;
    uint64_t pass;
    struct side_table classes, lanes;
};

static void class_failures_done(void *record)
{
    struct class_failures *failures = record;
    VEC_FREE(&failures->sizes);
    VEC_FREE(&failures->victimless);
}

static void lane_failures_done(void *record)
{
    VEC_FREE(&((struct lane_failures *)record)->sizes);
}

struct failure_cache *failure_cache_new(const struct failure_sources *sources)
{
    struct failure_cache *cache = xcalloc(1, sizeof(*cache));
    cache->of = *sources;
    cache->classes = side_table_for(sizeof(struct class_failures), class_failures_done);
    cache->lanes = side_table_for(sizeof(struct lane_failures), lane_failures_done);
    return cache;
}

void failure_cache_free(struct failure_cache *cache)
{
    side_table_done(&cache->classes);
    side_table_done(&cache->lanes);
    free(cache);
}

void failure_cache_begin_pass(struct failure_cache *cache)
{
    cache->pass++;
}

static struct class_failures *failures_of(struct failure_cache *cache, const struct shape *shape)
{
    struct class_failures *failures = side_table_at(&cache->classes, shape_slot_of_class(shape));
    if (failures->pass != cache->pass) {
        failures->pass = cache->pass;
        failures->sizes.count = 0;
        failures->victimless.count = 0;
        failures->holding_out = 0;
        failures->has_skipped_users = false;
        failures->hets = 0;
    }
    return failures;
}

static struct lane_failures *failures_of_lane(struct failure_cache *cache, const struct shape *shape)
{
    struct lane_failures *failures = side_table_at(&cache->lanes, shape_slot_of_lane(shape));
    if (failures->pass != cache->pass) {
        failures->pass = cache->pass;
        failures->sizes.count = 0;
        failures->hets = 0;
    }
    return failures;
}

/* Returns whether the job is heterogeneous, and so has been dealt with. */
static bool note_if_het(struct failure_cache *cache, const struct shape *shape, enum walk_scope scope)
{
    if (!shape_het(shape))
        return false;
    size_t *failed = scope == IN_LANE ? &failures_of_lane(cache, shape)->hets : &failures_of(cache, shape)->hets;
    if (++*failed >= MAX_FAILED_HETS)
        walk_skip_larger(cache->of.walk, shape, scope, (struct shape_size){0});
    return true;
}

/* ---- The ways to fail. The context of each is a question. ---- */

struct question {
    struct failure_cache *cache;
    const struct start_attempt *attempt;
    enum walk_scope scope;
    enum strictness loosest; /* of the demands that a job would start with */
    bool has_victims;        /* there are jobs that it may preempt */
};

static bool lacks_licenses(UNUSED void *context, struct start_attempt *sample)
{
    return !start_attempt_is_within_limits(sample) && !sample->breach.limit;
}

static bool is_over_limit(UNUSED void *context, struct start_attempt *sample)
{
    return !start_attempt_is_within_limits(sample);
}

static bool is_over_limit_as_placed(void *context, struct start_attempt *sample)
{
    const struct question *question = context;
    return start_attempt_is_over_limit_alone(sample, sample->strictness) &&
           sample->breach.limit == question->attempt->breach.limit;
}

static bool is_unreachable(void *context, struct start_attempt *sample)
{
    const struct question *question = context;
    return reach_cache_reach(question->cache->of.reach, sample->shape, shape_loosest_strictness(sample->shape)) !=
           REACHABLE;
}

static bool meets_reservation(void *context, struct start_attempt *sample)
{
    const struct question *question = context;
    sample->strictness = shape_loosest_strictness(sample->shape);
    if (shape_request(sample->shape)->least_minutes)
        sample->alloc.end = sample->alloc.start + 60 * (int64_t)shape_request(sample->shape)->least_minutes;
    return is_unreachable(context, sample) || reach_cache_find_reservation(question->cache->of.reach, sample);
}

static bool does_not_fit(void *context, struct start_attempt *sample)
{
    const struct question *question = context;
    enum strictness loosest = shape_loosest_strictness(sample->shape);
    if (question->scope == IN_CLASS)
        return !fit_cache_class_fits(question->cache->of.fits, sample->shape, loosest);
    return !fit_cache_fits(question->cache->of.fits, sample->shape, loosest);
}

static bool does_not_fit_newcomer(UNUSED void *context, struct start_attempt *sample)
{
    const struct demand *loosest = shape_demand_at(sample->shape, shape_loosest_strictness(sample->shape));
    return !books_fit_free_for(sample->window.books, loosest, NO_SUCH_USER);
}

/* Whether another user's job might have the room that this one lacks. */
static bool depends_on_user(const struct start_attempt *attempt)
{
    return books_tell_users_apart(attempt->window.books, shape_request(attempt->shape));
}

static bool has_room(const struct question *question, struct start_attempt *sample)
{
    const struct failure_sources *of = &question->cache->of;
    if (!sample->window.books->cluster->settings.backfill &&
        backfill_is_behind(of->backfill, sample->shape, sample->alloc.rank))
        return false;
    if (!fit_cache_fits(of->fits, sample->shape, sample->strictness))
        return false;
    if (start_attempt_place(sample, sample->strictness))
        return true;
    sample->met_limit |= sample->breach.found;
    bool has_room = start_attempt_place_shortened(sample, sample->strictness);
    sample->met_limit |= sample->breach.found;
    return has_room;
}

static bool cannot_start(void *context, struct start_attempt *sample)
{
    const struct question *question = context;
    if (question->scope == IN_CLASS && depends_on_user(sample))
        return false;

    for (sample->strictness = AS_ASKED; sample->strictness <= question->loosest; sample->strictness++)
        if (has_room(question, sample) || (question->has_victims && victims_could_make_room(sample)))
            return false;
    return question->scope == IN_LANE || !sample->met_limit;
}

/* Sets *size to the least that fails. False if the job's own does not, or no other job is there to speak for. */
static bool find_threshold(struct question *question, failure_test *fails, struct shape_size *size)
{
    const struct failure_sources *of = &question->cache->of;
    const struct shape *shape = question->attempt->shape;
    if (!walk_has_others(of->walk, shape, question->scope))
        return false;
    struct threshold_search search = {
        .attempt = question->attempt,
        .rank = backfill_next_rank(of->backfill),
        .least = walk_least_size(of->walk, shape, question->scope),
        .fails = fails,
        .context = question,
    };
    return threshold_find(&search, size);
}

static bool skip_others_if(struct question *question, failure_test *fails)
{
    struct shape_size size;
    if (!find_threshold(question, fails, &size))
        return false;
    walk_skip_larger(question->cache->of.walk, question->attempt->shape, question->scope, size);
    return true;
}

/* ---- Noting failures ---- */

static struct question question_for(struct failure_cache *cache, const struct start_attempt *attempt,
                                    enum walk_scope scope)
{
    return (struct question){
        .cache = cache, .attempt = attempt, .scope = scope, .loosest = shape_final_strictness(attempt->shape)};
}

/* Parks the lane if running jobs alone leave too little of the limit for its smallest job. */
static bool park_if_full(struct failure_cache *cache, const struct start_attempt *attempt)
{
    const struct books_view *books = attempt->window.books;
    struct shape_size least = walk_least_size(cache->of.walk, attempt->shape, IN_LANE);
    struct shape *smallest = shape_sample_new(attempt->shape);
    double most_held;
    *books->effort += EFFORT_OF_A_TURN;
    shape_sample_resize(smallest, least);
    bool is_full = limit_counters_is_full(books, smallest, attempt->breach.limit, &most_held);
    shape_sample_free(smallest);
    if (is_full) {
        walk_skip_larger(cache->of.walk, attempt->shape, IN_LANE, least);
        ticket_queue_park(cache->of.queue, attempt->shape, least, counter_of_limit(attempt->breach.limit), most_held);
    }
    return is_full;
}

void failure_cache_note_over_limit(struct failure_cache *cache, const struct start_attempt *attempt)
{
    struct question question = question_for(cache, attempt, attempt->breach.limit ? IN_LANE : IN_CLASS);
    if (note_if_het(cache, attempt->shape, question.scope) || attempt->window.books->is_naive)
        return;
    if (!attempt->breach.limit)
        skip_others_if(&question, lacks_licenses);
    else if (!park_if_full(cache, attempt))
        skip_others_if(&question, is_over_limit);
}

void failure_cache_note_unreachable(struct failure_cache *cache, const struct start_attempt *attempt)
{
    struct question question = question_for(cache, attempt, IN_CLASS);
    if (note_if_het(cache, attempt->shape, IN_CLASS))
        return;
    if (attempt->window.books->is_naive || skip_others_if(&question, is_unreachable))
        return;
    /* Only what it insists on is out of service. */
    if (!attempt->turned_down && !shape_patience_s(attempt->shape))
        walk_skip_larger(cache->of.walk, attempt->shape, IN_CLASS, shape_size(attempt->shape));
}

/* Whether no later job of the shape's class will be booked, or be the first to wait for resources. */
static bool is_plan_closed(const struct backfill *backfill, const struct shape *shape)
{
    if (backfill_passes_over(backfill, shape))
        return true;
    return backfill_is_full(backfill, shape) && backfill_is_behind(backfill, shape, backfill_next_rank(backfill));
}

/* Whether the next job that fits what is free, or looks for victims, will have the plan completed. */
static bool awaits_rival(const struct question *question)
{
    const struct backfill *backfill = question->cache->of.backfill;
    size_t rank = backfill_next_rank(backfill);
    bool is_tried = question->has_victims || question->attempt->window.books->cluster->settings.backfill ||
                    !backfill_is_behind(backfill, question->attempt->shape, rank);
    return is_tried && rank && !backfill_is_crowded(backfill);
}

/* The class fits what is free, but only on nodes that are closed to this job's user. They are closed to every other
 * user who has no job on them, and a start in this pass opens none. */
static void skip_those_shut_out(struct question *question)
{
    SCOPED(numbers, spared);
    const struct shape *shape = question->attempt->shape;
    struct class_failures *failures = failures_of(question->cache, shape);
    struct shape_size size;
    if (failures->has_skipped_users || !find_threshold(question, does_not_fit_newcomer, &size))
        return;

    failures->has_skipped_users = true;
    const struct demand *loosest = shape_demand_at(shape, shape_loosest_strictness(shape));
    books_list_users_with_room(question->attempt->window.books, loosest, &spared);
    walk_skip_other_users(question->cache->of.walk, shape, size, &spared);
}

static void skip_those_without_room(struct question *question)
{
    const struct failure_sources *of = &question->cache->of;
    const struct shape *shape = question->attempt->shape;
    if (!question->has_victims && !fit_cache_fits(of->fits, shape, shape_loosest_strictness(shape))) {
        if (fit_cache_class_fits(of->fits, shape, shape_loosest_strictness(shape))) {
            skip_those_shut_out(question);
            question->scope = IN_LANE;
        }
        /* Being shorter would not help. */
        walk_skip_larger(of->walk, shape, question->scope, shape_size_timeless(shape_size(shape)));
        skip_others_if(question, does_not_fit);
    } else if (!awaits_rival(question) && !skip_others_if(question, cannot_start)) {
        question->scope = IN_LANE;
        skip_others_if(question, cannot_start);
    }
}

static void skip_those_kept_out(struct question *question)
{
    const struct shape *shape = question->attempt->shape;
    if (!awaits_rival(question) ||
        !fit_cache_class_fits(question->cache->of.fits, shape, shape_loosest_strictness(shape)))
        skip_others_if(question, meets_reservation);
}

/* The jobs behind are still to be booked, but need not each look for victims. */
static void note_victimless(struct question *question)
{
    struct shape_size size;
    if (!awaits_rival(question) && !failure_cache_rules_out_victims(question->cache, question->attempt) &&
        find_threshold(question, cannot_start, &size))
        size_bounds_add(&failures_of(question->cache, question->attempt->shape)->victimless, size);
}

void failure_cache_note_no_room(struct failure_cache *cache, const struct start_attempt *attempt, bool is_kept_out)
{
    const struct shape *shape = attempt->shape;
    struct question question = question_for(cache, attempt, IN_CLASS);
    if (note_if_het(cache, shape, IN_CLASS) || attempt->window.books->is_naive)
        return;
    if (!attempt->met_limit && !shape_may_preempt(shape) && !depends_on_user(attempt))
        size_bounds_add(&failures_of(cache, shape)->sizes, shape_size(shape));
    question.has_victims = preempt_has_candidates(cache->of.preempt, shape, attempt->window.now, &(int64_t){NEVER});
    if (is_plan_closed(cache->of.backfill, shape))
        skip_those_without_room(&question);
    else if (is_kept_out && backfill_is_full(cache->of.backfill, shape))
        skip_those_kept_out(&question);
    else if (question.has_victims)
        note_victimless(&question);
}

void failure_cache_note_over_limit_as_placed(struct failure_cache *cache, const struct start_attempt *attempt)
{
    struct question question = question_for(cache, attempt, IN_LANE);
    struct shape_size size;
    if (note_if_het(cache, attempt->shape, IN_LANE))
        return;
    if (!attempt->breach.limit || !find_threshold(&question, is_over_limit_as_placed, &size))
        return;
    walk_skip_larger(cache->of.walk, attempt->shape, IN_LANE, size);
    struct lane_failures *failures = failures_of_lane(cache, attempt->shape);
    failures->placed_limit = attempt->breach.limit;
    size_bounds_add(&failures->sizes, size);
}

void failure_cache_note_holding_out(struct failure_cache *cache, const struct start_attempt *attempt)
{
    struct question question = question_for(cache, attempt, IN_CLASS);
    question.loosest = AS_ASKED;
    if (note_if_het(cache, attempt->shape, IN_CLASS))
        return;
    if (++failures_of(cache, attempt->shape)->holding_out >= MAX_HOLDING_OUT &&
        is_plan_closed(cache->of.backfill, attempt->shape))
        skip_others_if(&question, cannot_start);
}

/* ---- Questions ---- */

/* NULL if no failure of another job speaks for this one. */
static const struct class_failures *failures_before(const struct failure_cache *cache,
                                                    const struct start_attempt *attempt)
{
    /* A job that is not queued may come before the failures. Others may use what is booked for themselves. */
    const struct ticket *ticket = attempt->ticket;
    if (!ticket || ticket->job->ticket_count > 1 || ticket_is_preempting(ticket))
        return NULL;
    const struct class_failures *failures = side_table_find(&cache->classes, shape_slot_of_class(attempt->shape));
    return failures && failures->pass == cache->pass ? failures : NULL;
}

bool failure_cache_rules_out(const struct failure_cache *cache, const struct start_attempt *attempt,
                             enum strictness strictness)
{
    /* A job that never relaxes is tried so only to learn why it waits, and the failures say nothing of that. */
    if (strictness == RELAXED && !shape_patience_s(attempt->shape))
        return false;
    const struct class_failures *failures = failures_before(cache, attempt);
    return failures && size_bounds_rule_out(&failures->sizes, shape_size(attempt->shape));
}

bool failure_cache_rules_out_victims(const struct failure_cache *cache, const struct start_attempt *attempt)
{
    const struct class_failures *failures = failures_before(cache, attempt);
    return failures && size_bounds_rule_out(&failures->victimless, shape_size(attempt->shape));
}

const struct limit *failure_cache_placed_limit(const struct failure_cache *cache, const struct shape *shape)
{
    const struct lane_failures *failures = side_table_find(&cache->lanes, shape_slot_of_lane(shape));
    bool holds = failures && failures->pass == cache->pass && size_bounds_rule_out(&failures->sizes, shape_size(shape));
    return holds ? failures->placed_limit : NULL;
}
