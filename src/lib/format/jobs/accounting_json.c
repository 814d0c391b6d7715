#include "lib/format/jobs/accounting_json.h"

#include "lib/format/jobs/accounting_fields.h"
#include "lib/format/jobs/job_resources.h"
#include "lib/format/jobs/job_usage.h"
#include "lib/format/jobs/job_values.h"
#include "lib/format/slurm_values.h"
#include "lib/model/tres.h"

#define SPEC(member) offsetof(JobSpec, member)

// clang-format off
static const struct text_member spec_texts[] = {
    {"account", SPEC(account)}, {"association.account", SPEC(account)}, {"association.user", SPEC(user)},
    {"comment.administrator", SPEC(admin_comment)}, {"comment.job", SPEC(comment)}, {"constraints", SPEC(constraint)},
    {"extra", SPEC(extra)},
    {"group", SPEC(group)}, {"licenses", SPEC(licenses)}, {"name", SPEC(name)}, {"reservation.name", SPEC(reservation)},
    {"stdin", SPEC(input)}, {"stdout", SPEC(output)}, {"stderr", SPEC(error)}, {"submit_line", SPEC(submit_line)},
    {"reservation.requested", SPEC(reservation)},
    {"user", SPEC(user)}, {"wckey.wckey", SPEC(wckey)}, {"working_directory", SPEC(work_dir)},
};

static const struct written job_texts[] = {
    {"association.cluster", write_cluster}, {"cluster", write_cluster}, {"comment.system", write_system_comment},
    {"nodes", write_nodes}, {"partition", write_partition}, {"stdin_expanded", write_stdin},
    {"stdout_expanded", write_stdout}, {"stderr_expanded", write_stderr}, {"exclusive", write_exclusive},
    {"oversubscribe", write_sharing},
};
// clang-format on

/* Slurm numbers these the same everywhere, and a site's own from 1001. */
static int tres_id(const char *name)
{
    static const char *const fixed[] = {"cpu", "mem", "energy", "node", "billing"};
    for (size_t i = 0; i < COUNT(fixed); i++)
        if (streq(name, fixed[i]))
            return (int)i + 1;
    return streq(name, "gres/gpu") ? 1001 : 0;
}

/* Only a part of a GPU is no whole number. */
static void add_tres(json_t *list, const char *name, double count)
{
    size_t size = strcspn(name, "/");
    bool is_part = tres_counts_gpus(name) && count > (double)(json_int_t)count;
    json_array_append_new(list, json_pack("{ss% so si so}", "type", name, size, "name",
                                          json_text(name + size + !!name[size]), "id", tres_id(name), "count",
                                          is_part ? json_real(count) : json_integer((json_int_t)count)));
}

static json_t *tres_json(const struct job_row *row, bool asked)
{
    SCOPED(buf, text);
    SCOPED(arena, arena);
    SCOPED(words, entries);
    struct job_view view = {.unit = 'M'};
    struct job_row in_megabytes = *row;
    json_t *list = json_array();
    in_megabytes.view = &view;
    if (asked || row->job->n_node_allocs)
        row_write_tres(&text, &in_megabytes, asked, true);
    text_split(&arena, buf_text(&text), ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *equals = strrchr(*entry, '=');
        if (equals)
            add_tres(list, arena_copy(&arena, *entry, (size_t)(equals - *entry)), strtod(equals + 1, NULL));
    }
    if (!asked && row_usage(row)->metered_gpus)
        add_tres(list, "energy", (double)row_usage(row)->gpu_energy_mj / 1000);
    return list;
}

static void put_span(json_t *object, const char *path, uint64_t us)
{
    put(object, path,
        json_pack("{sI sI}", "seconds", (json_int_t)(us / 1000000), "microseconds", (json_int_t)(us % 1000000)));
}

static void put_used_time(json_t *object, const struct job_row *row)
{
    const Usage *usage = row_usage(row);
    put_integer(object, "time.elapsed", row_elapsed_s(row));
    put_integer(object, "time.suspended", row->job->suspended_s);
    put_span(object, "time.user", usage->user_us);
    put_span(object, "time.system", usage->system_us);
    put_span(object, "time.total", usage->user_us + usage->system_us);
}

static void put_times(json_t *object, const struct job_row *row)
{
    const Job *job = row->job;
    put_integer(object, "time.submission", job->submit_time);
    put_integer(object, "time.eligible", row_eligible_time(row));
    put_integer(object, "time.start", job->start_time);
    put_integer(object, "time.end", job->end_time);
    put_number(object, "time.planned", row_queued_s(row));
    put_limit(object, "time.limit", job->time_limit_min);
    put_used_time(object, row);
}

static void put_array(json_t *object, const struct job_row *row)
{
    put_integer(object, "array.job_id", row->job->array_id);
    put_integer(object, "array.limits.max.running.tasks", row->spec->array_throttle);
    put_number_if(object, "array.task_id", row->job->array_id && !row->tasks, row->job->array_task);
    put_text(object, "array.task", text_or(row->tasks, ""));
    put_integer(object, "het.job_id", row->job->het_id);
    put_number_if(object, "het.job_offset", row->job->het_id, row->job->het_id ? row->job->id - row->job->het_id : 0);
}

