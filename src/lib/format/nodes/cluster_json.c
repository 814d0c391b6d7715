#include "lib/format/nodes/cluster_json.h"

#include "lib/base/units.h"
#include "lib/format/nodes/license_record.h"
#include "lib/format/nodes/node_record.h"
#include "lib/format/nodes/reservations.h"
#include "lib/format/slurm_values.h"

#define NODE(member) offsetof(NodeInfo, member)

static void put_node_state(json_t *object, const char *path, const NodeInfo *node)
{
    SCOPED(buf, flags);
    format_node_flags(&flags, node);
    put_list(object, path, flags.data, "+");
}

static void put_node_tres(json_t *object, const char *path, const NodeInfo *node, bool allocated)
{
    SCOPED(buf, text);
    format_node_tres(&text, node, allocated);
    put_text(object, path, buf_text(&text));
}

static void put_node_use(json_t *object, const NodeInfo *node)
{
    put_node_state(object, "state", node);
    put_integer(object, "alloc_cpus", node->alloc_cpus);
    put_integer(object, "alloc_idle_cpus", node->usable_cpus - node->alloc_cpus);
    put_integer(object, "alloc_memory", (int64_t)node->alloc_mem_mb);
    put_integer(object, "cpu_load", node->load_case ? node->load_hundredths : 0);
    put_number_if(object, "free_mem", node->load_case, (int64_t)node->free_mem_mb);
    put_text(object, "gres_drained", text_or(node->gres_drained, "N/A"));
    put_node_tres(object, "tres_used", node, true);
    put_text(object, "comment", node->status->comment);
    put_text(object, "reason", text_or(node->status->reason, node->gres_reason));
    put_number(object, "reason_changed_at", *node->status->reason ? node->status->reason_time : 0);
    put_text(object, "reason_set_by_user", *node->status->reason ? node->status->reason_user : "");
    put_number(object, "boot_time", node->boot_time);
    put_number(object, "slurmd_start_time", node->agent_start_time);
}

static void put_node_power(json_t *object, const NodeInfo *node)
{
    const char *next = text_or(node_next_state(node), "INVALID");
    put_list(object, "next_state_after_reboot", streq(next, "DOWN") && node->status->undrains ? "DOWN,UNDRAIN" : next,
             ",");
    put_number(object, "last_busy", node->last_busy_time);
    put_number(object, "resume_after", node->status->resume_time);
    put_text(object, "extra", node->status->extra);
    put_text(object, "instance_id", node->status->instance_id);
    put_text(object, "instance_type", node->status->instance_type);
}

json_t *node_json(const ClusterInfo *cluster, size_t index)
{
    static const struct text_member texts[] = {{"hostname", NODE(hostname)}, {"address", NODE(address)},
                                               {"gres", NODE(gres)},         {"gres_used", NODE(gres_used)},
                                               {"owner", NODE(owner)},       {"reservation", NODE(reservation)}};
    SCOPED(buf, partitions);
    const NodeInfo *node = cluster->nodes[index];
    json_t *object = json_object();
    put_text(object, "name", node->status->name);
    put_members(object, texts, COUNT(texts), node);
    put_blanks(object, "architecture,cluster_name,mcs_label,operating_system,specialized_cpus");
    put_text(object, "version", SLURM_VERSION);
    format_node_partitions(&partitions, cluster, index);
    put_list(object, "partitions", buf_text(&partitions), ",");
    put_list(object, "features", text_or(node->available_features, node->features), ",");
    put_list(object, "active_features", node->features, ",");
    put_integer(object, "boards", node->boards);
    put_integer(object, "sockets", node->sockets);
    put_integer(object, "cores", node->cores_per_socket);
    put_integer(object, "threads", node->threads_per_core);
    put_integer(object, "cpus", node->cpus);
    put_integer(object, "effective_cpus", node->usable_cpus);
    put_integer(object, "real_memory", (int64_t)node->mem_mb);
    put_integer(object, "temporary_disk", (int64_t)node->tmp_mb);
    put_integer(object, "weight", node->weight);
    put_node_tres(object, "tres", node, false);
    put_node_use(object, node);
    put_node_power(object, node);
    return object;
}

