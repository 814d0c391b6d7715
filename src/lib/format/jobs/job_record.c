#include "lib/format/jobs/job_record.h"

#include <inttypes.h>

#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/format/jobs/cpu_freq_fields.h"
#include "lib/format/jobs/job_resources.h"
#include "lib/format/jobs/job_values.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/node_counts.h"
#include "lib/model/record_flags.h"

static WRITER(write_user)
{
    buf_puts_printable(out, ROW->spec->user);
    buf_printf(out, "(%u)", ROW->spec->uid);
}

static WRITER(write_group)
{
    buf_puts_printable(out, ROW->spec->group);
    buf_printf(out, "(%u)", ROW->spec->gid);
}

static WRITER(write_array_id_if_any)
{
    if (ROW->job->array_id)
        buf_number(out, ROW->job->array_id);
}

static WRITER(write_run_time)
{
    format_seconds(out, row_elapsed_s(ROW), SPAN_FULL);
}

static WRITER(write_limit)
{
    format_minutes(out, row_time_limit(ROW), SPAN_FULL);
}

static WRITER(write_seconds_before_suspension)
{
    buf_number(out, ROW->job->suspend_time ? (uint64_t)row_elapsed_s(ROW) : 0);
}

static WRITER(write_core_spec)
{
    if (ROW->spec->specialized_case == JOB_SPEC__SPECIALIZED_CORE_SPEC)
        buf_number(out, ROW->spec->core_spec);
    else if (!ROW->spec->specialized_case)
        buf_puts(out, "*");
}

static WRITER(write_thread_spec)
{
    if (ROW->spec->specialized_case == JOB_SPEC__SPECIALIZED_THREAD_SPEC)
        buf_number(out, ROW->spec->thread_spec);
}

static WRITER(write_origin)
{
    buf_puts_printable(out, ROW->spec->submit_host);
    buf_printf(out, ":%u", ROW->spec->submit_session);
}

static WRITER(write_spread)
{
    buf_puts(out, ROW->spec->spread ? "Yes" : "");
}

static WRITER(write_node_range)
{
    SCOPED(numbers, sizes);
    if (!ROW->job->n_node_allocs && node_counts_of(ROW->spec, &(struct node_counts){0})) {
        ranges_parse(ROW->spec->node_counts, UINT16_MAX, &sizes);
        ranges_format(out, sizes.items, sizes.count);
        return;
    }
    write_total(out, field, context);
    if (!ROW->job->n_node_allocs && ROW->spec->max_nodes > ROW->job->asked_nodes)
        buf_printf(out, "-%u", ROW->spec->max_nodes);
}

static void write_pair(struct buf *out, uint32_t first, uint32_t second)
{
    buf_printf(out, first ? "%u" : "*", first);
    buf_printf(out, second ? ":%u" : ":*", second);
}

static WRITER(write_layout)
{
    buf_puts(out, "0:0:");
    write_pair(out, ROW->spec->cores_per_socket, ROW->spec->threads_per_core);
}

static WRITER(write_task_layout)
{
    buf_printf(out, "%u:0:", ROW->spec->ntasks_per_node);
    write_pair(out, ROW->spec->ntasks_per_socket, ROW->spec->ntasks_per_core);
}

static WRITER(write_memory_on_basis)
{
    MemoryBasis basis = ROW->job->mem_basis;
    if (basis != MEMORY_BASIS__PER_CPU && basis != MEMORY_BASIS__PER_GPU)
        basis = MEMORY_BASIS__PER_NODE;
    if (basis == field->offset)
        write_least_memory(out, field, context);
}

static WRITER(write_job_gres)
{
    format_node_alloc_gres(out, ROW->job->node_allocs, ROW->job->n_node_allocs, false);
}

static WRITER(write_mail_user)
{
    buf_puts_printable(out, text_or(ROW->spec->mail_user, ROW->spec->mail_type ? ROW->spec->user : ""));
}

static WRITER(write_mail_type)
{
    flags_format(out, &mail_type_words, ROW->spec->mail_type);
}

static WRITER(write_enforce_binding)
{
    uint32_t flags = ROW->spec->gres_flags;
    if (flags & GRES_ENFORCE_BINDING)
        buf_puts(out, "Yes");
    else if (flags & GRES_DISABLE_BINDING)
        buf_puts(out, "No");
}

