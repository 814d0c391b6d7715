/* The nodes, partitions and settings, for sinfo and scontrol. */
#include <inttypes.h>

#include "daemon/controller/machines/machines.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/conf/conf.h"
#include "lib/conf/show.h"

static void add_gpus(struct buf *out, const struct cluster *cluster, const struct node *node, uint64_t gpus)
{
    for (uint32_t type = 0; type < cluster->gpu_types.count; type++) {
        SCOPED(numbers, used);
        bool present = false;
        for (uint32_t i = 0; i < node->gpu_count; i++) {
            present |= node->gpus[i].type == type;
            if (node->gpus[i].type == type && gpus >> i & 1)
                VEC_PUSH(&used, i);
        }
        if (!present)
            continue;
        buf_separate(out, ",");
        buf_printf(out, "gpu:%s%s%zu(IDX:%s", cluster->gpu_types.items[type], type ? ":" : "", used.count,
                   used.count ? "" : "N/A");
        ranges_format(out, used.items, used.count);
        buf_puts(out, ")");
    }
}

static void add_slices_used(struct buf *out, const struct node *node, const struct pool *free)
{
    uint32_t used[NODE_MAX_GPUS], all[NODE_MAX_GPUS];
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        all[i] = node->gpus[i].slices;
        used[i] = all[i] - free->slices[i];
    }
    buf_separate(out, ",");
    gres_format_slices(out, sharing_name(node->sharing), used, all, node->gpu_count);
}

static const char *gres_used(struct arena *arena, const struct cluster *cluster, const struct node *node,
                             const struct pool *free, uint64_t used)
{
    SCOPED(buf, text);
    add_gpus(&text, cluster, node, used);
    if (node->sharing)
        add_slices_used(&text, node, free);
    VEC_EACH (kind, &cluster->counted_kinds) {
        size_t index = (size_t)(kind - cluster->counted_kinds.items);
        if (!node->counted[index])
            continue;
        buf_separate(&text, ",");
        buf_printf(&text, "%s:%s%s%" PRIu64, kind->name, kind->type, *kind->type ? ":" : "",
                   node->counted[index] - free->counted[index]);
    }
    return arena_strdup(arena, buf_text(&text));
}

static void add_sockets(struct buf *out, const struct cluster *cluster, const struct node *node, const char *type)
{
    SCOPED(numbers, sockets);
    uint64_t gpus = node_gpus_of_type(node, (uint32_t)MAX(cluster_find_gpu_type(cluster, type), 0));
    for (uint32_t core = 0; core < node->sockets * node->cores_per_socket; core++) {
        uint32_t socket = core / node->cores_per_socket;
        EACH_BIT (gpu, gpus)
            if (bits_has(node->topology->wiring.near_cores[gpu], core) &&
                (!sockets.count || sockets.items[sockets.count - 1] != socket))
                VEC_PUSH(&sockets, socket);
    }
    if (!sockets.count)
        return;
    buf_puts(out, "(S:");
    ranges_format(out, sockets.items, sockets.count);
    buf_puts(out, ")");
}

/* As slurm.conf has it, each kind of GPU followed by the sockets that it is near. */
static const char *gres_offered(struct arena *arena, const struct cluster *cluster, const struct node *node)
{
    SCOPED(words, entries);
    SCOPED(buf, text);
    text_split(arena, node->gres, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(gres_list, parsed);
        buf_separate(&text, ",");
        buf_puts(&text, *entry);
        if (gres_parse(arena, *entry, NULL, &parsed) && parsed.count && strcaseeq(parsed.items->name, "gpu"))
            add_sockets(&text, cluster, node, parsed.items->type);
    }
    return arena_strdup(arena, buf_text(&text));
}

static void describe_hardware(const struct node *node, NodeInfo *info)
{
    info->hostname = (char *)node->hostname;
    info->address = (char *)node->address;
    info->boards = node->boards;
    info->sockets = node->sockets;
    info->cores_per_socket = node->cores_per_socket;
    info->threads_per_core = node->threads_per_core;
    info->cpus = node->cpus;
    info->usable_cpus = node_usable_cpus(node);
    info->mem_mb = node->mem_mb;
    info->tmp_mb = node->tmp_mb;
    info->weight = node->weight;
    info->features = (char *)node->features;
    info->gpus = node->gpu_count;
}

