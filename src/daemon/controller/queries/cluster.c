#include "daemon/controller/queries/cluster.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/describe.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/queries/node_answer.h"
#include "daemon/controller/queries/node_tres.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/exclusions.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/base/hostlist.h"
#include "lib/conf/show_site.h"
#include "lib/format/node_gres.h"
#include "lib/model/gpu_parts.h"
#include "lib/policy/resources.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

static void describe_hardware(const struct node *node, NodeInfo *info)
{
    info->hostname = (char *)node->hostname;
    info->address = (char *)node->address;
    info->boards = node->boards;
    info->sockets = node->sockets;
    info->cpu_bind = node->binding ? (char *)keyword_name(&default_binding_words, node->binding) : "";
    info->cores_per_socket = node->cores_per_socket;
    info->threads_per_core = node->threads_per_core;
    info->cpus = node->cpus;
    info->usable_cpus = node_usable_cpus(node);
    info->mem_mb = node->mem_mb;
    info->tmp_mb = node->tmp_mb;
    info->weight = node->weight;
    info->features = (char *)node->features;
    if (!streq(origin_text(node->origins, "Features"), node->features))
        info->available_features = (char *)origin_text(node->origins, "Features");
    info->gpus = node->gpu_count;
}

/* Tools take the rest for free, and these cannot be had whole. Shards have a count of their own. */
static uint64_t gpus_with_parts(const struct node *node, const struct live_node *state)
{
    uint64_t gpus = 0;
    VEC_EACH (job, &state->jobs) {
        const NodeAlloc *node_alloc = (*job)->record->node_allocs[node_index_in(state, *job)];
        for (size_t i = 0; node_alloc_sharing(node_alloc) == SHARING_PART && i < node_alloc->n_gpus; i++)
            gpus |= node_gpu_bit(node, node_alloc->gpus[i]);
    }
    return gpus;
}

static void describe_gpus_out(const struct controller *controller, uint32_t index, NodeInfo *info, struct arena *arena)
{
    SCOPED(buf, list);
    SCOPED(buf, reasons);
    if (!node_at(controller, index)->gpus_out)
        return;
    node_gres_format_gpus(&list, controller->cluster, &controller->cluster->nodes.items[index],
                          node_at(controller, index)->gpus_out);
    info->gres_drained = arena_strdup(arena, buf_text(&list));
    node_describe_gpus_out(controller, node_at(controller, index), "; ", &reasons);
    info->gres_reason = arena_strdup(arena, buf_text(&reasons) + strlen("; "));
}

/* Does nothing for a node on the controller's machine. */
static void node_read_load(const struct live_node *node, NodeInfo *info)
{
    const struct relay *relay = node->agent ? node->agent->via : NULL;
    if (!relay)
        return;
    info->load_hundredths = relay->load_hundredths;
    info->free_mem_mb = relay->free_mem_mb;
}

static void describe_power(const struct controller *controller, const struct live_node *node, NodeInfo *info)
{
    const struct node *declared = node_declared(controller, node);
    info->is_cloud = declared->is_cloud;
    info->is_planned = node_is_planned(controller, node);
    info->suspend_time_s = declared->power.suspend_time_s;
    if (info->status->power == POWER__ON)
        info->last_busy_time = node->jobs.count ? now_s(controller) : node->idle_since;
    info->address = (char *)text_or(node->status->address, info->address);
    info->hostname = (char *)text_or(node->status->hostname, info->hostname);
}

