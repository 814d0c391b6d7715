/* Making the shape for a spec, or finding that it is there already. */
#include "sched/internal.h"

static void shape_free(struct shape *shape)
{
    demand_done(&shape->demand);
    placement_done(&shape->smallest);
    heap_done(&shape->tickets);
    buf_done(&shape->key);
    free(shape);
}

static Reason why_barred(struct shape *shape)
{
    const struct partition *partition = shape->demand.partition;
    size_t nodes = shape->smallest.count;
    if (shape->demand.request.time_limit_min > partition->max_time_min)
        return REASON__PartitionTimeLimit;
    if (nodes > partition->max_nodes || MAX(nodes, shape->demand.request.max_nodes) < partition->min_nodes)
        return REASON__PartitionNodeLimit;
    if (streq(partition->state, "DOWN"))
        return REASON__PartitionDown;
    return streq(partition->state, "INACTIVE") ? REASON__PartitionInactive : REASON__None;
}

/* A job that insists on links or near cores may not get round that by taking a GPU here and a GPU there. */
static void cap_nodes(const struct sched *sched, struct demand *demand)
{
    struct request *request = &demand->request;
    struct demand free_to_spread = *demand;
    SCOPED(placement, fewest);
    free_to_spread.request.links = (struct link_policy){0};
    free_to_spread.request.enforce_binding = false;
    if ((request->links.mode == LINKS_REQUIRE || request->enforce_binding) && !request->max_nodes &&
        !request->most_nodes && place(&free_to_spread, sched->whole, NULL, &fewest))
        request->max_nodes = (uint32_t)fewest.count;
}

static bool shape_prepare(struct sched *sched, struct shape *shape, const JobSpec *spec, struct error *err)
{
    struct request *request = &shape->demand.request;
    if (!demand_find_nodes(&shape->demand, spec, err))
        return false;
    shape->eased = shape->demand;
    shape->eased.request.links = (struct link_policy){request->links.mode == LINKS_ANY ? LINKS_ANY : LINKS_PREFER};
    cap_nodes(sched, &shape->eased);
    cap_nodes(sched, &shape->demand);

    struct demand modest = request->links.patience_s ? shape->eased : shape->demand;
    modest.request.most_nodes = false;
    if (!place(&modest, sched->whole, NULL, &shape->smallest))
        return explain_never(&modest, sched->whole, spec, err);
    shape->barred = why_barred(shape);
    return true;
}

struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err)
{
    struct shape *shape = xcalloc(1, sizeof(*shape));
    shape->demand = (struct demand){.cluster = sched->cluster, .partition = partition};
    if (!request_build(sched->cluster, partition, spec, &shape->demand.request, err)) {
        shape_free(shape);
        return NULL;
    }
    const char *texts[] = {partition->name, spec->constraint, spec->prefer, spec->nodelist, spec->exclude};
    buf_add(&shape->key, &shape->demand.request, sizeof(shape->demand.request));
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_add(&shape->key, texts[i], strlen(texts[i]) + 1);

    struct shape *known = map_get(&sched->shapes, shape->key.data, shape->key.size);
    if (known || !shape_prepare(sched, shape, spec, err)) {
        shape_free(shape);
        shape = known;
    } else {
        map_put(&sched->shapes, shape->key.data, shape->key.size, shape);
    }
    if (shape)
        shape->users++;
    return shape;
}

void sched_put_shape(struct sched *sched, struct shape *shape)
{
    if (--shape->users)
        return;
    map_take(&sched->shapes, shape->key.data, shape->key.size);
    shape_free(shape);
}
