#include "lib/sched/place/node_kinds.h"

#include <assert.h>

#include "lib/base/buf.h"
#include "lib/base/map.h"

struct node_kind {
    uint32_t number;
    struct buf facts; /* the bytes of a node, then of its GPUs, then of its CPUs that are kept for the system */
    struct node node; /* the first of those, pointing at the others */
};

struct node_kinds {
    VEC(struct node_kind *) all;
    const struct node **nodes;
};

/* This is the one place that says what placement can see of a node. */
static void list_facts(const struct node *node, struct buf *facts)
{
    size_t gpus_size = node->gpu_count * sizeof(struct gpu);
    buf_resize(facts, 0);
    struct node *seen = memset(buf_reserve(facts, sizeof(*node) + gpus_size), 0, sizeof(*node) + gpus_size);
    seen->topology = node->topology;
    seen->sockets = node->sockets;
    seen->cores_per_socket = node->cores_per_socket;
    seen->threads_per_core = node->threads_per_core;
    seen->cpus = node->cpus;
    seen->cpus_per_core = node->cpus_per_core;
    seen->spec_cpu_count = node->spec_cpu_count;
    seen->weight = node->weight;
    seen->mem_mb = node->mem_mb;
    seen->mem_spec_mb = node->mem_spec_mb;
    seen->tmp_mb = node->tmp_mb;
    seen->gpu_count = node->gpu_count;
    seen->cores_kept_per_gpu = node->cores_kept_per_gpu;
    seen->mig_gpus = node->mig_gpus;
    seen->unconsumed_gpus = node->unconsumed_gpus;
    seen->divisible_gpus = node->divisible_gpus;
    seen->sharing = node->sharing;
    seen->shares_one_gpu = node->shares_one_gpu;
    memcpy(seen->counted, node->counted, sizeof(seen->counted));
    struct gpu *gpus = (struct gpu *)(seen + 1);
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        gpus[i].type = node->gpus[i].type;
        memcpy(gpus[i].found_types, node->gpus[i].found_types, sizeof(gpus[i].found_types));
        gpus[i].units = node->gpus[i].units;
        gpus[i].bookable_mb = node->gpus[i].bookable_mb;
        gpus[i].mem_mb = node->gpus[i].mem_mb;
    }
    buf_resize(facts, sizeof(*node) + gpus_size);
    if (node->spec_cpu_count)
        buf_add(facts, node->spec_cpus, node->spec_cpu_count * sizeof(*node->spec_cpus));
}

static bool has_facts(const struct node_kind *kind, const struct buf *facts)
{
    return kind->facts.size == facts->size && memcmp(kind->facts.data, facts->data, facts->size) == 0;
}

static struct node_kind *add_kind(struct node_kinds *kinds, const struct buf *facts)
{
    struct node_kind *kind = xcalloc(1, sizeof(*kind));
    kind->number = (uint32_t)kinds->all.count;
    buf_add(&kind->facts, facts->data, facts->size);
    memcpy(&kind->node, kind->facts.data, sizeof(kind->node));
    kind->node.gpus = (struct gpu *)(kind->facts.data + sizeof(kind->node));
    kind->node.spec_cpus = (const uint32_t *)(kind->node.gpus + kind->node.gpu_count);
    VEC_PUSH(&kinds->all, kind);
    return kind;
}

static void forget_kinds(struct node_kinds *kinds)
{
    VEC_EACH (kind, &kinds->all) {
        buf_done(&(*kind)->facts);
        free(*kind);
    }
    VEC_FREE(&kinds->all);
}

void node_kinds_renew(struct node_kinds *kinds, const struct cluster *cluster)
{
    SCOPED(map, by_facts);
    SCOPED(buf, facts);
    struct node_kind *kind = NULL;
    forget_kinds(kinds);
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        list_facts(&cluster->nodes.items[i], &facts);
        if (!kind || !has_facts(kind, &facts)) /* most nodes are like the one before */
            kind = map_get(&by_facts, facts.data, facts.size);
        if (!kind) {
            kind = add_kind(kinds, &facts);
            map_put(&by_facts, facts.data, facts.size, kind);
        }
        kinds->nodes[i] = &kind->node;
    }
}

struct node_kinds *node_kinds_new(const struct cluster *cluster)
{
    struct node_kinds *kinds = xcalloc(1, sizeof(*kinds));
    kinds->nodes = xcalloc(cluster->nodes.count, sizeof(*kinds->nodes));
    node_kinds_renew(kinds, cluster);
    return kinds;
}

void node_kinds_free(struct node_kinds *kinds)
{
    forget_kinds(kinds);
    free(kinds->nodes);
    free(kinds);
}

static const struct node_kind *kind_of(const struct node_kinds *kinds, uint32_t node)
{
    return CONTAINER_OF(kinds->nodes[node], struct node_kind, node);
}

uint32_t node_kinds_count(const struct node_kinds *kinds)
{
    return (uint32_t)kinds->all.count;
}

uint32_t node_kinds_kind_of(const struct node_kinds *kinds, uint32_t node)
{
    return kind_of(kinds, node)->number;
}

const struct node *const *node_kinds_nodes(const struct node_kinds *kinds)
{
    return kinds->nodes;
}

void node_kinds_check(const struct node_kinds *kinds, const struct cluster *cluster)
{
    SCOPED(buf, facts);
    for (uint32_t node = 0; node < cluster->nodes.count; node++) {
        list_facts(&cluster->nodes.items[node], &facts);
        assert(has_facts(kind_of(kinds, node), &facts));
    }
}