static NodeInfo *describe_node(const struct controller *controller, uint32_t index, const NodeInfo *machine,
                               struct arena *arena)
{
    const struct node *node = &controller->cluster->nodes.items[index];
    const struct live_node *state = node_at(controller, index);
    const struct pool *free = sched_free_on(controller->sched, index);
    NodeInfo *info = ARENA_NEW(arena, NodeInfo, 1);
    *info = state->agent ? *machine : (NodeInfo)NODE_INFO__INIT;
    describe_hardware(node, info);
    struct setting_list unshown = {0};
    conf_list_unshown_of_node(arena, node, &unshown);
    if (unshown.count)
        info->unshown = settings_keep(arena, &unshown, &info->n_unshown);
    node_read_load(state, info);
    info->address = (char *)text_or(node_host(controller, state), info->address);
    info->status = ARENA_NEW(arena, NodeStatus, 1);
    *info->status = node_shown_status(controller, state);
    describe_power(controller, state, info);
    info->responding = state->agent != NULL;
    info->future = node_is_future(controller, state);
    info->agent_start_time = state->agent_start_time;
    if (state->enrolment && state->enrolment->sent_us > 0) /* the steady clock begins at a boot */
        info->boot_time = state->agent_start_time - state->enrolment->sent_us / 1000000;
    info->alloc_cpus = node_usable_cpus(node) - free->cpu_count;
    if (newer_runs_on(controller, state)->count) /* what those runs have is not known, so the node takes no job */
        info->alloc_cpus = node_usable_cpus(node);
    info->alloc_mem_mb = node_usable_mem_mb(node) - free->mem_mb;
    uint64_t used = first_bits(node->gpu_count) & ~free->gpus & ~(state->gpus_out & ~node_gpus_held(controller, state));
    used |= gpus_with_parts(node, state);
    info->alloc_gpus = count_bits(used);
    describe_gpus_out(controller, index, info, arena);
    info->gres = (char *)node_gres_offered(arena, controller->cluster, node);
    struct gres_in_use use = {.gpus = used, .free_slices = free->slices, .free_counted = free->counted};
    info->gres_used = (char *)node_gres_used(arena, controller->cluster, node, &use);
    node_describe_tres(controller->cluster, index, &use, info, arena);
    VEC_EACH (job, &state->jobs)
        if (!job_is_active((*job)->record))
            info->completing = true;
    return info;
}

static void describe_owner(const struct call *call, const struct live_node *node, NodeInfo *info)
{
    VEC_EACH (job, &node->jobs) {
        if ((*job)->record->keeps_out_users && caller_may_see(call, *job)) {
            info->owner = (*job)->spec->record->user;
            info->owner_uid = (*job)->spec->record->uid;
            return;
        }
    }
}

static LicenseInfo *describe_license(const struct controller *controller, size_t index, struct arena *arena)
{
    LicenseInfo *info = ARENA_NEW(arena, LicenseInfo, 1);
    license_info__init(info);
    info->name = (char *)controller->cluster->licenses.items[index].name;
    info->total = controller->cluster->licenses.items[index].count;
    info->used = sched_licenses_used(controller->sched, index);
    info->remote = controller->cluster->licenses.items[index].is_remote;
    if (info->remote) {
        const Resource *resource = resource_find(controller->policy->tree.record, info->name);
        info->last_consumed = resource->last_consumed;
        info->last_deficit = resource->last_deficit;
        info->last_update = resource->last_update;
    }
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

/* What is found out for all the nodes at once. */
struct node_marks {
    const char *reservation; /* or NULL */
    bool maintenance, has_joined;
};

/* NULL unless it has begun. */
static const struct sched_reservation *in_force(const struct controller *controller, const Reservation *reservation)
{
    if (reservation->start_time > now_s(controller))
        return NULL;
    return sched_find_reservation(controller->sched, reservation->name);
}

static const struct node_marks *mark_nodes(const struct call *call, struct arena *arena)
{
    const struct controller *controller = call->controller;
    struct node_marks *marks = ARENA_NEW(arena, struct node_marks, controller->cluster->nodes.count);
    bool is_private = caller_is_kept_from(call, PRIVATE_RESERVATIONS);
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++) {
        const Reservation *reservation = reservations_all(controller)->list[i];
        const struct sched_reservation *entered = in_force(controller, reservation);
        if (!entered)
            continue;
        VEC_EACH (part, &entered->alloc.placement) {
            marks[part->node].reservation = is_private ? "(private)" : reservation->name;
            marks[part->node].maintenance |= entered->maintenance;
        }
    }
    for (size_t i = 0; i < network_record(controller)->n_machines; i++) {
        const Machine *joined = network_record(controller)->machines[i];
        int index = cluster_find_node(controller->cluster, joined->name);
        if (index >= 0)
            marks[index].has_joined = joined->role && joined->role->compute;
    }
    return marks;
}