/* Slurm has "" for a list that lets all in, and for what is not set. */
static void put_settings(json_t *object, const PartitionInfo *partition)
{
    // clang-format off
    static const char *const texts[][2] = {
        {"accounts.allowed", "AllowAccounts"}, {"accounts.deny", "DenyAccounts"}, {"alternate", "Alternate"},
        {"defaults.job", "JobDefaults"}, {"groups.allowed", "AllowGroups"}, {"nodes.allowed_allocation", "AllocNodes"},
        {"nodes.configured", "Nodes"}, {"qos.allowed", "AllowQos"}, {"qos.assigned", "QoS"}, {"qos.deny", "DenyQos"},
        {"tres.billing_weights", "TRESBillingWeights"}, {"tres.configured", "TRES"},
        {"partition.exclusive", "Exclusive"}, {"partition.oversubscribe", "OverSubscribe"},
    };
static const char *const integers[][2] = {
        {"cpus.total", "TotalCPUs"}, {"grace_time", "GraceTime"}, {"priority.job_factor", "PriorityJobFactor"},
    };
static const char *const limits[][2] = {
        {"defaults.partition_memory_per_cpu", "DefMemPerCPU"}, {"defaults.partition_memory_per_node", "DefMemPerNode"},
        {"maximums.partition_memory_per_cpu", "MaxMemPerCPU"}, {"maximums.partition_memory_per_node", "MaxMemPerNode"},
        {"maximums.cpus_per_node", "MaxCPUsPerNode"}, {"maximums.over_time_limit", "OverTimeLimit"},
        {"maximums.cpus_per_socket", "MaxCPUsPerSocket"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *value = partition_setting(partition, texts[i][1]);
        put_text(object, texts[i][0], list_has("ALL,N/A,(null)", value) ? "" : value);
    }
    for (size_t i = 0; i < COUNT(integers); i++)
        put_integer(object, integers[i][0], strtoll(partition_setting(partition, integers[i][1]), NULL, 10));
    for (size_t i = 0; i < COUNT(limits); i++) {
        const char *value = partition_setting(partition, limits[i][1]);
        put_limit(object, limits[i][0], streq(value, "UNLIMITED") ? UNLIMITED : (uint32_t)strtoul(value, NULL, 10));
    }
}

json_t *partition_json(const PartitionInfo *partition)
{
    SCOPED(buf, flags);
    json_t *object = json_object();
    put_text(object, "name", partition->name);
    put_list(object, "partition.state", partition->state, ",");
    buf_printf(&flags, "%s,%s,%s", partition->is_default ? "DEFAULT" : "", partition->hidden ? "HIDDEN" : "",
               partition->root_only ? "ROOT_ONLY" : "");
    put_list(object, "flags", flags.data, ",");
    put_settings(object, partition);
    put_integer(object, "nodes.total", (int64_t)partition->n_nodes);
    put_limit(object, "defaults.time", partition->default_time_min);
    put_limit(object, "maximums.time", partition->max_time_min);
    put_limit(object, "maximums.nodes", partition->max_nodes);
    put_integer(object, "minimums.nodes", partition->min_nodes);
    put_integer(object, "priority.tier", partition->tier);
    put_blanks(object, "cluster,node_sets");
    return object;
}

static void put_ranges(json_t *object, const struct node_row *row)
{
    static const struct {
        const char *least, *most;
        size_t offset;
        bool wide;
    } ranges[] = {{"cpus.minimum", "cpus.maximum", NODE(cpus)},
                  {"cpus.load.minimum", "cpus.load.maximum", NODE(load_hundredths)},
                  {"sockets.minimum", "sockets.maximum", NODE(sockets)},
                  {"cores.minimum", "cores.maximum", NODE(cores_per_socket)},
                  {"threads.minimum", "threads.maximum", NODE(threads_per_core)},
                  {"weight.minimum", "weight.maximum", NODE(weight)},
                  {"disk.minimum", "disk.maximum", NODE(tmp_mb), true},
                  {"memory.minimum", "memory.maximum", NODE(mem_mb), true}};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        struct bounds span = node_row_bounds(row, ranges[i].offset, ranges[i].wide);
        put_integer(object, ranges[i].least, (int64_t)span.least);
        put_integer(object, ranges[i].most, (int64_t)span.most);
    }
    struct bounds free = node_row_bounds(row, NODE(free_mem_mb), true);
    put_number_if(object, "memory.free.minimum", node_row_first(row)->load_case, (int64_t)free.least);
    put_number_if(object, "memory.free.maximum", node_row_first(row)->load_case, (int64_t)free.most);
}

