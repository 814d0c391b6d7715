#include "lib/sched/shape/shape.h"

#include <assert.h>

#include "lib/sched/shape/job_mix.h"
#include "lib/sched/shape/request_key.h"
#include "lib/sched/shape/shape_class.h"

/* It has no padding. */
struct shape_key {
    struct interned *stem; /* the request without its size, and the nodes that the spec names */
    struct shape_size size;
    const struct assoc_policy *assoc_policy;
    int64_t names_no_time; /* so that the job gets as much as its limits allow */
    int64_t priority_adjustment;
    uint64_t uid;
};

struct shape {
    struct side_slot slot, class_slot;
    struct shape_size size;
    uint32_t patience_s;
    bool may_preempt;
    struct membership membership;
    struct shape_facts facts; /* with a `het`, they borrow from one of its members */
    struct het *het;
    struct shape_key key;
    size_t users;
};

struct shape_table {
    const struct books_view *books;
    struct policy *policy;
    infeasible_explainer *explainer;
    struct allowed_nodes_table *allowed_nodes;
    struct shape_groups groups;
    struct job_mix *mix;
    struct intern_table stems;
    struct side_slots slots;
    struct map by_key;
    uint64_t edition;
};

const struct partition *shape_partition(const struct shape *shape)
{
    return shape->facts.demand.partition;
}

const struct request *shape_request(const struct shape *shape)
{
    return &shape->facts.demand.request;
}

const struct demand *shape_demand(const struct shape *shape)
{
    return &shape->facts.demand;
}

const struct demand *shape_relaxed_demand(const struct shape *shape)
{
    return shape_facts_demand(&shape->facts, RELAXED);
}

const struct footprint *shape_smallest(const struct shape *shape)
{
    return &shape->facts.smallest;
}

void shape_list_tres(const struct shape *shape, struct tres_list *list)
{
    membership_list_tres(&shape->membership, &shape->facts, list);
}

const struct assoc_policy *shape_assoc_policy(const struct shape *shape)
{
    return shape->facts.assoc_policy;
}

const struct sched_reservation *shape_reservation(const struct shape *shape)
{
    return shape->facts.reservation;
}

struct tenant shape_tenant(const struct shape *shape)
{
    return (struct tenant){
        .partition = shape_partition(shape), .uid = shape->facts.uid, .terms = shape_request(shape)->tenancy};
}

const struct priority_factors *shape_priority_factors(const struct shape *shape)
{
    return shape->facts.priority_factors.assoc_policy ? &shape->facts.priority_factors : NULL;
}

Reason shape_bar(const struct shape *shape)
{
    return shape->facts.bar;
}

const struct limit *shape_barring_limit(const struct shape *shape)
{
    return shape->facts.barring_limit;
}

const struct het *shape_het(const struct shape *shape)
{
    return shape->het;
}

size_t shape_count_components(const struct shape *shape)
{
    return shape->het ? shape->het->components.count : 1;
}

struct shape *shape_member(const struct shape *shape, size_t index)
{
    if (!shape->het)
        return index ? NULL : (struct shape *)shape;
    return index < shape->het->members.count ? shape->het->members.items[index] : NULL;
}

const struct demand *shape_demand_at(const struct shape *shape, enum strictness strictness)
{
    return shape_facts_demand(&shape->facts, strictness);
}

uint32_t shape_patience_s(const struct shape *shape)
{
    return shape->patience_s;
}

enum strictness shape_final_strictness(const struct shape *shape)
{
    return shape->patience_s ? RELAXED : AS_ASKED;
}

enum strictness shape_loosest_strictness(const struct shape *shape)
{
    return shape->facts.relaxed ? RELAXED : AS_ASKED;
}

bool shape_may_preempt(const struct shape *shape)
{
    return shape->may_preempt;
}

struct shape_size shape_size(const struct shape *shape)
{
    return shape->size;
}

struct side_slot shape_slot(const struct shape *shape)
{
    return shape->slot;
}

struct side_slot shape_slot_of_class(const struct shape *shape)
{
    return shape->class_slot;
}

struct side_slot shape_slot_of_lane(const struct shape *shape)
{
    return shape->membership.lane->slot;
}

void shape_place_smallest(const struct shape *shape, const struct books_view *books, struct placement *placement)
{
    shape_facts_place_smallest(&shape->facts, books, placement);
}

struct shape *shape_sample_new(const struct shape *shape)
{
    assert(!shape->het);
    struct shape *sample = memcpy(xrealloc(NULL, sizeof(*shape)), shape, sizeof(*shape));
    if (shape->facts.relaxed)
        sample->facts.relaxed =
            memcpy(xrealloc(NULL, sizeof(struct demand)), shape->facts.relaxed, sizeof(struct demand));
    return sample;
}

void shape_sample_resize(struct shape *sample, struct shape_size size)
{
    sample->size = size;
    request_set_size(&sample->facts.demand.request, size);
    if (sample->facts.relaxed)
        request_set_size(&sample->facts.relaxed->request, size);
}

