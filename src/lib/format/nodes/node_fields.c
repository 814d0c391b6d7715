#include "lib/format/nodes/node_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>

#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/units.h"

#define WRITER(name) static void name(struct buf *out, UNUSED const struct field *field, const void *context)
#define ROW ((const struct node_row *)context)
#define AT(record, type) (*(const type *)((const char *)(record) + field->offset))

const char *partition_setting(const PartitionInfo *partition, const char *key)
{
    for (size_t i = 0; partition && i < partition->n_settings; i++)
        if (streq(partition->settings[i]->key, key))
            return partition->settings[i]->value;
    return "";
}

const NodeInfo *node_row_first(const struct node_row *row)
{
    static NodeStatus no_status = NODE_STATUS__INIT;
    static NodeInfo none = NODE_INFO__INIT;
    none.status = &no_status;
    return row->nodes.count ? row->nodes.items[0] : &none;
}

static void lower_from(struct buf *out, size_t start)
{
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)tolower((unsigned char)out->data[i]);
}

WRITER(write_state)
{
    if (ROW->nodes.count)
        format_node_state(out, node_row_first(ROW), field->offset);
}

WRITER(write_flags)
{
    size_t start = out->size;
    if (ROW->nodes.count)
        format_node_flags(out, node_row_first(ROW));
    lower_from(out, start);
}

static int64_t rank_state(UNUSED const struct field *field, const void *context)
{
    return ROW->nodes.count ? node_state_rank(node_row_first(ROW)) : 0;
}

static int64_t rank_partition(UNUSED const struct field *field, const void *context)
{
    return (int64_t)ROW->partition_order;
}

WRITER(write_partition)
{
    if (ROW->partition)
        buf_printf(out, "%s%s", ROW->partition->name, field->offset && ROW->partition->is_default ? "*" : "");
}

/* The offset chooses the key. */
enum { STATE, ROOT_ONLY, GROUPS, ALLOC_NODES, SHARING, PREEMPT_MODE, MAX_CPUS, JOB_FACTOR, TIER };

WRITER(write_setting)
{
    static const char *const keys[] = {"State",          "RootOnly",          "AllowGroups",
                                       "AllocNodes",     "OverSubscribe",     "PreemptMode",
                                       "MaxCPUsPerNode", "PriorityJobFactor", "PriorityTier"};
    const char *value = partition_setting(ROW->partition, keys[field->offset]);
    size_t start = out->size;
    buf_puts_printable(out, value);
    if (field->offset <= ROOT_ONLY || streq(value, "ALL"))
        lower_from(out, start);
}

WRITER(write_time)
{
    uint32_t minutes = ROW->partition ? AT(ROW->partition, uint32_t) : 0;
    if (minutes == UNLIMITED)
        buf_puts(out, "infinite");
    else if (minutes)
        format_minutes(out, minutes, SPAN_SHORT);
}

WRITER(write_job_size)
{
    const PartitionInfo *partition = ROW->partition;
    if (partition)
        buf_printf(out, partition->max_nodes == UNLIMITED ? "%u-infinite" : "%u-%u", MAX(partition->min_nodes, 1),
                   partition->max_nodes);
}

WRITER(write_node_count)
{
    buf_number(out, ROW->nodes.count);
}

WRITER(write_names)
{
    SCOPED(words, names);
    VEC_EACH (node, &ROW->nodes)
        VEC_PUSH(&names, (*node)->status->name);
    hostlist_sort(&names);
    hostlist_fold(out, names.items, names.count, FOLD_FOR_PEOPLE);
}

WRITER(write_text)
{
    buf_puts_printable(out, AT(node_row_first(ROW), char *));
}

WRITER(write_features)
{
    buf_puts_printable(out, text_or(node_row_first(ROW)->available_features, node_row_first(ROW)->features));
}

WRITER(write_status_text)
{
    buf_puts_printable(out, AT(node_row_first(ROW)->status, char *));
}

WRITER(write_reason)
{
    const NodeInfo *node = node_row_first(ROW);
    bool is_lost = ROW->nodes.count && !node->responding && node->status->power == POWER__ON;
    buf_puts_printable(out, text_or(node->status->reason, is_lost ? "Not responding" : ""));
}

WRITER(write_user_and_id)
{
    const char *name = node_row_first(ROW)->status->reason_user;
    const struct passwd *user = *name ? getpwnam(name) : NULL;
    buf_puts_printable(out, name);
    if (user)
        buf_printf(out, "(%u)", user->pw_uid);
}

WRITER(write_reservation)
{
    buf_puts_printable(out, node_row_first(ROW)->reservation);
}

WRITER(write_reason_time)
{
    format_date(out, *node_row_first(ROW)->status->reason ? node_row_first(ROW)->status->reason_time : 0, "");
}