static void describe_gpus_out(const struct controller *controller, uint32_t index, NodeInfo *info, struct arena *arena)
{
    SCOPED(buf, list);
    SCOPED(buf, reasons);
    if (!controller->nodes[index]->gpus_out)
        return;
    add_gpus(&list, controller->cluster, &controller->cluster->nodes.items[index], controller->nodes[index]->gpus_out);
    info->gres_drained = arena_strdup(arena, buf_text(&list));
    node_describe_gpus_out(controller, index, "; ", &reasons);
    info->gres_reason = arena_strdup(arena, buf_text(&reasons) + strlen("; "));
}

static NodeInfo *describe_node(const struct controller *controller, uint32_t index, const NodeInfo *machine,
                               struct arena *arena)
{
    const struct node *node = &controller->cluster->nodes.items[index];
    const struct node_state *state = controller->nodes[index];
    const struct pool *free = sched_free_on(controller->sched, index);
    NodeInfo *info = ARENA_NEW(arena, NodeInfo, 1);
    *info = state->agent ? *machine : (NodeInfo)NODE_INFO__INIT;
    describe_hardware(node, info);
    node_read_load(state, info);
    info->address = (char *)text_or(node_host(controller, state), info->address);
    info->status = ARENA_NEW(arena, NodeStatus, 1);
    *info->status = node_status_now(controller, index);
    info->responding = state->agent != NULL;
    info->future = node_is_future(controller, index);
    info->agent_start_time = state->agent_start_time;
    info->alloc_cpus = node_usable_cpus(node) - free->cpu_count;
    if (state->newer.count) /* what those runs have is not known, so the node takes no job */
        info->alloc_cpus = node_usable_cpus(node);
    info->alloc_mem_mb = node_usable_mem_mb(node) - free->mem_mb;
    uint64_t used = first_bits(node->gpu_count) & ~free->gpus & ~(state->gpus_out & ~node_gpus_held(controller, index));
    info->alloc_gpus = count_bits(used);
    describe_gpus_out(controller, index, info, arena);
    info->gres = (char *)gres_offered(arena, controller->cluster, node);
    info->gres_used = (char *)gres_used(arena, controller->cluster, node, free, used);
    VEC_EACH (job, &state->jobs)
        info->completing |= (*job)->record->completing;
    return info;
}

static Setting **keep(struct arena *arena, struct setting_list *settings, size_t *count)
{
    Setting **kept = arena_copy(arena, settings->items, settings->count * sizeof(Setting *));
    *count = settings->count;
    VEC_FREE(settings);
    return kept;
}

PartitionInfo *describe_partition(const struct cluster *cluster, const struct partition *partition, struct arena *arena)
{
    struct setting_list settings = {0};
    PartitionInfo *info = ARENA_NEW(arena, PartitionInfo, 1);
    partition_info__init(info);
    info->name = (char *)partition->name;
    info->nodes = (uint32_t *)partition->nodes;
    info->n_nodes = partition->node_count;
    info->state = (char *)keyword_name(&partition_state_words, partition->state);
    info->is_default = partition->is_default;
    info->hidden = partition->hidden;
    info->root_only = partition->root_only;
    info->max_time_min = partition->max_time_min;
    info->default_time_min = partition->default_time_min;
    info->min_nodes = partition->min_nodes;
    info->max_nodes = partition->max_nodes;
    info->tier = partition->tier;
    conf_show_partition(arena, cluster, partition, &settings);
    info->settings = keep(arena, &settings, &info->n_settings);
    return info;
}

static LicenseInfo *describe_license(const struct controller *controller, size_t index, struct arena *arena)
{
    LicenseInfo *info = ARENA_NEW(arena, LicenseInfo, 1);
    license_info__init(info);
    info->name = (char *)controller->cluster->licenses.items[index].name;
    info->total = controller->cluster->licenses.items[index].count;
    info->used = sched_licenses_used(controller->sched, index);
    return info;
}