static WRITER(write_switches)
{
    if (ROW->spec->switches)
        buf_printf(out, "%u", ROW->spec->switches);
    if (!ROW->spec->switches || ROW->spec->switch_wait_s == UNLIMITED)
        return;
    buf_puts(out, "@");
    format_seconds(out, ROW->spec->switch_wait_s, SPAN_FULL);
}

static WRITER(write_gpu_memory)
{
    if (ROW->spec->gpu_mem_mb)
        format_megabytes(out, ROW->spec->gpu_mem_mb);
}

static WRITER(write_container_name)
{
    buf_puts_printable(out, ROW->spec->container ? ROW->spec->container->name : "");
}

static WRITER(write_container)
{
    buf_puts_printable(out, ROW->spec->container ? ROW->spec->container->image : "");
}

/* With no space, which would end the value. */
static WRITER(write_joined_reason)
{
    size_t start = out->size;
    write_reason(out, field, context);
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)(out->data[i] == ' ' ? '_' : out->data[i]);
}

static WRITER(write_gpu_freq)
{
    buf_puts(out, *ROW->spec->gpu_freq ? "gpu:" : "");
    buf_puts_printable(out, ROW->spec->gpu_freq);
}

static WRITER(write_resize_time)
{
    if (ROW->job->n_given_back)
        format_date(out, ROW->job->given_back[ROW->job->n_given_back - 1]->time, "");
}

static WRITER(write_step_tres)
{
    row_write_tres(out, ROW, false, true);
}

static WRITER(write_is_cron)
{
    buf_puts(out, *ROW->spec->cron ? "Yes" : "");
}

static WRITER(write_cron)
{
    if (*ROW->spec->cron)
        buf_printf(out, "\"%s\"", ROW->spec->cron);
}

/* A field with no `otherwise` is left out when it is empty. */
enum { NEW_LINE = 1, DETAIL = 2, SHARES_FOLLOW = 4, OF_BATCH = 8 };

#define KEY(name, ...)                                                                                                 \
    {                                                                                                                  \
        "", 0, name, __VA_ARGS__                                                                                       \
    }
#define CPU_FREQ_LINE                                                                                                  \
    LINE("CPU_min_freq", write_cpu_freq_line), LINE("CPU_max_freq", write_cpu_freq_line),                              \
        LINE("Governor", write_cpu_freq_line)
#define LINE(name, ...)                                                                                                \
    {                                                                                                                  \
        .flags = NEW_LINE, .names = "", 0, name, __VA_ARGS__                                                           \
    }
#define NONE "(null)"

