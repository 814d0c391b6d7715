#include "lib/format/jobs/accounting_fields.h"

#include <inttypes.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/format/jobs/cpu_freq_fields.h"
#include "lib/format/jobs/job_resources.h"
#include "lib/format/jobs/job_usage.h"
#include "lib/format/jobs/job_values.h"
#include "lib/launch/pattern.h"
#include "lib/model/gpu_parts.h"

/* Wraps a writer whose field is blank on a step's row. */
#define FOR_JOBS(name, writer, if_empty)                                                                               \
    static WRITER(name)                                                                                                \
    {                                                                                                                  \
        if (!ROW->step)                                                                                                \
            field_write(out, &(struct field){.write = (writer), .offset = field->offset, .otherwise = (if_empty)},     \
                        context);                                                                                      \
    }

static bool awaits_partitions_limit(const struct job_row *row)
{
    return !row->spec->time_limit_min && !row->job->n_node_allocs;
}

static WRITER(write_limit)
{
    if (awaits_partitions_limit(ROW))
        buf_puts(out, "Partition_Limit");
    else
        format_minutes(out, ROW->job->time_limit_min, SPAN_FULL);
}

static WRITER(write_raw_limit)
{
    if (awaits_partitions_limit(ROW) || ROW->job->time_limit_min == UNLIMITED)
        write_limit(out, field, context);
    else
        buf_number(out, ROW->job->time_limit_min);
}

static bool tells_of_end(Reason reason)
{
    return reason == REASON__NonZeroExitCode || reason == REASON__RaisedSignal || reason == REASON__TimeLimit ||
           reason == REASON__OutOfMemory;
}

const char *job_recorded_reason(const Job *job)
{
    return tells_of_end(job->reason) ? "None" : job_reason_name(job);
}

static WRITER(write_recorded_reason)
{
    buf_puts(out, job_recorded_reason(ROW->job));
}

static WRITER(write_asked_memory)
{
    row_write_size(out, ROW, ROW->job->asked_mem_mb);
}

static WRITER(write_asked)
{
    row_write_tres(out, ROW, true, true);
}

static WRITER(write_queued_time)
{
    format_seconds(out, row_queued_s(ROW), SPAN_FULL);
}

/* With an offset, in seconds. */
static WRITER(write_queued_cpu_time)
{
    int64_t seconds = row_queued_s(ROW) * ROW->job->asked_cpus;
    if (!ROW->step && field->offset)
        buf_number(out, (uint64_t)seconds);
    else if (!ROW->step)
        format_seconds(out, seconds, SPAN_FULL);
}

const char *job_start_flag(const Job *job, const JobSpec *spec)
{
    if (job->backfilled)
        return "SchedBackfill";
    return spec->kind != JOB_KIND__BATCH && job->start_time == job->submit_time ? "SchedSubmit" : "SchedMain";
}

static WRITER(write_flags)
{
    if (!ROW->step && ROW->job->n_node_allocs)
        buf_printf(out, "%s,StartReceived", job_start_flag(ROW->job, ROW->spec));
}

static WRITER(write_asked_qos)
{
    buf_puts_printable(out, text_or(ROW->spec->qos_choices, ROW->spec->qos));
}

static WRITER(write_container_image)
{
    if (ROW->spec->container)
        buf_puts_printable(out, ROW->spec->container->image);
}

/* No two runs have the same. */
static WRITER(write_run_index)
{
    buf_number(out, (uint64_t)ROW->job->attempt << 32 | ROW->job->id);
}

uint32_t row_derived_status(const struct job_row *row)
{
    uint32_t status;
    return parse_u32(row->spec->derived_status, &status) ? status : row->job->derived_status;
}

static WRITER(write_recorded_derived_code)
{
    struct job_row row = *ROW;
    Job job = *row.job;
    job.derived_status = row_derived_status(ROW);
    row.job = &job;
    write_derived_exit_code(out, field, &row);
}

WRITER(write_system_comment)
{
    if (!ROW->step && *ROW->spec->system_comment)
        buf_puts_printable(out, ROW->spec->system_comment);
    else
        write_failure(out, field, context);
}

static WRITER(write_failed_node)
{
    buf_puts_printable(out, ROW->step ? "" : ROW->job->failed_node);
}