struct bounds node_row_bounds(const struct node_row *row, size_t offset, bool wide)
{
    struct bounds span = {row->nodes.count ? UINT64_MAX : 0, 0};
    VEC_EACH (node, &row->nodes) {
        const void *member = (const char *)*node + offset;
        uint64_t value = wide ? *(const uint64_t *)member : *(const uint32_t *)member;
        span = (struct bounds){MIN(span.least, value), MAX(span.most, value)};
    }
    return span;
}

/* The least, with a + if some have more. */
static void write_least(struct buf *out, const struct node_row *row, size_t offset, bool wide)
{
    struct bounds span = node_row_bounds(row, offset, wide);
    buf_printf(out, "%" PRIu64 "%s", span.least, span.least < span.most ? "+" : "");
}

WRITER(write_count)
{
    write_least(out, ROW, field->offset, false);
}

WRITER(write_size)
{
    write_least(out, ROW, field->offset, true);
}

WRITER(write_free_memory)
{
    if (node_row_first(ROW)->load_case)
        write_least(out, ROW, offsetof(NodeInfo, free_mem_mb), true);
}

WRITER(write_layout)
{
    write_least(out, ROW, offsetof(NodeInfo, sockets), false);
    buf_puts(out, ":");
    write_least(out, ROW, offsetof(NodeInfo, cores_per_socket), false);
    buf_puts(out, ":");
    write_least(out, ROW, offsetof(NodeInfo, threads_per_core), false);
}

WRITER(write_load)
{
    if (node_row_first(ROW)->load_case)
        buf_printf(out, "%.2f", node_row_first(ROW)->load_hundredths / 100.0);
}

struct state_counts node_row_cpus(const struct node_row *row)
{
    struct state_counts cpus = {0};
    VEC_EACH (node, &row->nodes) {
        cpus.busy += (*node)->alloc_cpus;
        if (node_is_open(*node))
            cpus.idle += (*node)->usable_cpus - (*node)->alloc_cpus;
        cpus.total += (*node)->cpus;
    }
    return cpus;
}

struct state_counts node_row_nodes(const struct node_row *row)
{
    struct state_counts nodes = {.total = row->nodes.count};
    VEC_EACH (node, &row->nodes) {
        nodes.busy += node_is_busy(*node);
        nodes.idle += node_is_open(*node) && !node_is_busy(*node);
    }
    return nodes;
}

static void write_tally(struct buf *out, struct state_counts tally, bool in_full)
{
    buf_printf(out, "%" PRIu64 "/%" PRIu64, tally.busy, tally.idle);
    if (in_full)
        buf_printf(out, "/%" PRIu64 "/%" PRIu64, tally.total - tally.busy - tally.idle, tally.total);
}

WRITER(write_cpus_by_state)
{
    write_tally(out, node_row_cpus(ROW), true);
}

/* With an offset, also the others and the total. */
WRITER(write_nodes_by_state)
{
    write_tally(out, node_row_nodes(ROW), field->offset);
}

WRITER(write_cluster)
{
    buf_puts_printable(out, ROW->cluster->name);
}

#define NODE(member) offsetof(NodeInfo, member)
#define STATUS(member) offsetof(NodeStatus, member)
#define PARTITION (SPLITS_ROWS | OF_PARTITION)

