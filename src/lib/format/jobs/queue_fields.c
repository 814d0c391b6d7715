#include "lib/format/jobs/queue_fields.h"

#include "lib/format/jobs/job_resources.h"
#include "lib/format/jobs/job_values.h"

#define RANK(name) static int64_t name(UNUSED const struct field *field, const void *context)

static WRITER(write_reason_or_nodes)
{
    const Job *job = ROW->job;
    bool has_cause = job->reason != REASON__None && !(job_is_active(job) && job->reason == job->hold);
    if (job->state == JOB_STATE__PENDING || (has_cause && !job->completing && job->state != JOB_STATE__CANCELLED)) {
        buf_puts(out, "(");
        write_reason(out, field, context);
        buf_puts(out, ")");
    } else {
        write_nodes(out, field, context);
    }
}

static WRITER(write_time_used)
{
    format_seconds(out, row_elapsed_s(ROW), SPAN_SHORT);
}

static WRITER(write_time_limit)
{
    format_minutes(out, row_time_limit(ROW), SPAN_SHORT);
}

RANK(rank_time_left)
{
    if (row_time_limit(ROW) == UNLIMITED)
        return INT64_MAX;
    return MAX(0, (int64_t)row_time_limit(ROW) * 60 - row_elapsed_s(ROW));
}

static WRITER(write_time_left)
{
    if (row_time_limit(ROW) != UNLIMITED)
        format_seconds(out, rank_time_left(field, context), SPAN_SHORT);
}

static WRITER(write_time_pending)
{
    buf_number(out, (uint64_t)MAX(0, row_wait_end(ROW) - ROW->job->submit_time));
}

static WRITER(write_priority_fraction)
{
    buf_printf(out, "%.14f", (double)ROW->job->priority / UINT32_MAX);
}

static WRITER(write_switch_wait)
{
    format_seconds(out, ROW->spec->switch_wait_s == UNLIMITED ? 0 : ROW->spec->switch_wait_s, SPAN_SHORT);
}

static WRITER(write_least_time)
{
    format_seconds(out, (int64_t)ROW->spec->time_min_min * 60, SPAN_SHORT);
}

static WRITER(write_is_cron)
{
    buf_puts(out, *ROW->spec->cron ? "Yes" : "No");
}

static WRITER(write_layout)
{
    const uint32_t counts[] = {ROW->spec->sockets_per_node, ROW->spec->cores_per_socket, ROW->spec->threads_per_core};
    for (size_t i = 0; i < COUNT(counts); i++) {
        buf_puts(out, i ? ":" : "");
        buf_printf(out, counts[i] ? "%u" : "*", counts[i]);
    }
}

static WRITER(write_tres)
{
    row_write_tres(out, ROW, !ROW->job->n_node_allocs, false);
}

RANK(rank_id)
{
    return ROW->job->id;
}

RANK(rank_priority)
{
    return ROW->job->priority;
}

RANK(rank_time_used)
{
    return row_elapsed_s(ROW);
}

RANK(rank_time_limit)
{
    return row_time_limit(ROW);
}

RANK(rank_memory)
{
    return (int64_t)ROW->job->mem_mb;
}

RANK(rank_nice)
{
    return ROW->spec->nice;
}

RANK(rank_submit)
{
    return ROW->job->submit_time;
}

RANK(rank_start)
{
    if (ROW->job->start_time)
        return ROW->job->start_time;
    if (ROW->job->expected_start)
        return ROW->job->expected_start;
    return INT64_MAX;
}

RANK(rank_end)
{
    return row_expected_end(ROW) ? row_expected_end(ROW) : INT64_MAX;
}

#define NONE "(null)"
#define NA "N/A"

// clang-format off
#define ABSENT(names, title, text) {names, 0, title, ALWAYS(text)}

