#include "lib/sched/shape/shape.h"

#include <assert.h>

#include "lib/base/arena.h"
#include "lib/base/map.h"
#include "lib/sched/shape/request_key.h"
#include "lib/sched/shape/shape_class.h"

struct shape {
    struct side_slot slot, class_slot;
    struct shape_size size;
    uint32_t patience_s;
    bool may_preempt;
    bool is_borrowed; /* its facts' memory is another shape's, and it has no key */
    const struct shape_table *table;
    struct shape_class *shape_class;
    struct buf key;
    size_t users;
    struct shape_facts facts;
};

struct shape_table {
    const struct books_view *books;
    struct policy *policy;
    infeasible_explainer *explainer;
    struct allowed_nodes_table *allowed_nodes;
    struct shape_classes *classes;
    struct side_slots slots;
    struct map by_key;
    size_t own_count;     /* of those, the ones that are not stand-ins */
    struct map stand_ins; /* by the original's address */
    struct arena arena;   /* of the stand-ins */
};

const struct partition *shape_partition(const struct shape *shape)
{
    return shape->facts.demands[AS_ASKED].partition;
}

const struct request *shape_request(const struct shape *shape)
{
    return &shape->facts.demands[AS_ASKED].request;
}

const struct demand *shape_demand(const struct shape *shape)
{
    return &shape->facts.demands[AS_ASKED];
}

const struct demand *shape_relaxed_demand(const struct shape *shape)
{
    return &shape->facts.demands[RELAXED];
}

const struct placement *shape_smallest(const struct shape *shape)
{
    return &shape->facts.smallest;
}

const struct tres_list *shape_tres(const struct shape *shape)
{
    return &shape->facts.tres;
}

const struct assoc_policy *shape_assoc_policy(const struct shape *shape)
{
    return shape->facts.assoc_policy;
}

