#include "lib/format/jobs/queue_json.h"

#include "lib/format/jobs/job_resources.h"
#include "lib/format/jobs/job_values.h"
#include "lib/format/slurm_values.h"
#include "lib/launch/option_variables.h"
#include "lib/model/job_fields.h"
#include "lib/model/tenancy.h"

// clang-format off
static const struct written job_texts[] = {
    {"batch_host", write_batch_host}, {"cluster", write_cluster}, {"cpus_per_tres", write_cpus_per_tres},
    {"dependency", write_dependency}, {"licenses_allocated", write_held_licenses},
    {"memory_per_tres", write_mem_per_tres}, {"nodes", write_nodes},
    {"partition", write_partition}, {"scheduled_nodes", write_expected_nodes}, {"standard_error", write_asked_stderr},
    {"standard_input", write_asked_stdin}, {"standard_output", write_asked_stdout}, {"stderr_expanded", write_stderr},
    {"stdin_expanded", write_stdin}, {"stdout_expanded", write_stdout}, {"system_comment", write_failure},
    {"tres_alloc_str", write_given_tres}, {"tres_per_job", write_tres_per_job}, {"tres_per_node", write_tres_per_node},
    {"tres_per_socket", write_tres_per_socket}, {"tres_per_task", write_tres_per_task}, {"tres_req_str", write_asked_tres},
};
// clang-format on

void map_nodes_by_name(const ClusterInfo *cluster, struct map *nodes)
{
    for (size_t i = 0; i < cluster->n_nodes; i++)
        map_put_text(nodes, cluster->nodes[i]->status->name, cluster->nodes[i]);
}

/* `node` is NULL if it has left the config. */
static json_t *sockets_json(const NodeAlloc *node_alloc, const NodeInfo *node)
{
    SCOPED(numbers, held);
    json_t *sockets = json_array();
    uint32_t cores = node ? node->sockets * node->cores_per_socket : 0;
    for (size_t i = 0; cores && i < node_alloc->n_cpus; i++)
        VEC_PUSH(&held, node_alloc->cpus[i] / MAX(node->cpus / cores, 1));
    numbers_sort_unique(&held);
    for (uint32_t socket = 0; node && socket < node->sockets; socket++) {
        json_t *list = json_array();
        for (uint32_t core = 0; core < node->cores_per_socket; core++) {
            bool is_held = numbers_has(&held, socket * node->cores_per_socket + core);
            json_array_append_new(
                list, json_pack("{si s[s]}", "index", core, "status", is_held ? "ALLOCATED" : "UNALLOCATED"));
        }
        json_array_append_new(sockets, json_pack("{si so}", "index", socket, "cores", list));
    }
    return sockets;
}

static json_t *node_alloc_json(const NodeAlloc *node_alloc, size_t index, const struct map *nodes)
{
    json_t *node = json_object();
    put_integer(node, "index", (int64_t)index);
    put_text(node, "name", node_alloc->node);
    put_integer(node, "cpus.count", (int64_t)node_alloc->n_cpus);
    put_integer(node, "cpus.used", (int64_t)node_alloc->n_cpus);
    put_integer(node, "memory.used", (int64_t)node_alloc->mem_mb);
    put_integer(node, "memory.allocated", (int64_t)node_alloc->mem_mb);
    put(node, "sockets", sockets_json(node_alloc, map_get_text(nodes, node_alloc->node)));
    return node;
}

