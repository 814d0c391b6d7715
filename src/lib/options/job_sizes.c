#include "lib/options/job_sizes.h"

#include "lib/base/hostlist.h"
#include "lib/model/gres.h"
#include "lib/model/request.h"

static bool has_fixed_nodes(const JobSpec *spec)
{
    return spec->min_nodes && spec->min_nodes == spec->max_nodes;
}

bool job_sizes_count_tasks(const JobSpec *spec)
{
    return spec->ntasks || spec->ntasks_per_node || spec->ntasks_per_gpu;
}

void job_sizes_imply_tasks(struct parser *parser, JobSpec *spec)
{
    const uint32_t factors[] = {spec->sockets_per_node, spec->cores_per_socket, spec->threads_per_core};
    if (spec->kind == JOB_KIND__SRUN || job_sizes_count_tasks(spec) || (*spec->gpus && *spec->gpus_per_task))
        return;
    if (spec->distribution == DISTRIBUTION__ARBITRARY || !(factors[0] || factors[1] || factors[2]))
        return;
    SCOPED(words, listed);
    struct error unused;
    uint64_t tasks = has_fixed_nodes(spec) ? spec->min_nodes : 0;
    if (!spec->min_nodes && hostlist_expand(&parser->arena, spec->nodelist, &listed, &unused))
        tasks = listed.count;
    for (size_t i = 0; i < COUNT(factors); i++)
        tasks = MIN(tasks * MAX(factors[i], 1), MAX_TASKS);
    spec->ntasks = (uint32_t)tasks;
}

/* On a fixed count of nodes there is one task on each, unless --cpus-per-task leaves that open. */
static bool has_known_tasks(const JobSpec *spec)
{
    if (spec->ntasks || *spec->gpus)
        return true;
    if (spec->ntasks_per_node)
        return spec->min_nodes == spec->max_nodes || spec->kind == JOB_KIND__SRUN;
    return has_fixed_nodes(spec) && !spec->cpus_per_task;
}

bool job_sizes_check_gpus_per_task(struct parser *parser, const JobSpec *spec)
{
    if (!gres_count_gpus(spec->gpus_per_task, "gpu") || has_known_tasks(spec))
        return true;
    parser_complain(parser, COMPLAINT_ERROR, 1,
                    "Failed to validate job spec. --gpus-per-task or --tres-per-task used without either --gpus or "
                    "-n/--ntasks is not allowed.");
    if (spec->min_nodes)
        error_hint(&parser->err, "--nodes gives the count of tasks only if it is no range, and with --cpus-per-task "
                                 "only beside --ntasks-per-node");
    return false;
}