static void describe_domains(const struct cluster *cluster, struct arena *arena, ClusterInfo *info)
{
    struct words *members = ARENA_NEW(arena, struct words, cluster->leaf_count);
    VEC_EACH (node, &cluster->nodes)
        if (node->leaf != NO_LEAF)
            VEC_PUSH(&members[node->leaf], node->name);
    info->domains = ARENA_NEW(arena, DomainInfo *, cluster->domains.count);
    VEC_EACH (domain, &cluster->domains) {
        SCOPED(words, names);
        SCOPED(buf, list);
        if (!*domain->name)
            continue;
        for (size_t i = 0; i < domain->leaf_count; i++)
            VEC_EACH (name, &members[domain->leaves[i]])
                VEC_PUSH(&names, *name);
        hostlist_sort(&names);
        hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
        DomainInfo *shown = info->domains[info->n_domains++] = ARENA_NEW(arena, DomainInfo, 1);
        domain_info__init(shown);
        shown->name = (char *)domain->name;
        shown->level = domain->level;
        shown->link_speed = domain->link_speed;
        shown->nodes = arena_strdup(arena, buf_text(&list));
        shown->children = (char *)domain->children;
        shown->block_size = cluster->settings.network.blocks ? domain->size : 0;
    }
    for (size_t i = 0; i < cluster->leaf_count; i++)
        VEC_FREE(&members[i]);
}

static void hide_private(const struct call *call, struct arena *arena, ClusterInfo *info)
{
    info->hidden_kinds = ARENA_NEW(arena, char *, 2);
    if (peer_is_kept_from(call->controller, call->peer, PRIVATE_PARTITIONS)) {
        info->hidden_kinds[info->n_hidden_kinds++] = "partitions";
        info->n_partitions = 0;
    }
    for (size_t i = 0; peer_is_kept_from(call->controller, call->peer, PRIVATE_RESERVATIONS) && i < info->n_nodes; i++)
        info->nodes[i]->reservation = *info->nodes[i]->reservation ? "(private)" : "";
    if (!peer_is_kept_from(call->controller, call->peer, PRIVATE_NODES))
        return;
    info->hidden_kinds[info->n_hidden_kinds++] = "nodes";
    info->n_nodes = info->n_domains = 0;
    for (size_t i = 0; i < info->n_partitions; i++)
        info->partitions[i]->n_nodes = 0;
}

bool handle_describe(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct cluster *cluster = controller->cluster;
    SCOPED(arena, arena);
    struct setting_list settings = {0};
    NodeInfo machine = NODE_INFO__INIT;
    controller->io->read_load(controller->io->context, &machine);

    ClusterInfo info = CLUSTER_INFO__INIT;
    info.name = (char *)cluster->settings.name;
    info.emulated = cluster->emulated;
    info.leader = (char *)controller->io->origin;
    info.nodes = ARENA_NEW(&arena, NodeInfo *, cluster->nodes.count);
    info.partitions = ARENA_NEW(&arena, PartitionInfo *, cluster->partitions.count);
    info.licenses = ARENA_NEW(&arena, LicenseInfo *, cluster->licenses.count);
    for (uint32_t i = 0; i < cluster->nodes.count; i++)
        info.nodes[info.n_nodes++] = describe_node(controller, i, &machine, &arena);
    for (size_t i = 0; i < controller->network->n_machines; i++) {
        const Machine *joined = controller->network->machines[i];
        int index = cluster_find_node(cluster, joined->name);
        if (index >= 0)
            info.nodes[index]->has_joined = joined->role && joined->role->compute;
    }
    VEC_EACH (partition, &cluster->partitions)
        info.partitions[info.n_partitions++] = describe_partition(cluster, partition, &arena);
    for (size_t i = 0; i < cluster->licenses.count; i++)
        info.licenses[info.n_licenses++] = describe_license(controller, i, &arena);
    info.controller_names = (char *)cluster->settings.network.controller_names;
    SCOPED(words, standbys);
    machines_list_standbys(controller, &standbys);
    RECORD_BORROW(&info, standbys, &standbys);
    describe_domains(cluster, &arena, &info);
    reservations_mark(controller, &info);
    hide_private(call, &arena, &info);
    conf_show_site(&arena, cluster, &settings);
    info.settings = keep(&arena, &settings, &info.n_settings);
    peer_send(controller, call->peer, MESSAGE(CLUSTER, cluster, &info));
    return true;
}