static void put_resources(json_t *object, const struct job_row *row, const struct map *nodes)
{
    const Job *job = row->job;
    json_t *allocation = json_array();
    json_t *gres = json_array();
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        SCOPED(buf, text);
        json_array_append_new(allocation, node_alloc_json(job->node_allocs[i], i, nodes));
        format_node_alloc_gres(&text, &job->node_allocs[i], 1, true);
        if (text.size)
            json_array_append_new(gres, json_text(text.data));
    }
    put(object, "gres_detail", gres);
    if (!job->n_node_allocs) {
        json_decref(allocation);
        put(object, "job_resources", json_null());
        return;
    }
    put_list(object, "job_resources.select_type", "CORE,MEMORY", ",");
    put_integer(object, "job_resources.cpus", job_given(job).cpus);
    put_limit(object, "job_resources.threads_per_core", row->spec->threads_per_core);
    put_integer(object, "job_resources.nodes.count", (int64_t)job->n_node_allocs);
    const char *unshared = spec_wants_whole_nodes(row->spec) ? "RESERVED" : "ONE_ROW";
    put_list(object, "job_resources.nodes.select_type",
             job->cpu_sharing == CPU_SHARING__SHARED_CPUS ? "AVAILABLE" : unshared, ",");
    put(object, "job_resources.nodes.list", json_incref(json_object_get(object, "nodes")));
    put_flag(object, "job_resources.nodes.whole", spec_wants_whole_nodes(row->spec));
    put(object, "job_resources.nodes.allocation", allocation);
}

static void put_het(json_t *object, const Job *job)
{
    SCOPED(buf, ids);
    format_het_ids(&ids, job);
    put_number(object, "het_job_id", job->het_id);
    put_text(object, "het_job_id_set", buf_text(&ids));
    put_number(object, "het_job_offset", job->het_id ? job->id - job->het_id : 0);
}

static void put_identity(json_t *object, const struct job_row *row)
{
    const Job *job = row->job;
    const JobSpec *spec = row->spec;
    put_integer(object, "job_id", job->id);
    EACH_JOB_FIELD (field)
        if (field->json)
            put_text(object, field->json, job_field_text(field, spec));
    put_integer(object, "user_id", spec->uid);
    put_integer(object, "group_id", spec->gid);
    put_integer(object, "association_id", job->association);
    put_text(object, "qos", row_qos(row));
    put_number(object, "array_job_id", job->array_id);
    put_number_if(object, "array_task_id", job->array_id && !row->tasks, job->array_task);
    put_number(object, "array_max_tasks", spec->array_throttle);
    put_text(object, "array_task_string", text_or(row->tasks, ""));
    put_het(object, job);
    put_text(object, "cron", spec->cron);
    put_flag(object, "batch_flag", spec->kind == JOB_KIND__BATCH);
    put_text(object, "mail_user", text_or(spec->mail_user, spec->user));
    put_flags(object, "mail_type", &mail_type_words, spec->mail_type);
    SCOPED(buf, binding);
    format_tres_bind(&binding, spec);
    put_text(object, "tres_bind", buf_text(&binding));
    put_blanks(object, "burst_buffer,burst_buffer_state,cluster_features,container,container_id,"
                       "mcs_label");
}

static void put_state(json_t *object, const struct job_row *row)
{
    SCOPED(buf, state);
    const Job *job = row->job;
    buf_printf(&state, "%s%s", state_name(job->requeue_next ? JOB_STATE__PENDING : job->state),
               job->completing ? ",COMPLETING" : "");
    if (job_shown_state(job) == JOB_STATE__CONFIGURING)
        buf_puts(&state, ",CONFIGURING,POWER_UP_NODE");
    put_list(object, "job_state", state.data, ",");
    put_text(object, "state_reason", job_reason_name(job));
    put_text(object, "state_description", job->reason_detail);
    put_text(object, "failed_node", job->failed_node);
    put_flag(object, "hold", job->hold != REASON__None);
    put_number(object, "priority", job->priority);
    put_integer(object, "nice", row->spec->nice);
    put_flag(object, "requeue", row->spec->requeue == CHOICE__YES);
    put_integer(object, "restart_cnt", job->attempt);
    put_exit_code(object, "exit_code", job->status);
    put_exit_code(object, "derived_exit_code", job->derived_status);
    put(object, "flags", json_array());
}