// clang-format off
static const struct field job_keys[] = {
    KEY("JobId", write_raw_id), KEY("ArrayJobId", write_array_id_if_any), KEY("ArrayTaskId", write_array_task),
    KEY("ArrayTaskThrottle", SPEC_NUMBER(array_throttle)), KEY("HetJobId", write_het_id),
    KEY("HetJobOffset", write_het_offset), KEY("JobName", write_name, 0, ""),
    LINE("HetJobIdSet", write_het_ids),
    LINE("UserId", write_user), KEY("GroupId", write_group), KEY("MCS_label", ALWAYS("N/A")),
    LINE("Priority", JOB_NUMBER(priority), "0"), KEY("Nice", write_nice), KEY("Account", SPEC_TEXT(account), NONE),
    KEY("QOS", write_qos), KEY("WCKey", SPEC_TEXT(wckey)),
    LINE("JobState", write_state), KEY("Reason", write_joined_reason),
    KEY("Dependency", write_dependency, 0, NONE),
    LINE("Requeue", write_requeue), KEY("Restarts", JOB_NUMBER(attempt), "0"), KEY("BatchFlag", write_batch_flag),
    KEY("Reboot", SPEC_NUMBER(reboot), "0"), KEY("ExitCode", write_exit_code),
    {"", 0, "DerivedExitCode", write_derived_exit_code, .flags = NEW_LINE | DETAIL},
    LINE("RunTime", write_run_time), KEY("TimeLimit", write_limit), KEY("TimeMin", write_time_min, 0, "N/A"),
    LINE("SubmitTime", JOB_DATE(submit_time)), KEY("EligibleTime", write_eligible, 0, "Unknown"),
    LINE("AccrueTime", write_eligible, 0, "Unknown"),
    LINE("StartTime", write_start, 0, "Unknown"), KEY("EndTime", write_expected_end, 0, "Unknown"),
    KEY("Deadline", SPEC_DATE(deadline), "N/A"),
    LINE("CronJob", write_is_cron), KEY("CrontabSpec", write_cron),
    LINE("SuspendTime", JOB_DATE(suspend_time), "None"), KEY("SecsPreSuspend", write_seconds_before_suspension),
    LINE("ResizeTime", write_resize_time), LINE("PreemptTime", JOB_DATE(preempt_time)),
    LINE("Partition", write_partition), KEY("AllocNode:Sid", write_origin),
    LINE("ReqNodeList", SPEC_TEXT(nodelist), NONE), KEY("ExcNodeList", SPEC_TEXT(exclude), NONE),
    LINE("NodeList", write_nodes, 0, ""), KEY("SchedNodeList", write_expected_nodes),
    LINE("BatchFeatures", SPEC_TEXT(batch_features)), LINE("BatchHost", write_batch_host),
    LINE("NumNodes", write_node_range, offsetof(struct totals, nodes)), KEY("NumCPUs", TOTAL(cpus)),
    KEY("NumTasks", TOTAL(tasks)), KEY("CPUs/Task", write_cpus_per_task), KEY("ReqB:S:C:T", write_layout),
    LINE("ReqTRES", write_asked_tres),
    LINE("AllocTRES", write_given_tres, 0, NONE),
    LINE("Socks/Node", SPEC_NUMBER(sockets_per_node), "*"), KEY("NtasksPerN:B:S:C", write_task_layout),
    KEY("CoreSpec", write_core_spec), KEY("ThreadSpec", write_thread_spec),
    {"", 0, "JOB_GRES", write_job_gres, 0, NONE, .flags = NEW_LINE | DETAIL | SHARES_FOLLOW},
    LINE("MinCPUsNode", write_least_cpus), KEY("MinMemoryCPU", write_memory_on_basis, MEMORY_BASIS__PER_CPU),
    KEY("MinMemoryTRES", write_memory_on_basis, MEMORY_BASIS__PER_GPU),
    KEY("MinMemoryNode", write_memory_on_basis, MEMORY_BASIS__PER_NODE), KEY("MinTmpDiskNode", write_least_disk),
    LINE("Features", SPEC_TEXT(constraint), NONE), KEY("DelayBoot", ALWAYS("00:00:00")),
    LINE("Prefer", SPEC_TEXT(prefer)), LINE("Reservation", SPEC_TEXT(reservation)),
    LINE("OverSubscribe", write_sharing), KEY("Exclusive", write_exclusive), KEY("Contiguous", SPEC_NUMBER(contiguous), "0"),
    KEY("Licenses", SPEC_TEXT(licenses), NONE), KEY("LicensesAlloc", write_held_licenses, 0, NONE),
    KEY("Network", SPEC_TEXT(network), NONE),
    LINE("Command", SPEC_TEXT(command), NONE), LINE("SubmitLine", SPEC_TEXT(submit_line)),
    LINE("WorkDir", SPEC_TEXT(work_dir)), LINE("ContainerImage", write_container),
    LINE("ContainerName", write_container_name),
    LINE("AdminComment", SPEC_TEXT(admin_comment)), LINE("SystemComment", write_failure),
    LINE("Comment", SPEC_TEXT(comment)), LINE("Extra", SPEC_TEXT(extra)),
    {"", 0, "StdErr", write_stderr, 0, "", .flags = NEW_LINE | OF_BATCH},
    LINE("StdIn", write_stdin), LINE("StdOut", write_stdout),
    CPU_FREQ_LINE,
    LINE("Switches", write_switches), LINE("SegmentSize", SPEC_NUMBER(segment)),
    LINE("SpreadJob", write_spread),
    LINE("GresEnforceBind", write_enforce_binding), LINE("GpuLinks", SPEC_TEXT(gpu_links)),
    LINE("GpuMem", write_gpu_memory), LINE("GpuShare", SPEC_TEXT(gpu_share)),
    LINE("GpuPower", SPEC_NUMBER(gpu_power_w)),
    LINE("CpusPerTres", write_cpus_per_tres), LINE("MemPerTres", write_mem_per_tres),
    LINE("TresBind", write_tres_bind), LINE("TresFreq", write_gpu_freq), LINE("TresPerJob", write_tres_per_job),
    LINE("TresPerNode", write_tres_per_node), LINE("TresPerSocket", write_tres_per_socket),
    LINE("TresPerTask", write_tres_per_task), LINE("NtasksPerTRES", SPEC_NUMBER(ntasks_per_gpu)),
    LINE("MailUser", write_mail_user), KEY("MailType", write_mail_type),
};

