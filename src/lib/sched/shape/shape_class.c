#include "lib/sched/shape/shape_class.h"

#include "lib/base/map.h"
#include "lib/sched/shape/request_key.h"

/* All that a search for room can see of a job, apart from its request and its limits. It has no padding, since its
 * bytes are part of the key. */
struct class_facts {
    const struct allowed_nodes *nodes; /* which also stands for the partition and the reservation */
    const Qos *preempting_qos;  /* decides whom the job may displace, and so what it must keep clear of; or NULL */
    uint32_t relaxed_max_nodes; /* the one part of the relaxed request that does not follow from the other */
    uint32_t is_bookable;
};

struct shape_class {
    struct side_slot slot;
    struct buf key;
    size_t users;
};

struct shape_classes {
    struct map by_key;
    struct side_slots slots;
};

static void shape_class_free(void *value)
{
    struct shape_class *shape_class = value;
    buf_done(&shape_class->key);
    free(shape_class);
}

struct shape_classes *shape_classes_new(void)
{
    return xcalloc(1, sizeof(struct shape_classes));
}

void shape_classes_free(struct shape_classes *classes)
{
    map_clear(&classes->by_key, shape_class_free);
    side_slots_done(&classes->slots);
    free(classes);
}

struct shape_size shape_size_of(const struct request *request)
{
    bool takes_all_memory = request->mem_basis == MEMORY_BASIS__PER_NODE && !request->mem_mb;
    return (struct shape_size){
        .time_s = (uint64_t)request->time_limit_min * 60 - request->spare_s,
        .mem_mb = takes_all_memory ? UINT64_MAX - 1 : request->mem_mb,
    };
}

/* Blanks what shape_size_of() reads. An amount of 0 has a meaning of its own, so it stays apart from the others. */
static void forget_size(struct request *request)
{
    request->time_limit_min = 0;
    request->spare_s = 0;
    request->mem_mb = request->mem_mb ? 1 : 0;
}

static void make_key(struct buf *key, const struct shape_facts *facts)
{
    const struct assoc_policy *assoc_policy = facts->assoc_policy;
    struct class_facts class_facts = {
        .nodes = facts->nodes,
        .preempting_qos = assoc_policy && assoc_policy->preempts_any ? assoc_policy->qos : NULL,
        .relaxed_max_nodes = facts->demands[RELAXED].request.max_nodes,
        .is_bookable = assoc_policy && assoc_policy->reserves,
    };
    struct request request = facts->demands[AS_ASKED].request;
    forget_size(&request);
    buf_add(key, &class_facts, sizeof(class_facts));
    request_key_add(key, &request);
}

struct shape_class *shape_classes_get(struct shape_classes *classes, const struct shape_facts *facts)
{
    SCOPED(buf, key);
    make_key(&key, facts);
    struct shape_class *shape_class = map_get(&classes->by_key, key.data, key.size);
    if (!shape_class) {
        shape_class = xcalloc(1, sizeof(*shape_class));
        shape_class->slot = side_slots_take(&classes->slots);
        buf_add(&shape_class->key, key.data, key.size);
        map_put(&classes->by_key, key.data, key.size, shape_class);
    }
    shape_class->users++;
    return shape_class;
}

void shape_classes_put(struct shape_classes *classes, struct shape_class *shape_class)
{
    if (--shape_class->users)
        return;
    map_take(&classes->by_key, shape_class->key.data, shape_class->key.size);
    side_slots_give_back(&classes->slots, shape_class->slot);
    shape_class_free(shape_class);
}

struct side_slot shape_class_slot(const struct shape_class *shape_class)
{
    return shape_class->slot;
}