// clang-format off
static const struct field rows[] = {
    {"AllocMem", 0, "ALLOCMEM", write_size, NODE(alloc_mem_mb), .flags = SPLITS_ROWS},
    {"AllocNodes", 'S', "ALLOCNODES", write_setting, ALLOC_NODES, "n/a", .flags = PARTITION},
    {"Available", 'a', "AVAIL", write_setting, STATE, "n/a", .flags = PARTITION},
    {"Cluster", 'V', "CLUSTER", write_cluster},
    {"Comment", 0, "COMMENT", write_status_text, STATUS(comment), "(null)", .flags = SPLITS_ROWS},
    {"Cores", 'Y', "CORES", write_count, NODE(cores_per_socket), .flags = SPLITS_IF_EXACT},
    {"CPUs", 'c', "CPUS", write_count, NODE(cpus), .flags = SPLITS_IF_EXACT},
    {"CPUsLoad", 'O', "CPU_LOAD", write_load, 0, "N/A", .flags = SPLITS_IF_EXACT},
    {"CPUsState", 'C', "CPUS(A/I/O/T)", write_cpus_by_state},
    {"DefaultTime", 'L', "DEFAULTTIME", write_time, offsetof(PartitionInfo, default_time_min), "n/a", .flags = PARTITION},
    {"Disk", 'd', "TMP_DISK", write_size, NODE(tmp_mb), .flags = SPLITS_IF_EXACT},
    {"Extra", 0, "EXTRA", write_status_text, STATUS(extra), "(null)", .flags = SPLITS_ROWS},
    {"Features", 'f', "AVAIL_FEATURES", write_features, 0, "(null)", .flags = SPLITS_ROWS},
    {"features_act,FeaturesAct", 'b', "ACTIVE_FEATURES", write_text, NODE(features), "(null)", .flags = SPLITS_ROWS},
    {"FreeMem", 'e', "FREE_MEM", write_free_memory, 0, "N/A", .flags = SPLITS_IF_EXACT},
    {"Gres", 'G', "GRES", write_text, NODE(gres), "(null)", .flags = SPLITS_ROWS},
    {"GresUsed", 0, "GRES_USED", write_text, NODE(gres_used), "(null)", .flags = SPLITS_ROWS},
    {"Groups", 'g', "GROUPS", write_setting, GROUPS, "n/a", .flags = PARTITION},
    {"MaxCPUsPerNode", 'B', "MAX_CPUS_PER_NODE", write_setting, MAX_CPUS, "n/a", .flags = PARTITION},
    {"Memory", 'm', "MEMORY", write_size, NODE(mem_mb), .flags = SPLITS_IF_EXACT},
    {"NodeAddr", 'o', "NODE_ADDR", write_text, NODE(address), .flags = SPLITS_ROWS},
    {"NodeAI", 'A', "NODES(A/I)", write_nodes_by_state},
    {"NodeAIOT", 'F', "NODES(A/I/O/T)", write_nodes_by_state, true},
    {"NodeHost", 'n', "HOSTNAMES", write_text, NODE(hostname), .flags = SPLITS_ROWS},
    {"NodeList", 'N', "NODELIST", write_names},
    {"Nodes", 'D', "NODES", write_node_count},
    {"OverSubscribe", 'h', "OVERSUBSCRIBE", write_setting, SHARING, "n/a", .flags = PARTITION},
    {"Partition", 'P', "PARTITION", write_partition, true, "n/a", .flags = PARTITION},
    {"#P", 0, "PARTITION", write_partition, true, "n/a", rank_partition, .flags = PARTITION}, /* a key to sort by */
    {"PartitionName", 'R', "PARTITION", write_partition, false, "n/a", .flags = PARTITION},
    {"Port", 0, "PORT", write_nothing, 0, "0"},
    {"PreemptMode", 'M', "PREEMPT_MODE", write_setting, PREEMPT_MODE, "n/a", .flags = PARTITION},
    {"PriorityJobFactor", 'I', "PRIO_JOB_FACTOR", write_setting, JOB_FACTOR, "n/a", .flags = PARTITION},
    {"PriorityTier", 'p', "PRIO_TIER", write_setting, TIER, "n/a", .flags = PARTITION},
    {"Reason", 'E', "REASON", write_reason, 0, "none", .flags = SPLITS_ROWS},
    {"Reservation", 'i', "RESERVATION", write_reservation, .flags = SPLITS_ROWS},
    {"Root", 'r', "ROOT", write_setting, ROOT_ONLY, "n/a", .flags = PARTITION},
    {"Size", 's', "JOB_SIZE", write_job_size, 0, "n/a", .flags = PARTITION},
    {"SocketCoreThread", 'z', "S:C:T", write_layout, .flags = SPLITS_IF_EXACT},
    {"Sockets", 'X', "SOCKETS", write_count, NODE(sockets), .flags = SPLITS_IF_EXACT},
    {"StateCompact", 't', "STATE", write_state, 0, "n/a", rank_state, .flags = SPLITS_ROWS},
    {"StateComplete", 0, "STATECOMPLETE", write_flags, 0, "n/a", rank_state, .flags = SPLITS_ROWS},
    {"StateLong,State", 'T', "STATE", write_state, 1, "n/a", rank_state, .flags = SPLITS_ROWS},
    {"Threads", 'Z', "THREADS", write_count, NODE(threads_per_core), .flags = SPLITS_IF_EXACT},
    {"Time", 'l', "TIMELIMIT", write_time, offsetof(PartitionInfo, max_time_min), "n/a", .flags = PARTITION},
    {"TimeStamp", 'H', "TIMESTAMP", write_reason_time, 0, "Unknown", .flags = SPLITS_ROWS},
    {"User", 'u', "USER", write_status_text, STATUS(reason_user), "Unknown", .flags = SPLITS_ROWS},
    {"UserLong", 'U', "USER", write_user_and_id, 0, "Unknown", .flags = SPLITS_ROWS},
    {"Version", 'v', "VERSION", write_nothing, 0, SLURM_VERSION},
    {"Weight", 'w', "WEIGHT", write_count, NODE(weight), .flags = SPLITS_IF_EXACT},
};
// clang-format on

const struct field_table node_fields = {rows, COUNT(rows)};
