#include "daemon/controller/power/resume_file.h"

#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/hostlist.h"
#include "lib/format/json.h"
#include "lib/model/tenancy.h"

/* `only` is NULL for all the job's nodes. */
static json_t *job_nodes(const struct controller *controller, const Job *job, const struct numbers *only)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        const char *name = job->node_allocs[i]->node;
        if (!only || numbers_has(only, (uint32_t)cluster_find_node(controller->cluster, name)))
            VEC_PUSH(&names, name);
    }
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    return json_text(buf_text(&list));
}

static json_t *describe_job(const struct controller *controller, const struct job *job, const struct numbers *nodes)
{
    const JobSpec *spec = job->spec->record;
    json_t *object = json_object();
    json_object_set_new(object, "exclusive", json_text(job_exclusive_name(job->record, spec)));
    json_object_set_new(object, "extra", json_text_or_null(spec->extra));
    json_object_set_new(object, "job_id", json_integer(job->record->id));
    json_object_set_new(object, "priority", json_integer(job->record->priority));
    json_object_set_new(object, "features", json_text_or_null(spec->constraint));
    json_object_set_new(object, "nodes_alloc", job_nodes(controller, job->record, NULL));
    json_object_set_new(object, "nodes_resume", job_nodes(controller, job->record, nodes));
    json_object_set_new(object, "oversubscribe", json_text(job_oversubscribe_name(job->record, spec)));
    json_object_set_new(object, "partition", json_text(job->record->partition));
    json_object_set_new(object, "reservation", json_text_or_null(spec->reservation));
    return object;
}

void resume_file_format(const struct controller *controller, const struct numbers *nodes, const char *list,
                        struct buf *out)
{
    SCOPED(numbers, ids);
    VEC_EACH (index, nodes)
        VEC_EACH (job, &node_at(controller, *index)->jobs)
            if (job_is_active((*job)->record))
                VEC_PUSH(&ids, (*job)->record->id);
    numbers_sort_unique(&ids);
    json_t *file = json_object(), *jobs = json_array();
    VEC_EACH (id, &ids)
        json_array_append_new(jobs, describe_job(controller, job_find(controller, *id), nodes));
    json_object_set_new(file, "jobs", jobs);
    json_object_set_new(file, "all_nodes_resume", json_text(list));
    format_json(out, file);
}