FOR_JOBS(job_count_if_any, write_job_number, NULL)
FOR_JOBS(job_text, write_spec_text, NULL)
FOR_JOBS(job_number, write_spec_number, "0")
FOR_JOBS(job_count, write_job_number, "0")
FOR_JOBS(job_qos, write_spec_text, "normal")
FOR_JOBS(job_asked_qos, write_asked_qos, NULL)
FOR_JOBS(job_partition_name, write_partition, NULL)
FOR_JOBS(job_reason, write_recorded_reason, NULL)
FOR_JOBS(job_limit, write_limit, NULL)
FOR_JOBS(job_raw_limit, write_raw_limit, NULL)
FOR_JOBS(job_asked_memory, write_asked_memory, NULL)
FOR_JOBS(job_asked_tres, write_asked, NULL)
FOR_JOBS(job_derived_exit_code, write_recorded_derived_code, NULL)
FOR_JOBS(job_queued_time, write_queued_time, NULL)
FOR_JOBS(job_exclusivity, write_exclusive, NULL)
FOR_JOBS(job_oversubscribing, write_sharing, NULL)
FOR_JOBS(job_image, write_container_image, NULL)
FOR_JOBS(job_number_if_any, write_spec_number, NULL)

static WRITER(write_recorded_state)
{
    JobState state = row_recorded_state(ROW);
    buf_puts(out, state_name(state));
    if (!ROW->step && state == JOB_STATE__CANCELLED && ROW->job->canceller_case)
        buf_printf(out, " by %u", ROW->job->cancelled_by);
}

static WRITER(write_recorded_exit_code)
{
    if (row_has_exit_code(ROW))
        write_exit_code(out, field, context);
}

static WRITER(write_recorded_start)
{
    format_date(out, ROW->step ? ROW->step->start_time : ROW->job->start_time, ROW->job->end_time ? "None" : "Unknown");
}

static WRITER(write_recorded_end)
{
    format_date(out, ROW->step ? ROW->step->end_time : ROW->job->end_time, "Unknown");
}

static WRITER(write_submit)
{
    format_date(out, ROW->step ? ROW->step->start_time : ROW->job->submit_time, "Unknown");
}

static WRITER(write_submit_line)
{
    buf_puts_printable(out, ROW->step ? ROW->step->submit_line : ROW->spec->submit_line);
}

static WRITER(write_elapsed)
{
    format_seconds(out, row_elapsed_s(ROW), SPAN_FULL);
}

static WRITER(write_raw_elapsed)
{
    buf_number(out, (uint64_t)row_elapsed_s(ROW));
}

static WRITER(write_suspended)
{
    format_seconds(out, ROW->job->suspended_s, SPAN_FULL);
}

static WRITER(write_cpu_time)
{
    format_seconds(out, row_elapsed_s(ROW) * row_totals(ROW).cpus, SPAN_FULL);
}

static WRITER(write_raw_cpu_time)
{
    buf_number(out, (uint64_t)row_elapsed_s(ROW) * row_totals(ROW).cpus);
}

static WRITER(write_given_total)
{
    if (ROW->job->n_node_allocs)
        write_total(out, field, context);
}

static WRITER(write_asked_total)
{
    struct totals totals = ROW->step ? row_totals(ROW) : job_asked(ROW->job);
    buf_number(out, *(const uint32_t *)((const char *)&totals + field->offset));
}

static WRITER(write_step_tasks)
{
    if (ROW->step)
        buf_number(out, ROW->step->tasks);
}

static WRITER(write_given)
{
    if (ROW->job->n_node_allocs)
        row_write_tres(out, ROW, false, true);
}

static WRITER(write_given_gres)
{
    double gpus = ROW->job->n_node_allocs ? totals_gpus(row_totals(ROW)) : 0;
    if (gpus > 0) {
        buf_puts(out, "gpu:");
        format_gpu_count(out, gpus);
    }
}

enum { USER_TIME = 1, SYSTEM_TIME = 2 };

static WRITER(write_used_time)
{
    const Usage *usage = row_usage(ROW);
    uint64_t ms =
        ((field->offset & USER_TIME ? usage->user_us : 0) + (field->offset & SYSTEM_TIME ? usage->system_us : 0)) /
        1000;
    if (!ms || ms >= 3600000)
        format_seconds(out, (int64_t)(ms / 1000), SPAN_FULL);
    else
        buf_printf(out, "%02" PRIu64 ":%02" PRIu64 ".%03" PRIu64, ms / 60000, ms / 1000 % 60, ms % 1000);
}

#define OF_JOB(writer, member) writer, offsetof(JobSpec, member)
/* Blank, as in Slurm where no plugin gathers it. */
#define NOT_MEASURED write_nothing
#define FIELD(name, size, ...)                                                                                         \
    {                                                                                                                  \
        .width = (size), .names = name, 0, name, __VA_ARGS__                                                           \
    }