const struct sched_reservation *shape_reservation(const struct shape *shape)
{
    return shape->facts.reservation;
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

const struct demand *shape_demand_at(const struct shape *shape, enum strictness strictness)
{
    return &shape->facts.demands[strictness];
}

uint32_t shape_patience_s(const struct shape *shape)
{
    return shape->patience_s;
}

enum strictness shape_final_strictness(const struct shape *shape)
{
    return shape->patience_s ? RELAXED : AS_ASKED;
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
    alloc->assoc_policy = shape->facts.assoc_policy;
    alloc->reservation = shape->facts.reservation;
    if (request->licenses[0].count)
        memcpy(alloc->licenses, request->licenses, sizeof(alloc->licenses));
}

struct shape_table *shape_table_new(const struct books_view *books, struct policy *policy)
{
    struct shape_table *table = xcalloc(1, sizeof(*table));
    table->books = books;
    table->policy = policy;
    table->allowed_nodes = allowed_nodes_table_new();
    table->classes = shape_classes_new();
    return table;
}

/* Leaves a stand-in alone, which may be listed under its original's key as well as among the stand-ins. */
static void shape_free(void *value)
{
    struct shape *shape = value;
    if (shape->is_borrowed)
        return;
    shape_facts_done(&shape->facts);
    buf_done(&shape->key);
    free(shape);
}

void shape_table_free(struct shape_table *table)
{
    map_clear(&table->by_key, shape_free);
    map_done(&table->stand_ins);
    arena_done(&table->arena);
    side_slots_done(&table->slots);
    shape_classes_free(table->classes);
    allowed_nodes_table_free(table->allowed_nodes);
    free(table);
}

void shape_table_set_explainer(struct shape_table *table, infeasible_explainer *explainer)
{
    table->explainer = explainer;
}

size_t shape_table_count(const struct shape_table *table)
{
    return table->by_key.count;
}

size_t shape_table_count_borrowed(const struct shape_table *table)
{
    return table->stand_ins.count;
}

bool shape_table_has(const struct shape_table *table, const struct shape *shape)
{
    return shape->table == table;
}

/* Call once the shape's facts are complete. */
static void enrol(struct shape_table *table, struct shape *shape)
{
    const struct assoc_policy *assoc_policy = shape->facts.assoc_policy;
    shape->table = table;
    shape->slot = side_slots_take(&table->slots);
    shape->shape_class = shape_classes_get(table->classes, &shape->facts);
    shape->class_slot = shape_class_slot(shape->shape_class);
    shape->size = shape_size_of(shape_request(shape));
    shape->patience_s = request_patience_s(shape_request(shape));
    shape->may_preempt = assoc_policy && assoc_policy->preempts_any;
}

/* Multifactor priority applies unless an administrator has set the job's. */
static bool is_weighed(const struct shape_table *table, const JobSpec *spec)
{
    return table->policy && table->books->cluster->settings.priority.multifactor && !spec->priority;
}

static void make_key(struct buf *key, const struct shape_table *table, const struct demand *demand, const JobSpec *spec,
                     const struct assoc_policy *assoc_policy)
{
    struct {
        const struct assoc_policy *assoc_policy;
        int64_t names_no_time; /* so that the job gets as much as its limits allow */
        int64_t priority_adjustment;
    } rules = {
        .assoc_policy = assoc_policy,
        .names_no_time = !spec->time_limit_min,
        .priority_adjustment = is_weighed(table, spec) ? (int64_t)spec->site_factor - spec->nice : INT64_MIN,
    };
    request_key_add(key, &demand->request);
    buf_add(key, &rules, sizeof(rules));
    demand_add_nodes_key(key, demand->partition, spec);
}

static struct shape *shape_new(struct shape_table *table, const struct demand *demand, const JobSpec *spec,
                               const struct assoc_policy *assoc_policy, struct error *err)
{
    struct shape *shape = xcalloc(1, sizeof(*shape));
    struct shape_facts *facts = &shape->facts;
    facts->assoc_policy = assoc_policy;
    facts->reservation = books_find_reservation(table->books, spec->reservation);
    if (is_weighed(table, spec))
        facts->priority_factors.assoc_policy = assoc_policy;
    facts->demands[AS_ASKED] = *demand;
    facts->nodes = allowed_nodes_get(table->allowed_nodes, &facts->demands[AS_ASKED], spec, facts->reservation, err);
    if (facts->nodes && shape_facts_complete(facts, table->books, spec, table->explainer, err)) {
        enrol(table, shape);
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
    if (!request_build(books->cluster, partition, spec, &demand.request, err))
        return NULL;
    demand.request.spare_s = limit_s == UNLIMITED ? 0 : (60 - limit_s % 60) % 60;
    const struct assoc_policy *assoc_policy =
        table->policy ? policy_assoc_policy(table->policy, spec, partition) : NULL;

    SCOPED(buf, key);
    make_key(&key, table, &demand, spec, assoc_policy);
    struct shape *shape = map_get(&table->by_key, key.data, key.size);
    if (!shape) {
        shape = shape_new(table, &demand, spec, assoc_policy, err);
        if (!shape)
            return NULL;
        buf_add(&shape->key, key.data, key.size); /* a copy, which has no room to spare */
        map_put(&table->by_key, key.data, key.size, shape);
        table->own_count++;
    }
    shape->users++;
    return shape;
}

bool shape_has_one_user(const struct shape *shape)
{
    return shape->users == 1;
}

void shape_table_put(struct shape_table *table, struct shape *shape)
{
    assert(shape->table == table && shape->users);
    if (--shape->users)
        return;
    map_take(&table->by_key, shape->key.data, shape->key.size);
    table->own_count--;
    side_slots_give_back(&table->slots, shape->slot);
    shape_classes_put(table->classes, shape->shape_class);
    allowed_nodes_put(table->allowed_nodes, shape->facts.nodes);
    shape_free(shape);
}

struct shape *shape_table_borrow(struct shape_table *table, const struct shape *original)
{
    uintptr_t address = (uintptr_t)original;
    struct shape *shape = map_get(&table->stand_ins, &address, sizeof(address));
    if (shape)
        return shape;
    shape = ARENA_NEW(&table->arena, struct shape, 1);
    shape->is_borrowed = true;
    shape->users = 1; /* the table, which never puts it back */
    shape->facts = original->facts;
    shape->facts.bar = REASON__None;
    shape->facts.barring_limit = NULL;
    if (original->facts.reservation)
        shape->facts.reservation = table->books->reservations.items[original->facts.reservation->number];
    enrol(table, shape);
    map_put(&table->stand_ins, &address, sizeof(address), shape);
    /* A new job that asks alike joins the stand-in's queue, unless the table has a shape of its own for that. */
    const struct buf *key = &original->key;
    if (original->facts.bar != REASON__None || original->is_borrowed)
        return shape;
    if (!table->own_count || !map_get(&table->by_key, key->data, key->size))
        map_put(&table->by_key, key->data, key->size, shape);
    return shape;
}