static void put_state(json_t *object, const struct job_row *row)
{
    const Job *job = row->job;
    put_list(object, "state.current", state_name(row_recorded_state(row)), ",");
    put_text(object, "state.reason", job_recorded_reason(job));
    put_exit_code(object, "exit_code", row_has_exit_code(row) ? job->status : 0);
    put_exit_code(object, "derived_exit_code", row_derived_status(row));
    put_text(object, "failed_node", job->failed_node);
    const char *started_by = job->backfilled ? "STARTED_ON_BACKFILL" : "STARTED_ON_SCHEDULE";
    put_list(object, "flags", job->n_node_allocs ? started_by : "", ",");
    put_flag(object, "hold", job->hold != REASON__None);
    put_number(object, "priority", job->priority);
    put_integer(object, "restart_cnt", job->attempt);
}

json_t *recorded_job_json(const struct job_row *row)
{
    const Job *job = row->job;
    json_t *object = json_object();
    put_integer(object, "job_id", job->id);
    put_members(object, spec_texts, COUNT(spec_texts), row->spec);
    put_written(object, job_texts, COUNT(job_texts), row);
    if (!job->n_node_allocs)
        put_text(object, "nodes", "None assigned");
    put_blanks(object, "association.partition,block,container,kill_request_user,mcs.label,script,used_gres");
    put_blanks(object, "original_sluid,sluid");
    put_text(object, "qosreq", text_or(row->spec->qos_choices, row->spec->qos));
    put_integer(object, "segment_size", row->spec->segment);
    put_text(object, "qos", text_or(row->spec->qos, "normal"));
    put_integer(object, "association.id", job->association);
    put_integer(object, "reservation.id", job->reservation_id);
    put(object, "wckey.flags", json_array());
    put_array(object, row);
    put_state(object, row);
    put_times(object, row);
    put_integer(object, "allocation_nodes", job_totals(job).nodes);
    put_integer(object, "required.CPUs", job->asked_cpus);
    put_number_if(object, "required.memory_per_cpu", job->mem_basis == MEMORY_BASIS__PER_CPU, (int64_t)job->mem_mb);
    put_number_if(object, "required.memory_per_node", row_has_memory_per_node(row), (int64_t)job->mem_mb);
    put(object, "tres.requested", tres_json(row, true));
    put(object, "tres.allocated", tres_json(row, false));
    put(object, "steps", json_array());
    return object;
}

/* What sacct calls TRESUsageIn is under "requested". CPU time is in milliseconds, and memory in bytes. */
static json_t *usage_json(const Usage *usage, bool of_largest, uint32_t tasks)
{
    json_t *list = json_array();
    if (!usage)
        return list;
    if (!of_largest)
        add_tres(list, "cpu", (double)(usage->user_us + usage->system_us) / 1000 / tasks);
    add_tres(list, "mem",
             (double)(of_largest ? usage->max_rss_kb : MAX(usage->max_rss_kb, usage->total_rss_kb)) * 1024 / tasks);
    if (usage->sized_gpus)
        add_tres(list, "gres/gpumem", (double)(of_largest ? usage->max_gpu_mb : usage->gpu_mb) * 1024 * 1024 / tasks);
    if (usage->timed_gpus)
        add_tres(list, "gres/gpuutil", (double)(of_largest ? usage->max_gpu_percent : usage->gpu_percent) / tasks);
    return list;
}

json_t *recorded_step_json(const struct job_row *row)
{
    static const struct written texts[] = {{"step.id", write_raw_id}, {"nodes.range", write_nodes}};
    const Step *step = row->step;
    json_t *object = json_object();
    json_t *names = json_array();
    put_written(object, texts, COUNT(texts), row);
    put_text(object, "step.name", step->name);
    put_list(object, "state", state_name(row_recorded_state(row)), ",");
    put_exit_code(object, "exit_code", step->status);
    put_number(object, "time.start", step->start_time);
    put_number(object, "time.end", step->end_time);
    put_used_time(object, row);
    for (size_t i = 0; i < step->n_node_allocs; i++)
        json_array_append_new(names, json_text(step->node_allocs[i]->node));
    put_integer(object, "nodes.count", (int64_t)step->n_node_allocs);
    put(object, "nodes.list", names);
    put_integer(object, "tasks.count", step->tasks);
    put_number_if(object, "statistics.energy.consumed", row_usage(row)->metered_gpus,
                  (int64_t)(row_usage(row)->gpu_energy_mj / 1000));
    put(object, "tres.allocated", tres_json(row, false));
    put(object, "tres.requested.max", usage_json(step->usage, true, 1));
    put(object, "tres.requested.min", json_array());
    put(object, "tres.requested.average", usage_json(step->usage, false, MAX(step->tasks, 1)));
    put(object, "tres.requested.total", usage_json(step->usage, false, 1));
    put(object, "tres.consumed", json_pack("{s[] s[] s[] s[]}", "max", "min", "average", "total"));
    return object;
}