static const struct field step_keys[] = {
    KEY("StepId", write_live_id), KEY("UserId", SPEC_NUMBER(uid), "0"), KEY("StartTime", write_start),
    KEY("TimeLimit", write_limit),
    LINE("State", write_state), KEY("Partition", write_partition), KEY("NodeList", write_nodes),
    LINE("Nodes", TOTAL(nodes)), KEY("CPUs", TOTAL(cpus)), KEY("Tasks", TOTAL(tasks)), KEY("Name", write_name),
    KEY("Network", ALWAYS(NONE)), LINE("TRES", write_step_tres), LINE("ResvPorts", ALWAYS(NONE)),
    CPU_FREQ_LINE,
};
// clang-format on

static void describe_node_alloc(struct buf *out, NodeAlloc *const *node_alloc)
{
    buf_puts(out, " CPU_IDs=");
    ranges_format(out, (*node_alloc)->cpus, (*node_alloc)->n_cpus);
    buf_printf(out, " Mem=%" PRIu64 " GRES=", (*node_alloc)->mem_mb);
    format_node_alloc_gres(out, node_alloc, 1, true);
}

/* Neighbours that have the same go on one line. */
static void write_node_allocs(struct buf *out, const Job *job, const char *line_break)
{
    SCOPED(words, names);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        SCOPED(buf, text);
        SCOPED(buf, next);
        VEC_PUSH(&names, job->node_allocs[i]->node);
        describe_node_alloc(&text, &job->node_allocs[i]);
        if (i + 1 < job->n_node_allocs)
            describe_node_alloc(&next, &job->node_allocs[i + 1]);
        if (streq(text.data, buf_text(&next)))
            continue;
        buf_printf(out, "%s  Nodes=", line_break);
        hostlist_fold(out, names.items, names.count, FOLD_FOR_PEOPLE);
        buf_puts(out, text.data);
        names.count = 0;
    }
}

static void write_gpu_part(struct buf *out, const NodeAlloc *node_alloc, const Gpu *gpu)
{
    buf_puts(out, " GpuPart=");
    format_gpu_count(out, (double)gpu_billionths(node_alloc, gpu) / WHOLE_GPU);
    if (gpu->part_mb) {
        buf_puts(out, " GpuPartMem=");
        format_megabytes(out, gpu->part_mb);
    }
}

/* Last, and under keys that no tool for Slurm looks for. */
static void write_gpus(struct buf *out, const Job *job, const char *line_break)
{
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        for (size_t j = 0; j < job->node_allocs[i]->n_gpus; j++) {
            SCOPED(buf, line);
            const Gpu *gpu = job->node_allocs[i]->gpus[j];
            buf_printf(&line, "Gpu=%s:%u GpuFile=%s GpuPci=%s GpuUuid=%s", job->node_allocs[i]->node, gpu->index,
                       text_or(gpu->file, NONE), text_or(gpu->pci, NONE), text_or(gpu->uuid, NONE));
            if (gpu->slices)
                write_gpu_part(&line, job->node_allocs[i], gpu);
            buf_puts(out, line_break);
            buf_puts_printable(out, line.data);
        }
    }
}

static void write_keys(struct buf *out, const struct field_table *keys, const struct job_row *row, bool details,
                       bool one_line)
{
    const char *line_break = one_line ? " " : "\n   ";
    for (const struct field *key = keys->rows; key < keys->rows + keys->count; key++) {
        SCOPED(buf, value);
        field_write(&value, key, row);
        if ((!value.size && !key->otherwise) || (key->flags & DETAIL && !details))
            continue;
        if (key->flags & OF_BATCH && row->spec->kind != JOB_KIND__BATCH)
            continue;
        if (key != keys->rows)
            buf_puts(out, key->flags & NEW_LINE ? line_break : " ");
        buf_printf(out, "%s=%s", key->title, buf_text(&value));
        if (key->flags & SHARES_FOLLOW)
            write_node_allocs(out, row->job, line_break);
    }
    if (details)
        write_gpus(out, row->job, line_break);
    buf_puts(out, one_line ? "\n" : "\n\n");
}

void format_job_record(struct buf *out, const struct job_row *row, bool details, bool one_line)
{
    write_keys(out, &(struct field_table){job_keys, COUNT(job_keys)}, row, details, one_line);
}

void format_step_record(struct buf *out, const struct job_row *row, bool one_line)
{
    write_keys(out, &(struct field_table){step_keys, COUNT(step_keys)}, row, false, one_line);
}