static void put_times(json_t *object, const struct job_row *row)
{
    const Job *job = row->job;
    put_number(object, "submit_time", job->submit_time);
    put_number(object, "eligible_time", row_eligible_time(row));
    put_number(object, "accrue_time", row_eligible_time(row));
    put_number(object, "start_time", row_start_time(row));
    put_number(object, "end_time", row_expected_end(row));
    put_number(object, "suspend_time", job->suspend_time);
    put_number(object, "pre_sus_time", job->suspend_time ? row_elapsed_s(row) : 0);
    put_number(object, "preempt_time", job->preempt_time);
    put_number(object, "deadline", row->spec->deadline);
    put_limit(object, "time_limit", job->time_limit_min);
    put_number(object, "time_minimum", row->spec->time_min_min);
}

static void put_request(json_t *object, const struct job_row *row)
{
    const Job *job = row->job;
    const JobSpec *spec = row->spec;
    struct totals totals = job_totals(job);
    put_number(object, "cpus", totals.cpus);
    put_number(object, "node_count", totals.nodes);
    put_number(object, "tasks", totals.tasks);
    put_number(object, "max_nodes", spec->max_nodes);
    put_number(object, "cpus_per_task", MAX(spec->cpus_per_task, 1));
    put_number(object, "tasks_per_node", spec->ntasks_per_node);
    put_number(object, "tasks_per_tres", spec->ntasks_per_gpu);
    put_limit(object, "sockets_per_node", spec->sockets_per_node);
    put_limit(object, "cores_per_socket", spec->cores_per_socket);
    put_limit(object, "threads_per_core", spec->threads_per_core);
    put_number_if(object, "memory_per_cpu", job->mem_basis == MEMORY_BASIS__PER_CPU, (int64_t)job->mem_mb);
    put_number_if(object, "memory_per_node", row_has_memory_per_node(row), (int64_t)job->mem_mb);
    put_number(object, "minimum_cpus_per_node", (int64_t)row_least_cpus(row));
    put_number(object, "minimum_tmp_disk_per_node", (int64_t)spec->tmp_mb);
    put_number(object, "billable_tres", (int64_t)row_billing(row, false));
    put_flag(object, "contiguous", spec->contiguous);
    const char *shared = spec->oversubscribe ? "oversubscribe" : "";
    put_list(object, "shared", spec->exclusive ? (spec->exclusive_to_owner ? "user" : "none") : shared, ",");
    put_list(object, "exclusive", spec->exclusive ? (spec->exclusive_to_owner ? "user" : "true") : "", ",");
    put_integer(object, "minimum_switches", spec->switches);
    put_integer(object, "required_switches", spec->switches);
    put_integer(object, "segment_size", spec->segment);
    put_flag(object, "reboot", spec->reboot);
}

json_t *queued_job_json(const struct job_row *row, const struct map *nodes)
{
    json_t *object = json_object();
    put_identity(object, row);
    put_state(object, row);
    put_times(object, row);
    put_request(object, row);
    put_written(object, job_texts, COUNT(job_texts), row);
    put_resources(object, row, nodes);
    return object;
}

json_t *queued_step_json(const struct job_row *row)
{
    static const struct written texts[] = {{"id", write_raw_id},
                                           {"cluster", write_cluster},
                                           {"nodes", write_nodes},
                                           {"partition", write_partition},
                                           {"tres.allocation", write_given_tres}};
    json_t *object = json_object();
    put_written(object, texts, COUNT(texts), row);
    put_text(object, "name", row->step->name);
    put_list(object, "state", state_name(row->step->state), ",");
    put_integer(object, "number_cpus", row_totals(row).cpus);
    put_integer(object, "number_tasks", row->step->tasks);
    put_number(object, "start_time", row->step->start_time);
    put_number(object, "run_time", row_elapsed_s(row));
    put_limit(object, "time_limit", row_time_limit(row));
    put_integer(object, "user.id", row->spec->uid);
    put_text(object, "user.name", row->spec->user);
    return object;
}
