#include "lib/format/nodes/node_record.h"

#include <inttypes.h>

#include "lib/base/dates.h"
#include "lib/base/units.h"
#include "lib/format/nodes/node_fields.h"

void format_node_partitions(struct buf *out, const ClusterInfo *cluster, size_t index)
{
    size_t start = out->size;
    for (size_t i = 0; i < cluster->n_partitions; i++) {
        const PartitionInfo *partition = cluster->partitions[i];
        if (numbers_has(&(struct numbers){partition->nodes, partition->n_nodes}, (uint32_t)index))
            buf_printf(out, "%s%s", out->size > start ? "," : "", partition->name);
    }
}

static void write_partitions(struct buf *out, const ClusterInfo *cluster, size_t index, const char *next)
{
    SCOPED(buf, names);
    format_node_partitions(&names, cluster, index);
    if (names.size)
        buf_printf(out, "%sPartitions=%s", next, names.data);
}

void format_node_tres(struct buf *out, const NodeInfo *node, bool allocated)
{
    uint32_t cpus = allocated ? node->alloc_cpus : node->usable_cpus;
    uint32_t gpus = allocated ? node->alloc_gpus : node->gpus;
    uint64_t mem_mb = allocated ? node->alloc_mem_mb : node->mem_mb;
    if (cpus || gpus || mem_mb)
        buf_printf(out, "cpu=%u", cpus);
    if (mem_mb) {
        buf_puts(out, ",mem=");
        format_megabytes(out, mem_mb);
    }
    if (!allocated)
        buf_printf(out, ",billing=%" PRIu64, node->charge_case ? node->billing : cpus);
    if (gpus)
        buf_printf(out, ",gres/gpu=%u", gpus);
    buf_puts_printable(out, allocated ? node->alloc_tracked_tres : node->tracked_tres);
}

/* Nothing if it is empty. */
static void write_note(struct buf *out, const char *before, const char *key, const char *text)
{
    if (!*text)
        return;
    buf_printf(out, "%s%s=", before, key);
    buf_puts_printable(out, text);
}

static void write_times(struct buf *out, const NodeInfo *node, const char *next)
{
    buf_printf(out, "%sBootTime=", next);
    format_date(out, node->boot_time, "None");
    buf_puts(out, " SlurmdStartTime=");
    format_date(out, node->agent_start_time, "None");
    buf_printf(out, "%sLastBusyTime=", next);
    format_date(out, node->last_busy_time, "Unknown");
    buf_puts(out, " ResumeAfterTime=");
    format_date(out, node->status->resume_time, "None");
    buf_printf(out, node->suspend_time_s == UNLIMITED ? " SuspendTime=INFINITE" : " SuspendTime=%u",
               node->suspend_time_s);
}

static void write_notes(struct buf *out, const NodeInfo *node, const char *next)
{
    const NodeStatus *status = node->status;
    if (*status->reason || *node->gres_reason) {
        buf_printf(out, "%sReason=", next);
        buf_puts_printable(out, text_or(status->reason, node->gres_reason));
    }
    if (*status->reason && status->reason_time) {
        buf_printf(out, " [%s@", status->reason_user);
        format_date(out, status->reason_time, "");
        buf_puts(out, "]");
    }
    if (*node->reservation)
        buf_printf(out, "%sReservationName=%s", next, node->reservation);
    write_note(out, next, "Comment", status->comment);
    write_note(out, next, "Extra", status->extra);
    write_note(out, next, "InstanceId", status->instance_id);
    write_note(out, *status->instance_id ? " " : next, "InstanceType", status->instance_type);
}

void format_node_record(struct buf *out, const ClusterInfo *cluster, size_t index, bool details, bool one_line)
{
    const NodeInfo *node = cluster->nodes[index];
    const char *next = one_line ? " " : "\n   ";
    const char *features = text_or(node->features, "(null)");
    buf_printf(out, "NodeName=%s%s%s CoresPerSocket=%u", node->status->name, *node->cpu_bind ? " CpuBind=" : "",
               node->cpu_bind, node->cores_per_socket);
    buf_printf(out, "%sCPUAlloc=%u CPUEfctv=%u CPUTot=%u CPULoad=%.2f", next, node->alloc_cpus, node->usable_cpus,
               node->cpus, node->load_hundredths / 100.0);
    buf_printf(out, "%sAvailableFeatures=%s%sActiveFeatures=%s", next, text_or(node->available_features, features),
               next, features);
    buf_printf(out, "%sGres=%s", next, text_or(node->gres, "(null)"));
    if (*node->gres_drained || details)
        buf_printf(out, "%sGresDrain=%s", next, text_or(node->gres_drained, "N/A"));
    if (details)
        buf_printf(out, "%sGresUsed=%s", next, text_or(node->gres_used, "(null)"));
    buf_printf(out, "%sNodeAddr=%s NodeHostName=%s Version=" SLURM_VERSION, next, node->address, node->hostname);
    buf_printf(out, "%sRealMemory=%" PRIu64 " AllocMem=%" PRIu64, next, node->mem_mb, node->alloc_mem_mb);
    buf_printf(out, node->load_case ? " FreeMem=%" PRIu64 : " FreeMem=N/A", node->free_mem_mb);
    buf_printf(out, " Sockets=%u Boards=%u%sState=", node->sockets, node->boards, next);
    format_node_flags(out, node);
    buf_printf(out, " ThreadsPerCore=%u TmpDisk=%" PRIu64 " Weight=%u", node->threads_per_core, node->tmp_mb,
               node->weight);
    buf_printf(out, *node->owner ? " Owner=%s(%u)" : " Owner=N/A", node->owner, node->owner_uid);
    buf_puts(out, " MCS_label=N/A");
    write_note(out, next, "NextState", node_next_state(node));
    write_partitions(out, cluster, index, next);
    write_times(out, node, next);
    buf_printf(out, "%sCfgTRES=", next);
    format_node_tres(out, node, false);
    buf_printf(out, "%sAllocTRES=", next);
    format_node_tres(out, node, true);
    write_notes(out, node, next);
    buf_puts(out, one_line ? "\n" : "\n\n");
}

void format_partition_record(struct buf *out, const PartitionInfo *partition, bool one_line)
{
    static const char *const line_starts =
        "AllowGroups,AllocNodes,DefaultTime,MaxNodes,Nodes,PriorityJobFactor,OverTimeLimit,State,JobDefaults,"
        "DefMemPerNode,DefMemPerCPU,TRES,TRESBillingWeights,ResumeTimeout";
    for (size_t i = 0; i < partition->n_settings; i++) {
        const Setting *setting = partition->settings[i];
        buf_printf(out, "%s%s=",
                   !i                                                 ? ""
                   : !one_line && list_has(line_starts, setting->key) ? "\n   "
                                                                      : " ",
                   setting->key);
        buf_puts_printable(out, setting->value);
    }
    buf_puts(out, one_line ? "\n" : "\n\n");
}