static void add_nodes(const struct call *call, struct node_answer *answer)
{
    const struct controller *controller = call->controller;
    SCOPED(arena, arena);
    NodeInfo machine = NODE_INFO__INIT;
    controller->io->read_load(controller->io->context, &machine);
    const struct node_marks *marks = mark_nodes(call, &arena);
    for (size_t done = 0; node_answer_has_next(call, answer, done); done++) {
        size_t index = answer->next_node++;
        NodeInfo *info = describe_node(controller, (uint32_t)index, &machine, &arena);
        ClusterInfo one = CLUSTER_INFO__INIT;
        info->reservation = (char *)text_or(marks[index].reservation, "");
        info->maintenance = marks[index].maintenance;
        info->has_joined = marks[index].has_joined;
        describe_owner(call, node_at(controller, index), info);
        one.nodes = &info;
        one.n_nodes = 1;
        record_pack(&answer->packed, &one);
    }
}

static void count_reserved_licenses(const struct controller *controller, ClusterInfo *info)
{
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++) {
        const struct sched_reservation *entered = in_force(controller, reservations_all(controller)->list[i]);
        for (size_t j = 0; entered && j < MAX_LICENSE_KINDS && entered->alloc.licenses[j].count; j++)
            info->licenses[entered->alloc.licenses[j].index]->reserved += entered->alloc.licenses[j].count;
    }
}

static void hide_private(const struct call *call, struct arena *arena, ClusterInfo *info)
{
    info->hidden_kinds = ARENA_NEW(arena, char *, 2);
    if (caller_is_kept_from(call, PRIVATE_PARTITIONS)) {
        info->hidden_kinds[info->n_hidden_kinds++] = "partitions";
        info->n_partitions = 0;
    }
    if (!caller_is_kept_from(call, PRIVATE_NODES))
        return;
    info->hidden_kinds[info->n_hidden_kinds++] = "nodes";
    info->n_domains = 0;
    for (size_t i = 0; i < info->n_partitions; i++)
        info->partitions[i]->n_nodes = 0;
}

/* A pass books only what it must. So that later answers show every node that is PLANNED, the next one books all, where
 * that is cheap. */
static void ask_for_plan(struct controller *controller)
{
    enum { MOST_WAITING = 1000 };
    size_t running;
    sched_allocs(controller->sched, &running);
    size_t waiting = jobs_unfinished(controller) - running;
    if (running && waiting && waiting <= MOST_WAITING)
        sched_want_plan(controller->sched, now_s(controller));
}

bool handle_describe(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct cluster *cluster = controller->cluster;
    SCOPED(arena, arena);
    struct setting_list settings = {0};
    struct node_answer *answer = node_answer_of(call);
    if (caller_is_kept_from(call, PRIVATE_NODES)) {
        buf_done(&answer->packed); /* in case that has only just come to be so */
    } else {
        add_nodes(call, answer);
        if (!node_answer_is_whole(call, answer))
            return true;
    }

    ClusterInfo info = CLUSTER_INFO__INIT;
    info.name = (char *)cluster->settings.name;
    info.emulated = cluster->emulated;
    info.shows_hidden = caller_is_operator(call);
    info.boot_time = controller->started_at;
    info.next_job_id = MAX(jobs_last_id(controller) + 1, cluster->settings.first_job_id);
    info.leader = (char *)controller->io->origin;
    info.partitions = ARENA_NEW(&arena, PartitionInfo *, cluster->partitions.count);
    info.licenses = ARENA_NEW(&arena, LicenseInfo *, cluster->licenses.count);
    VEC_EACH (partition, &cluster->partitions)
        info.partitions[info.n_partitions++] = describe_partition(cluster, partition, &arena);
    for (size_t i = 0; i < cluster->licenses.count; i++)
        info.licenses[info.n_licenses++] = describe_license(controller, i, &arena);
    info.controller_names = (char *)cluster->settings.network.controller_names;
    SCOPED(words, standbys);
    relays_list_standbys(controller, &standbys);
    RECORD_BORROW(&info, standbys, &standbys);
    describe_domains(cluster, &arena, &info);
    count_reserved_licenses(controller, &info);
    hide_private(call, &arena, &info);
    conf_show_site(&arena, cluster, &settings);
    exclusions_show(controller, &settings);
    info.settings = settings_keep(&arena, &settings, &info.n_settings);
    node_answer_send(call, answer, MESSAGE__BODY_CLUSTER, &info);
    ask_for_plan(controller);
    return true;
}