// clang-format off
static const struct field rows[] = {
    FIELD("Account", 10, SPEC_TEXT(account)),
    FIELD("AdminComment", 15, OF_JOB(job_text, admin_comment)),
    FIELD("AllocCPUS", 10, write_given_total, offsetof(struct totals, cpus), "0"),
    FIELD("AllocNodes", 10, write_given_total, offsetof(struct totals, nodes), "0"),
    FIELD("AllocTRES", 10, write_given),
    FIELD("AssocID", 7, write_job_number, offsetof(Job, association), "0"),
    FIELD("AveCPU", 10, write_mean_cpu),
    FIELD("AveCPUFreq", 10, NOT_MEASURED),
    FIELD("AveDiskRead", 14, write_mean_counted, offsetof(Usage, read_kb)),
    FIELD("AveDiskWrite", 14, write_mean_counted, offsetof(Usage, written_kb)),
    FIELD("AvePages", 10, write_mean_counted, offsetof(Usage, faults)),
    FIELD("AveRSS", 10, write_mean_memory),
    FIELD("AveVMSize", 10, NOT_MEASURED),
    FIELD("BlockID", 16, NOT_MEASURED),
    FIELD("Cluster", 10, write_cluster),
    FIELD("Comment", 14, OF_JOB(job_text, comment)),
    FIELD("Constraints", 19, OF_JOB(job_text, constraint)),
    FIELD("ConsumedEnergy", 14, write_energy),
    FIELD("ConsumedEnergyRaw", 17, write_raw_energy),
    FIELD("Container", 19, job_image),
    FIELD("CPUTime", 10, write_cpu_time),
    FIELD("CPUTimeRAW", 10, write_raw_cpu_time),
    FIELD("DBIndex", 21, write_run_index),
    FIELD("DerivedExitCode", 15, job_derived_exit_code),
    FIELD("Elapsed", 10, write_elapsed),
    FIELD("ElapsedRaw", 10, write_raw_elapsed),
    FIELD("Eligible", 19, write_eligible, 0, "Unknown"),
    FIELD("End", 19, write_recorded_end),
    FIELD("Exclusive", 14, job_exclusivity),
    FIELD("ExitCode", 8, write_recorded_exit_code, 0, "0:0"),
    FIELD("Extra", 14, OF_JOB(job_text, extra)),
    FIELD("FailedNode", 8, write_failed_node),
    FIELD("Flags", 19, write_flags),
    FIELD("GID", 6, OF_JOB(job_number, gid)),
    FIELD("Group", 9, OF_JOB(job_text, group)),
    FIELD("JobID", -12, write_id),
    FIELD("JobIDRaw", -12, write_raw_id),
    FIELD("JobName", 10, write_name),
    FIELD("Layout", 9, NOT_MEASURED),
    FIELD("Licenses", 10, OF_JOB(job_text, licenses)),
    FIELD("MaxDiskRead", 12, write_most_counted, offsetof(Usage, max_read_kb)),
    FIELD("MaxDiskReadNode", 15, write_only_node),
    FIELD("MaxDiskReadTask", 15, write_only_task),
    FIELD("MaxDiskWrite", 12, write_most_counted, offsetof(Usage, max_written_kb)),
    FIELD("MaxDiskWriteNode", 16, write_only_node),
    FIELD("MaxDiskWriteTask", 16, write_only_task),
    FIELD("MaxPages", 8, write_most_counted, offsetof(Usage, max_faults)),
    FIELD("MaxPagesNode", 12, write_only_node),
    FIELD("MaxPagesTask", 14, write_only_task),
    FIELD("MaxRSS", 10, write_peak_memory),
    FIELD("MaxRSSNode", 10, write_only_node),
    FIELD("MaxRSSTask", 10, write_only_task),
    FIELD("MaxVMSize", 10, NOT_MEASURED),
    FIELD("MaxVMSizeNode", 14, NOT_MEASURED),
    FIELD("MaxVMSizeTask", 14, NOT_MEASURED),
    FIELD("McsLabel", 12, NOT_MEASURED),
    FIELD("MinCPU", 10, write_least_cpu),
    FIELD("MinCPUNode", 10, write_only_node),
    FIELD("MinCPUTask", 10, write_only_task),
    FIELD("NCPUS", 10, write_given_total, offsetof(struct totals, cpus), "0"),
    FIELD("NNodes", 8, TOTAL(nodes)),
    FIELD("NodeList", 15, write_nodes, 0, "None assigned"),
    FIELD("NTasks", 8, write_step_tasks),
    FIELD("OriginalSLUID", 14, NOT_MEASURED),
    FIELD("OverSubscribe", 14, job_oversubscribing),
    FIELD("Partition", 10, job_partition_name),
    FIELD("Planned", 10, job_queued_time),
    FIELD("PlannedCPU", 10, write_queued_cpu_time),
    FIELD("PlannedCPURAW", 13, write_queued_cpu_time, true),
    FIELD("Priority", 10, job_count, offsetof(Job, priority)),
    FIELD("QOS", 10, OF_JOB(job_qos, qos)),
    FIELD("QOSRAW", 6, job_count, offsetof(Job, qos_id)),
    FIELD("QOSREQ", 10, job_asked_qos),
    FIELD("Reason", 22, job_reason),
    FIELD("ReqCPUFreq", 10, write_cpu_freq_most),
    FIELD("ReqCPUFreqGov", 13, write_cpu_governor),
    FIELD("ReqCPUFreqMax", 13, write_cpu_freq_most),
    FIELD("ReqCPUFreqMin", 13, write_cpu_freq_least),
    FIELD("ReqCPUS", 8, write_asked_total, offsetof(struct totals, cpus)),
    FIELD("ReqMem", 10, job_asked_memory),
    FIELD("ReqNodes", 8, write_asked_total, offsetof(struct totals, nodes)),
    FIELD("ReqTRES", 10, job_asked_tres),
    FIELD("Reservation", 20, OF_JOB(job_text, reservation)),
    FIELD("ReservationId", 8, job_count_if_any, offsetof(Job, reservation_id)),
    FIELD("ReqReservation", 20, OF_JOB(job_text, reservation)),
    FIELD("Restarts", 8, job_count, offsetof(Job, attempt)),
    FIELD("SegmentSize", 11, OF_JOB(job_number_if_any, segment)),
    FIELD("SLUID", 14, NOT_MEASURED),
    FIELD("Start", 19, write_recorded_start),
    FIELD("State", 10, write_recorded_state),
    FIELD("StdErr", 20, write_asked_stderr),
    FIELD("StdIn", 20, write_asked_stdin),
    FIELD("StdOut", 20, write_asked_stdout),
    FIELD("Submit", 19, write_submit),
    FIELD("SubmitLine", 20, write_submit_line),
    FIELD("Suspended", 10, write_suspended),
    FIELD("SystemComment", 15, write_system_comment),
    FIELD("SystemCPU", 10, write_used_time, SYSTEM_TIME),
    FIELD("Timelimit", 10, job_limit),
    FIELD("TimelimitRaw", 10, job_raw_limit),
    FIELD("TotalCPU", 10, write_used_time, USER_TIME | SYSTEM_TIME),
    FIELD("TRESUsageInAve", 14, write_tres_usage, USAGE_MEAN),
    FIELD("TRESUsageInMax", 14, write_tres_usage, USAGE_MAX),
    FIELD("TRESUsageInMaxNode", 18, write_tres_place, PLACE_NODE),
    FIELD("TRESUsageInMaxTask", 18, write_tres_place, PLACE_TASK),
    FIELD("TRESUsageInMin", 14, write_tres_usage, USAGE_MIN),
    FIELD("TRESUsageInMinNode", 18, write_tres_place, PLACE_NODE),
    FIELD("TRESUsageInMinTask", 18, write_tres_place, PLACE_TASK),
    FIELD("TRESUsageInTot", 14, write_tres_usage, USAGE_TOTAL),
    FIELD("TRESUsageOutAve", 15, write_tres_output, USAGE_MEAN),
    FIELD("TRESUsageOutMax", 15, write_tres_output, USAGE_MAX),
    FIELD("TRESUsageOutMaxNode", 19, write_output_place, PLACE_NODE),
    FIELD("TRESUsageOutMaxTask", 19, write_output_place, PLACE_TASK),
    FIELD("TRESUsageOutMin", 15, write_tres_output, USAGE_MIN),
    FIELD("TRESUsageOutMinNode", 19, write_output_place, PLACE_NODE),
    FIELD("TRESUsageOutMinTask", 19, write_output_place, PLACE_TASK),
    FIELD("TRESUsageOutTot", 15, write_tres_output, USAGE_TOTAL),
    FIELD("UID", 6, OF_JOB(job_number, uid)),
    FIELD("User", 9, OF_JOB(job_text, user)),
    FIELD("UserCPU", 10, write_used_time, USER_TIME),
    FIELD("WCKey", 10, OF_JOB(job_text, wckey)),
    FIELD("WCKeyID", 10, NOT_MEASURED),
    FIELD("WorkDir", 20, OF_JOB(job_text, work_dir)),

    /* The OLD_FIELDS, of earlier releases of Slurm. */
    FIELD("AllocGRES", 12, write_given_gres),
    FIELD("Reserved", 10, job_queued_time),
    FIELD("ResvCPU", 10, write_queued_cpu_time),
    FIELD("ResvCPURAW", 10, write_queued_cpu_time, true),
};
// clang-format on

enum { OLD_FIELDS = 4 };

const struct field_table accounting_fields = {rows, COUNT(rows)};
const struct field_table listed_accounting_fields = {rows, COUNT(rows) - OLD_FIELDS};