static const struct field rows[] = {
    {"Account", 'a', "ACCOUNT", SPEC_TEXT(account), NONE},
    {"AccrueTime", 0, "ACCRUE_TIME", write_eligible, 0, NA},
    {"admin_comment", 0, "ADMIN_COMMENT", SPEC_TEXT(admin_comment), NONE},
    {"AllocNodes", 0, "ALLOC_NODES", SPEC_TEXT(submit_host)},
    {"AllocSID", 0, "ALLOC_SID", SPEC_NUMBER(submit_session), "0"},
    {"ArrayJobID", 'F', "ARRAY_JOB_ID", write_array_id},
    {"ArrayTaskID", 'K', "ARRAY_TASK_ID", write_array_task, 0, NA},
    {"BatchFlag", 0, "BATCH_FLAG", write_batch_flag},
    {"BatchHost", 'B', "EXEC_HOST", write_batch_host, 0, "n/a"},
    {"Cluster", 0, "CLUSTER", write_cluster},
    {"Command", 'o', "COMMAND", SPEC_TEXT(command), NONE},
    {"Comment", 'k', "COMMENT", SPEC_TEXT(comment), NONE},
    {"Contiguous", 'O', "CONTIGUOUS", SPEC_NUMBER(contiguous), "0"},
    {"Cores", 'I', "CORES_PER_SOCKET", SPEC_NUMBER(cores_per_socket), "*"},
    {"CoreSpec", 'X', "CORE_SPEC", write_specialized, 0, NA},
    {"cpus-per-task", 0, "CPUS_PER_TASK", write_cpus_per_task},
    {"cpus-per-tres", 0, "CPUS_PER_TRES", write_cpus_per_tres, 0, NA},
    {"CronJob", 0, "CRON_JOB", write_is_cron},
    {"Deadline", 0, "DEADLINE", SPEC_DATE(deadline), NA},
    {"Dependency", 'E', "DEPENDENCY", write_dependency, 0, NONE},
    {"DerivedEC", 0, "DERIVED_EC", write_derived_exit_code},
    {"EligibleTime", 0, "ELIGIBLE_TIME", write_eligible, 0, NA},
    {"EndTime", 'e', "END_TIME", write_expected_end, 0, NA, rank_end},
    {"Exclusive", 0, "EXCLUSIVE", write_exclusive},
    {"ExcNodes", 'x', "EXC_NODES", SPEC_TEXT(exclude)},
    {"exit_code", 0, "EXIT_CODE", write_exit_code},
    {"Feature", 'f', "FEATURES", SPEC_TEXT(constraint), NONE},
    {"GroupID", 'G', "GROUP", SPEC_NUMBER(gid), "0"},
    {"GroupName", 'g', "GROUP", SPEC_TEXT(group)},
    {"HetJobID", 0, "HET_JOB_ID", write_het_id, 0, NA},
    {"HetJobIDSet", 0, "HET_JOB_ID_SET", write_het_ids, 0, NA},
    {"HetJobOffset", 0, "HET_JOB_OFFSET", write_het_offset, 0, NA},
    {"JobArrayID", 'i', "JOBID", write_live_id, 0, NULL, rank_id},
    {"JobID", 'A', "JOBID", write_raw_id, 0, NULL, rank_id},
    {"Licenses", 'W', "LICENSES", SPEC_TEXT(licenses), NONE},
    {"LicensesAlloc", 0, "LICENSES_ALLOC", write_held_licenses, 0, NONE},
    {"MaxNodes", 0, "MAX_NODES", write_max_nodes},
    {"mem-per-tres", 0, "MEM_PER_TRES", write_mem_per_tres, 0, NA},
    {"MinCpus", 'c', "MIN_CPUS", write_least_cpus},
    {"MinMemory", 'm', "MIN_MEMORY", write_least_memory, 0, NULL, rank_memory},
    {"MinTime", 0, "TIME_MIN", write_least_time, .is_span = true},
    {"MinTmpDisk", 'd', "MIN_TMP_DISK", write_least_disk},
    {"Name,StepName", 'j', "NAME", write_name},
    {"Network", 0, "NETWORK", SPEC_TEXT(network), NONE},
    {"Nice", 'y', "NICE", write_nice, 0, NULL, rank_nice},
    {"NodeList,Nodes", 'N', "NODELIST", write_nodes},
    {"NTPerCore", 0, "NTASKS_PER_CORE", SPEC_NUMBER(ntasks_per_core), NA},
    {"NTPerNode", 0, "NTASKS_PER_NODE", SPEC_NUMBER(ntasks_per_node), "0"},
    {"NTPerSocket", 0, "NTASKS_PER_SOCKET", SPEC_NUMBER(ntasks_per_socket), NA},
    {"NumCPUs", 'C', "CPUS", TOTAL(cpus)},
    {"NumNodes", 'D', "NODES", TOTAL(nodes)},
    {"NumTasks", 0, "TASKS", TOTAL(tasks)},
    {"OverSubscribe", 'h', "OVER_SUBSCRIBE", write_sharing},
    {"Partition", 'P', "PARTITION", write_partition},
    {"PendingTime", 0, "PENDING_TIME", write_time_pending},
    {"PreemptTime", 0, "PREEMPT_TIME", JOB_DATE(preempt_time), NA},
    {"Prefer", 0, "PREFER", SPEC_TEXT(prefer), NONE},
    {"Priority", 'p', "PRIORITY", write_priority_fraction, 0, NULL, rank_priority},
    {"PriorityLong", 'Q', "PRIORITY", JOB_NUMBER(priority), "0", rank_priority},
    {"QOS", 'q', "QOS", write_qos},
    {"Reason", 'r', "REASON", write_reason},
    {"ReasonList", 'R', "NODELIST(REASON)", write_reason_or_nodes},
    {"Reboot", 0, "REBOOT", SPEC_NUMBER(reboot), "0"},
    {"ReqNodes", 'n', "REQ_NODES", SPEC_TEXT(nodelist)},
    {"Requeue", 0, "REQUEUE", write_requeue},
    {"Reservation", 'v', "RESERVATION", SPEC_TEXT(reservation), NONE},
    {"RestartCnt", 0, "RESTART_COUNT", JOB_NUMBER(attempt), "0"},
    {"SchedNodes", 'Y', "SCHEDNODES", write_expected_nodes, 0, NONE},
    {"SCT", 'z', "S:C:T", write_layout},
    {"SegmentSize", 0, "SEGMENT_SIZE", SPEC_NUMBER(segment), NA},
    {"Sockets", 'H', "SOCKETS_PER_NODE", SPEC_NUMBER(sockets_per_node), "*"},
    {"StartTime", 'S', "START_TIME", write_start, 0, NA, rank_start},
    {"State,StepState", 'T', "STATE", write_state},
    {"StateCompact", 't', "ST", write_state_code},
    {"StdErr", 0, "STDERR", write_asked_stderr, 0, NONE},
    {"StdIn", 0, "STDIN", write_asked_stdin, 0, NONE},
    {"StdOut", 0, "STDOUT", write_asked_stdout, 0, NONE},
    {"StepID", 0, "STEPID", write_live_id, 0, NULL, rank_id},
    {"SubmitTime", 'V', "SUBMIT_TIME", JOB_DATE(submit_time), NULL, rank_submit},
    {"Threads", 'J', "THREADS_PER_CORE", SPEC_NUMBER(threads_per_core), "*"},
    {"TimeLeft", 'L', "TIME_LEFT", write_time_left, 0, "UNLIMITED", rank_time_left, .is_span = true},
    {"TimeLimit", 'l', "TIME_LIMIT", write_time_limit, 0, NULL, rank_time_limit, .is_span = true},
    {"TimeUsed", 'M', "TIME", write_time_used, 0, NULL, rank_time_used, .is_span = true},
    {"tres-alloc,tres", 0, "TRES_ALLOC", write_tres},
    {"tres-bind", 0, "TRES_BIND", write_tres_bind, 0, NA},
    {"tres-per-job", 0, "TRES_PER_JOB", write_tres_per_job, 0, NA},
    {"tres-per-node,gres", 'b', "TRES_PER_NODE", write_tres_per_node, 0, NA},
    {"tres-per-socket", 0, "TRES_PER_SOCKET", write_tres_per_socket, 0, NA},
    {"tres-per-task", 0, "TRES_PER_TASK", write_tres_per_task, 0, NA},
    {"UserID", 'U', "UID", SPEC_NUMBER(uid), "0"},
    {"UserName", 'u', "USER", SPEC_TEXT(user)},
    {"WCKey", 'w', "WCKEY", SPEC_TEXT(wckey), NONE},
    {"WorkDir", 'Z', "WORK_DIR", SPEC_TEXT(work_dir)},
    {"ReqSwitch", 0, "REQ_SWITCH", SPEC_NUMBER(switches), "0"},
    {"Wait4Switch", 0, "WAIT4SWITCH", write_switch_wait},
    {"MaxCPUs", 0, "MAX_CPUS", TOTAL(cpus)},
    {"system_comment", 0, "SYSTEM_COMMENT", write_failure, 0, NONE},

    /* Of things that Berth does not have. */
    {"Sluid", 's', "SLUID", ALWAYS(NA)},
    ABSENT("AssocID", "ASSOC_ID", NA), ABSENT("BoardsPerNode", "BOARDS_PER_NODE", "0"),
    ABSENT("BurstBuffer", "BURST_BUFFER", NONE), ABSENT("BurstBufferState", "BURST_BUFFER_STATE", NONE),
    ABSENT("ClusterFeature", "CLUSTER_FEATURES", NONE), ABSENT("Container", "CONTAINER", NONE),
    ABSENT("ContainerID", "CONTAINERID", NONE), ABSENT("ContainerType", "CONTAINERTYPE", NONE),
    ABSENT("CPUFreq", "CPU_FREQ", NA), ABSENT("DelayBoot", "DELAY_BOOT", "0:00"),
    ABSENT("LastSchedEval", "LAST_SCHED_EVAL", NA), ABSENT("MCSLabel", "MCSLABEL", NONE),
    ABSENT("NTPerBoard", "NTASKS_PER_BOARD", "0"), ABSENT("Origin", "ORIGIN", "NA"),
    ABSENT("OriginRaw", "ORIGIN_RAW", "NA"), ABSENT("Profile", "PROFILE", "NotSet"),
    ABSENT("ResizeTime", "RESIZE_TIME", NA), ABSENT("ResvPort", "RESERVED_PORTS", NA),
    ABSENT("SelectJobInfo", "SELECT_JOBINFO", NA), ABSENT("SiblingsActive,SiblingsActiveRaw", "ACTIVE_SIBLINGS", "NA"),
    ABSENT("SiblingsViable,SiblingsViableRaw", "VIABLE_SIBLINGS", "NA"), ABSENT("SPerBoard", "SOCKETS_PER_BOARD", "0"),
    ABSENT("tres-freq", "TRES_FREQ", NA), ABSENT("tres-per-step", "TRES_PER_STEP", NA),
};
// clang-format on

const struct field_table queue_fields = {rows, COUNT(rows)};
