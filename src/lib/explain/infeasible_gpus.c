#include "lib/explain/infeasible_gpus.h"

#include <inttypes.h>

#include "lib/model/gres.h"

static const struct node *partition_node(const struct demand *demand, size_t index)
{
    return &demand->cluster->nodes.items[demand->partition->nodes[index]];
}

static uint32_t max_of_type(const struct demand *demand, int type)
{
    uint32_t most = 0;
    for (size_t i = 0; type >= 0 && i < demand->partition->node_count; i++)
        most = MAX(most, count_bits(node_gpus_of_type(partition_node(demand, i), (uint32_t)type)));
    return most;
}

static void list_types(const struct demand *demand, struct buf *types)
{
    for (uint32_t type = 1; type < demand->cluster->gpu_types.count; type++) {
        uint32_t most = max_of_type(demand, (int)type);
        if (most)
            buf_printf(types, "%s%s:%u", types->size ? ", " : "", demand->cluster->gpu_types.items[type], most);
    }
    buf_puts(types, types->size ? " per node at most" : "");
}

/* NULL if the partition has every type that the spec names. */
static const char *missing_type(const struct demand *demand, const JobSpec *spec, struct arena *arena)
{
    SCOPED(gres_list, asked);
    gres_parse(arena, arena_printf(arena, "%s,%s", spec->gres, spec->gres_per_task), NULL, &asked);
    gres_parse(
        arena,
        arena_printf(arena, "%s,%s,%s,%s", spec->gpus, spec->gpus_per_node, spec->gpus_per_task, spec->gpus_per_socket),
        "gpu", &asked);
    struct gres part = {.name = "gpu", .count = 1};
    if (gpu_fraction_is_named(spec->gpus) &&
        gpu_fraction_parse(arena, spec->gpus, &part.type, &(uint32_t){0}, &(struct error){0}))
        VEC_PUSH(&asked, part);
    VEC_EACH (gres, &asked)
        if (list_has_ignoring_case("gpu,shard,mps", gres->name) && gres->count && *gres->type &&
            !max_of_type(demand, cluster_find_gpu_type(demand->cluster, gres->type)))
            return gres->type;
    return NULL;
}

bool explain_gpu_count(const struct demand *demand, const JobSpec *spec, uint32_t most, uint64_t all, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, types);
    const char *partition = demand->partition->name, *missing = missing_type(demand, spec, &arena);
    list_types(demand, &types);
    const char *offered = text_or(buf_text(&types), "no named GPU types");
    if (!most)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "the nodes that it may use in partition %s have no GPUs",
                      partition);
    if (missing && gpu_fraction_is_named(missing))
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "a part of a GPU is asked for with --gpus=%s", missing);
    if (missing)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "there is no type %s; partition %s has %s", missing, partition,
                      offered);
    if (!demand->request.slices.sharing)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                      "the nodes that it may use have at most %u GPUs per node and %" PRIu64
                      " in all; partition %s has %s",
                      most, all, partition, offered);

    if (demand->request.slices.sharing == SHARING_PART)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                      "too few of the nodes that it may use have a GPU that can be shared, which one that is "
                      "no_consume or in EXCLUSIVE_PROCESS mode cannot; partition %s has %s",
                      partition, offered);

    uint32_t slices = 0;
    for (size_t i = 0; i < demand->partition->node_count; i++) {
        const struct node *node = partition_node(demand, i);
        for (uint32_t gpu = 0; node->sharing == demand->request.slices.sharing && gpu < node->gpu_count; gpu++)
            slices = MAX(slices, node->gpus[gpu].units);
    }
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "in partition %s a GPU has at most %u of %s, and a node at most %u GPUs%s", partition, slices,
                  sharing_name(demand->request.slices.sharing), most,
                  demand->request.slices.split ? "" : "; a job's part of a node comes from one GPU");
}

static bool explain_large_part(const struct demand *demand, uint64_t largest_mb, struct error *err)
{
    SCOPED(buf, asked);
    SCOPED(buf, largest);
    uint32_t type = demand->request.slices.type;
    format_megabytes(&asked, demand->request.gpu_mem_mb);
    format_megabytes(&largest, largest_mb);
    if (largest_mb >= demand->request.gpu_mem_mb)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                      "--gpu-mem=%s needs a GPU that large on each of its nodes, and too few of those that it may use "
                      "have one; the largest in partition %s has %s",
                      asked.data, demand->partition->name, largest.data);
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "--gpu-mem=%s is a part of one GPU, and the largest %s%sGPU in partition %s has %s", asked.data,
                  demand->cluster->gpu_types.items[type], type ? " " : "", demand->partition->name, largest.data);
}