static json_t *tally_json(struct state_counts tally)
{
    return json_pack("{sI sI sI sI}", "allocated", (json_int_t)tally.busy, "idle", (json_int_t)tally.idle, "other",
                     (json_int_t)(tally.total - tally.busy - tally.idle), "total", (json_int_t)tally.total);
}

json_t *node_row_json(const struct node_row *row)
{
    static const struct text_member texts[] = {{"features.total", NODE(features)},
                                               {"features.active", NODE(features)},
                                               {"gres.total", NODE(gres)},
                                               {"gres.used", NODE(gres_used)},
                                               {"reservation", NODE(reservation)}};
    const NodeInfo *first = node_row_first(row);
    json_t *object = json_pack("{s{s[]} so so}", "node", "state", "nodes", tally_json(node_row_nodes(row)), "cpus",
                               tally_json(node_row_cpus(row)));
    json_t *names = json_array();
    json_t *hosts = json_array();
    json_t *addresses = json_array();
    VEC_EACH (node, &row->nodes) {
        json_array_append_new(names, json_text((*node)->status->name));
        json_array_append_new(hosts, json_text((*node)->hostname));
        json_array_append_new(addresses, json_text((*node)->address));
    }
    if (row->nodes.count)
        put_node_state(object, "node.state", first);
    put(object, "nodes.nodes", names);
    put(object, "nodes.hostnames", hosts);
    put(object, "nodes.addresses", addresses);
    put_ranges(object, row);
    put_integer(object, "memory.allocated", (int64_t)first->alloc_mem_mb);
    put_members(object, texts, COUNT(texts), first);
    put_text(object, "comment", first->status->comment);
    put_text(object, "reason.description", first->status->reason);
    put_integer(object, "reason.time", *first->status->reason ? first->status->reason_time : 0);
    put_text(object, "reason.user", *first->status->reason ? first->status->reason_user : "");
    put_blanks(object, "cluster,extra");
    put(object, "partition", partition_json(row->partition));
    return object;
}

json_t *license_json(const LicenseInfo *license)
{
    json_t *object = json_object();
    put_text(object, "LicenseName", license->name);
    put_integer(object, "Total", (int64_t)license->total);
    put_integer(object, "Used", (int64_t)license->used);
    put_integer(object, "Free", (int64_t)license_free(license));
    put_integer(object, "Reserved", (int64_t)license->reserved);
    put_flag(object, "Remote", license->remote);
    put_integer(object, "LastConsumed", license->last_consumed);
    put_integer(object, "LastDeficit", license->last_deficit);
    put_integer(object, "LastUpdate", license->last_update);
    return object;
}

#define RESERVATION(member)                                                                                            \
    {                                                                                                                  \
#member, offsetof(Reservation, member)                                                                         \
    }

json_t *reservation_json(const Reservation *reservation)
{
    static const struct text_member texts[] = {RESERVATION(name),   RESERVATION(accounts), RESERVATION(features),
                                               RESERVATION(groups), RESERVATION(licenses), RESERVATION(partition),
                                               RESERVATION(tres),   RESERVATION(users)};
    SCOPED(buf, nodes);
    json_t *object = json_object();
    put_members(object, texts, COUNT(texts), reservation);
    put_number(object, "start_time", reservation->start_time);
    put_number(object, "end_time", reservation->end_time);
    put_flags(object, "flags", &reservation_flag_words, reservation->flags);
    format_reservation_nodes(&nodes, reservation);
    put_text(object, "node_list", buf_text(&nodes));
    put_integer(object, "node_count", (int64_t)reservation->n_node_allocs);
    put_integer(object, "core_count", reservation->cores);
    put_integer(object, "max_start_delay", reservation->max_start_delay_s);
    return object;
}