static void shape_free(void *value)
{
    struct shape *shape = value;
    if (shape->het)
        het_done(shape->het);
    else
        shape_facts_done(&shape->facts);
    free(shape->het);
    free(shape);
}

void shape_sample_free(struct shape *sample)
{
    shape_free(sample);
}

void shape_begin_alloc(const struct shape *shape, struct alloc *alloc, struct sched_job *job, int64_t start,
                       size_t rank)
{
    const struct request *request = shape_request(shape);
    alloc->kind = ALLOC_BOOKED;
    alloc->start = start;
    alloc->end = request->time_limit_min == UNLIMITED ? NEVER : start + (int64_t)shape->size.time_s;
    alloc->job = job;
    alloc->rank = rank;
    alloc->shape = shape;
    alloc->tenant = shape_tenant(shape);
    alloc->assoc_policy = shape->facts.assoc_policy;
    alloc->reservation = shape->facts.reservation;
    alloc->channels = request_channels_on(request, request->min_nodes);
    alloc->nodes_per_channel = request->nodes_per_channel;
    if (request->licenses[0].count)
        memcpy(alloc->licenses, request->licenses, sizeof(alloc->licenses));
}

struct shape_table *shape_table_new(const struct books_view *books, struct policy *policy)
{
    struct shape_table *table = xcalloc(1, sizeof(*table));
    table->books = books;
    table->policy = policy;
    table->allowed_nodes = allowed_nodes_table_new();
    table->mix = job_mix_new(books->cluster);
    return table;
}

void shape_table_free(struct shape_table *table)
{
    map_clear(&table->by_key, shape_free);
    side_slots_done(&table->slots);
    intern_table_done(&table->stems);
    shape_groups_done(&table->groups);
    allowed_nodes_table_free(table->allowed_nodes);
    job_mix_free(table->mix);
    free(table);
}

void shape_table_set_explainer(struct shape_table *table, infeasible_explainer *explainer)
{
    table->explainer = explainer;
}

void shape_table_outdate(struct shape_table *table)
{
    table->edition++;
    allowed_nodes_outdate(table->allowed_nodes);
}

void shape_table_note_arrival(struct shape_table *table, const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        job_mix_add(table->mix, shape_partition(member), shape_smallest(member));
}

size_t shape_table_count(const struct shape_table *table)
{
    return table->by_key.count;
}

/* Call once the shape's facts are complete. */
static void enrol(struct shape_table *table, struct shape *shape, struct tres_list *asked)
{
    const struct assoc_policy *assoc_policy = shape->facts.assoc_policy;
    shape->slot = side_slots_take(&table->slots);
    shape->membership = shape_groups_join(&table->groups, &shape->facts, asked);
    shape->class_slot = shape->membership.shape_class->slot;
    shape->size = shape_size_of(shape_request(shape));
    shape->patience_s = request_patience_s(shape_request(shape));
    shape->may_preempt = assoc_policy && assoc_policy->preempts_any;
}

/* Multifactor priority applies unless an administrator has set the job's. */
static bool is_weighed(const struct shape_table *table, const JobSpec *spec)
{
    return table->policy && table->books->cluster->settings.priority.multifactor && !spec->priority;
}

/* The caller puts the stem back. */
static struct shape_key make_key(struct shape_table *table, const struct demand *demand, const JobSpec *spec)
{
    SCOPED(buf, stem);
    buf_add(&stem, &table->edition, sizeof(table->edition));
    request_add_sizeless_key(&stem, &demand->request);
    demand_add_nodes_key(&stem, demand->partition, spec);
    return (struct shape_key){
        .stem = interned_get(&table->stems, stem.data, stem.size),
        .size = shape_size_of(&demand->request),
        .assoc_policy = table->policy ? policy_assoc_policy(table->policy, spec, demand->partition) : NULL,
        .uid = spec->uid,
        .names_no_time = !spec->time_limit_min,
        .priority_adjustment = is_weighed(table, spec) ? (int64_t)spec->site_factor - spec->nice : INT64_MIN,
    };
}

static struct shape *shape_new(struct shape_table *table, const struct demand *demand, const JobSpec *spec,
                               const struct assoc_policy *assoc_policy, struct error *err)
{
    SCOPED(tres_list, asked);
    struct shape *shape = xcalloc(1, sizeof(*shape));
    struct shape_facts *facts = &shape->facts;
    facts->assoc_policy = assoc_policy;
    facts->reservation = books_find_reservation(table->books, spec->reservation);
    if (is_weighed(table, spec))
        facts->priority_factors.assoc_policy = assoc_policy;
    facts->uid = spec->uid;
    facts->demand = *demand;
    facts->nodes = allowed_nodes_get(table->allowed_nodes, &facts->demand, spec, facts->reservation, err);
    if (facts->nodes && shape_facts_complete(facts, table->books, spec, table->explainer, &asked, err)) {
        enrol(table, shape, &asked);
        return shape;
    }
    if (facts->nodes)
        allowed_nodes_put(table->allowed_nodes, facts->nodes);
    shape_free(shape);
    return NULL;
}

