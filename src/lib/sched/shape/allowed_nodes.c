#include "lib/sched/shape/allowed_nodes.h"

#include "lib/base/map.h"

struct allowed_nodes {
    struct demand demand; /* owns the lists */
    uint64_t *members;
    struct buf key;
    size_t users;
};

struct allowed_nodes_table {
    uint64_t edition;
    struct map by_key;
};

static void allowed_nodes_free(void *value)
{
    struct allowed_nodes *set = value;
    demand_done(&set->demand);
    free(set->members);
    buf_done(&set->key);
    free(set);
}

struct allowed_nodes_table *allowed_nodes_table_new(void)
{
    return xcalloc(1, sizeof(struct allowed_nodes_table));
}

void allowed_nodes_table_free(struct allowed_nodes_table *sets)
{
    map_clear(&sets->by_key, allowed_nodes_free);
    free(sets);
}

void allowed_nodes_outdate(struct allowed_nodes_table *sets)
{
    sets->edition++;
}

static void keep_to_reservation(struct demand *demand, const struct sched_reservation *reservation, size_t words)
{
    uint64_t *reserved = xcalloc(words, sizeof(uint64_t));
    VEC_EACH (part, &reservation->alloc.placement)
        bits_add(reserved, part->node);
    VEC_EACH (choice, &demand->choices) {
        size_t kept = 0;
        VEC_EACH (node, &choice->nodes)
            if (bits_has(reserved, *node))
                choice->nodes.items[kept++] = *node;
        choice->nodes.count = kept;
    }
    free(reserved);
}

static struct allowed_nodes *allowed_nodes_new(const struct demand *demand, const JobSpec *spec,
                                               const struct sched_reservation *reservation, struct error *err)
{
    size_t words = divide_up(demand->cluster->nodes.count, 64);
    struct allowed_nodes *set = xcalloc(1, sizeof(*set));
    set->demand = *demand;
    if (!demand_find_nodes(&set->demand, spec, err)) {
        allowed_nodes_free(set);
        return NULL;
    }
    if (reservation && !reservation_lets_roam(reservation))
        keep_to_reservation(&set->demand, reservation, words);
    set->members = xcalloc(words, sizeof(uint64_t));
    VEC_EACH (choice, &set->demand.choices)
        VEC_EACH (node, &choice->nodes)
            bits_add(set->members, *node);
    return set;
}

static void make_key(struct buf *key, const struct demand *demand, const JobSpec *spec)
{
    const struct request *request = &demand->request;
    demand_add_nodes_key(key, demand->partition, spec);
    if (*spec->nodelist || request->arbitrary) {
        const uint32_t counts[] = {request->arbitrary, request->max_nodes, request->tasks};
        buf_add(key, counts, sizeof(counts));
    }
}

struct allowed_nodes *allowed_nodes_get(struct allowed_nodes_table *sets, struct demand *demand, const JobSpec *spec,
                                        const struct sched_reservation *reservation, struct error *err)
{
    SCOPED(buf, key);
    buf_add(&key, &sets->edition, sizeof(sets->edition));
    make_key(&key, demand, spec);
    struct allowed_nodes *set = map_get(&sets->by_key, key.data, key.size);
    if (!set) {
        set = allowed_nodes_new(demand, spec, reservation, err);
        if (!set)
            return NULL;
        buf_add(&set->key, key.data, key.size);
        map_put(&sets->by_key, key.data, key.size, set);
    }
    set->users++;
    demand->choices = set->demand.choices;
    demand->required = set->demand.required;
    demand->members = set->members;
    return set;
}

void allowed_nodes_put(struct allowed_nodes_table *sets, struct allowed_nodes *set)
{
    if (--set->users)
        return;
    map_take(&sets->by_key, set->key.data, set->key.size);
    allowed_nodes_free(set);
}