static bool explain_gpu_memory(const struct demand *demand, struct error *err)
{
    const struct request *request = &demand->request;
    uint64_t largest = 0;
    uint32_t most = 0, type = MAX(MAX(request->node_gpus[0].type, request->slices.type),
                                  MAX(request->job_gpus.type, request->group_gpus.type));
    for (size_t i = 0; i < demand->partition->node_count; i++) {
        const struct node *node = partition_node(demand, i);
        uint32_t count = 0;
        EACH_BIT (gpu, node_gpus_of_type(node, type)) {
            largest = MAX(largest, node->gpus[gpu].mem_mb);
            count += node->gpus[gpu].mem_mb >= request->gpu_mem_mb;
        }
        most = MAX(most, count);
    }
    bool is_part = request->slices.sharing == SHARING_PART;
    if (!largest)
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                      "the memory of the GPUs in partition %s is not known; ask for %s", demand->partition->name,
                      is_part ? "a fraction of one, such as --gpus=0.25" : "them by type");
    if (is_part)
        return explain_large_part(demand, largest, err);
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "in partition %s a node has at most %u %s%sGPU(s) with %" PRIu64
                  "M of memory (--gpu-mem); the largest has %" PRIu64 "M",
                  demand->partition->name, most, demand->cluster->gpu_types.items[type], type ? " " : "",
                  request->gpu_mem_mb, largest);
}

static bool explain_links(const struct demand *demand, const struct pool *whole, const JobSpec *spec, struct error *err)
{
    struct demand unbound = *demand;
    const char *source = *spec->gpu_links ? "--gpu-links=require" : "GpuLinksDef=require";
    unbound.request.enforce_binding = false;
    if (demand->request.enforce_binding && place(&unbound, whole, NULL, NULL))
        return REFUSE(
            err, ERR_NODE_CONFIG_UNAVAILABLE,
            "no best-linked set (%s) also has all the job's CPUs near it on the fewest sockets (enforce-binding)",
            source);
    return REFUSE(
        err, ERR_NODE_CONFIG_UNAVAILABLE,
        "no node that could run it in partition %s has direct links between such GPUs (%s); --gpu-links=prefer "
        "would run",
        demand->partition->name, source);
}

static bool explain_binding(const struct demand *demand, const JobSpec *spec, struct error *err)
{
    uint32_t most = 0;
    for (size_t i = 0; i < demand->partition->node_count; i++) {
        const struct node *node = partition_node(demand, i);
        const struct topology *topology = node->topology;
        for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
            uint32_t near = 0;
            for (const struct zone *zone = topology->zones; zone < topology->zones + topology->zone_count; zone++)
                near +=
                    zone->near_gpus & BIT(gpu) && !(zone->kept_for & ~BIT(gpu)) ? bits_count(zone->cpus, CPU_WORDS) : 0;
            most = MAX(most, near);
        }
    }
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "all its CPUs must be near its GPUs (%s), and at most %u are near one GPU; ask for fewer, or add "
                  "--gres-flags=disable-binding",
                  (spec->gres_flags & GRES_ENFORCE_BINDING) ? "enforce-binding" : "ENFORCE_BINDING_GRES", most);
}

bool explain_gpu_rules(const struct demand *demand, const struct pool *whole, const JobSpec *spec, struct error *err)
{
    const struct request *asked = &demand->request;
    struct demand eased = *demand;
    eased.request.links = (struct link_policy){0};
    if (asked->links.mode == LINKS_REQUIRE && place(&eased, whole, NULL, NULL))
        return !explain_links(demand, whole, spec, err);
    eased.request.enforce_binding = false;
    if (asked->enforce_binding && place(&eased, whole, NULL, NULL))
        return !explain_binding(demand, spec, err);
    eased.request.gpus_per_socket = 0;
    if (asked->gpus_per_socket && place(&eased, whole, NULL, NULL))
        return !REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                       "no node that could run it has %u GPU(s) near each of %u socket(s) (--gpus-per-socket)",
                       asked->gpus_per_socket, MAX(asked->sockets, 1));
    eased.request.gpu_mem_mb = 0;
    if (asked->slices.sharing == SHARING_PART)
        eased.request.slices.billionths = MAX(asked->slices.billionths, 1);
    return asked->gpu_mem_mb && place(&eased, whole, NULL, NULL) && !explain_gpu_memory(demand, err);
}