struct shape *shape_table_get(struct shape_table *table, const struct partition *partition, const JobSpec *spec,
                              uint32_t limit_s, struct error *err)
{
    const struct books_view *books = table->books;
    struct demand demand = {.cluster = books->cluster, .partition = partition, .nodes = books->placed_nodes};
    demand.sleep = books->sleep;
    demand.appetite = job_mix_appetite(table->mix, partition);
    if (!request_build(books->cluster, partition, spec, &demand.request, err))
        return NULL;
    demand.request.spare_s = limit_s == UNLIMITED ? 0 : (60 - limit_s % 60) % 60;
    struct shape_key key = make_key(table, &demand, spec);
    struct shape *shape = map_get(&table->by_key, &key, sizeof(key));
    if (!shape && (shape = shape_new(table, &demand, spec, key.assoc_policy, err))) {
        shape->key = key;
        map_put(&table->by_key, &key, sizeof(key), shape);
    } else {
        interned_put(&table->stems, key.stem);
    }
    if (shape)
        shape->users++;
    return shape;
}

/* The caller puts the stem back. No plain shape's key has a size of 0. */
static struct shape_key make_het_key(struct shape_table *table, const struct het *het)
{
    SCOPED(buf, stem);
    buf_add(&stem, &table->edition, sizeof(table->edition));
    VEC_EACH (component, &het->components) {
        buf_add(&stem, &component->count, sizeof(component->count));
        buf_add(&stem, component->shapes, component->count * sizeof(struct shape *));
    }
    return (struct shape_key){.stem = interned_get(&table->stems, stem.data, stem.size)};
}

struct shape *shape_table_find_het(struct shape_table *table, const struct het *het)
{
    struct shape_key key = make_het_key(table, het);
    struct shape *shape = map_get(&table->by_key, &key, sizeof(key));
    interned_put(&table->stems, key.stem);
    if (shape)
        shape->users++;
    return shape;
}

struct shape *shape_table_add_het(struct shape_table *table, struct het *het, const struct shape *last, Reason bar,
                                  const struct limit *barring_limit)
{
    VEC(struct membership) memberships = {0};
    struct shape *shape = xcalloc(1, sizeof(*shape));
    VEC_EACH (member, &het->members) {
        (*member)->users++;
        shape->patience_s = MAX(shape->patience_s, (*member)->patience_s);
        shape->may_preempt |= (*member)->may_preempt;
        VEC_PUSH(&memberships, (*member)->membership);
    }
    shape->slot = side_slots_take(&table->slots);
    shape->membership = shape_groups_join_het(&table->groups, &last->membership, memberships.items, memberships.count);
    VEC_FREE(&memberships);
    shape->class_slot = shape->membership.shape_class->slot;
    shape->size = last->size;
    shape->facts = last->facts;
    shape->facts.bar = bar;
    shape->facts.barring_limit = barring_limit;
    shape->key = make_het_key(table, het);
    shape->het = memcpy(xrealloc(NULL, sizeof(*het)), het, sizeof(*het));
    *het = (struct het){0};
    shape->users = 1;
    map_put(&table->by_key, &shape->key, sizeof(shape->key), shape);
    return shape;
}

bool shape_has_one_user(const struct shape *shape)
{
    return shape->users == 1;
}

void shape_table_put(struct shape_table *table, struct shape *shape)
{
    assert(shape->users);
    if (--shape->users)
        return;
    map_take(&table->by_key, &shape->key, sizeof(shape->key));
    interned_put(&table->stems, shape->key.stem);
    side_slots_give_back(&table->slots, shape->slot);
    shape_groups_leave(&table->groups, &shape->membership);
    if (!shape->het)
        allowed_nodes_put(table->allowed_nodes, shape->facts.nodes);
    shape_free(shape);
}

static bool are_alike(const struct shape *a, const struct shape *b)
{
    const struct shape_facts *x = &a->facts;
    const struct shape_facts *y = &b->facts;
    size_t words = divide_up(x->demand.cluster->nodes.count, 64);
    SCOPED(buf, first);
    SCOPED(buf, second);
    request_key_add(&first, &x->demand.request);
    request_key_add(&second, &y->demand.request);
    return first.size == second.size && memcmp(first.data, second.data, first.size) == 0 &&
           memcmp(x->demand.members, y->demand.members, words * sizeof(uint64_t)) == 0 &&
           x->assoc_policy == y->assoc_policy && x->reservation == y->reservation && x->bar == y->bar;
}

bool shape_table_would_make(const struct shape_table *table, const struct partition *partition, const JobSpec *spec,
                            const struct shape *shape)
{
    struct error unused;
    struct shape_table *fresh = shape_table_new(table->books, table->policy);
    const struct shape *made = shape_table_get(fresh, partition, spec, UNLIMITED, &unused);
    bool is_alike = made && shape ? are_alike(made, shape) : made == shape;
    shape_table_free(fresh);
    return is_alike;
}
