#include "lib/explain/infeasible.h"

#include <inttypes.h>

#include "lib/explain/infeasible_gpus.h"

/* The most that any one of the demand's nodes has, and their sums. */
struct node_survey {
    const struct demand *demand;
    const JobSpec *spec;
    const char *partition;
    size_t nodes, fitting;
    uint32_t cpus, gpus;
    uint32_t open_cpus; /* without those kept for GPUs that it will not have */
    uint64_t mem_mb, tmp_mb, all_cpus, all_gpus;
    enum shortage closest; /* the check that the most promising node failed */
    const struct node *closest_node;
};

static uint32_t open_cpus(const struct node *node, const struct request *request)
{
    uint64_t own = MAX(request_gpus_on_node(request, MAX(request->tasks, 1)) + request->job_gpus.count,
                       request_uses_gpus(request));
    uint64_t kept =
        (uint64_t)node->cores_kept_per_gpu * node->cpus_per_core * (node->gpu_count - MIN(own, node->gpu_count));
    return node_usable_cpus(node) -
           (uint32_t)MIN(request->exclusive || !node->topology->keeps_cores ? 0 : kept, node_usable_cpus(node));
}

static uint64_t count_others(const struct node *node)
{
    uint64_t most = 0;
    for (size_t kind = 0; kind < MAX_COUNTED_KINDS; kind++)
        most = MAX(most, node->counted[kind]);
    return most;
}

static struct node_survey take_survey(const struct demand *demand, const struct pool *whole)
{
    struct node_survey survey = {.demand = demand, .partition = demand->partition->name};
    static const struct node_choice none;
    const struct node_choice *widest = &none;
    VEC_EACH (choice, &demand->choices)
        if (choice->nodes.count >= widest->nodes.count)
            widest = choice;

    /* If a node that the job names is what fails, speak of the named nodes alone. */
    const struct numbers *lists[] = {&demand->required, &widest->nodes};
    for (size_t i = 0; i < COUNT(lists) && survey.fitting == survey.nodes; i++) {
        survey = (struct node_survey){.demand = demand, .partition = survey.partition};
        VEC_EACH (index, lists[i]) {
            const struct node *node = &demand->cluster->nodes.items[*index];
            struct fit fit = demand_fit(demand, *index, &whole[*index]);
            enum shortage shortage = fit_check(&fit, least_portion(&demand->request));
            survey.nodes++;
            survey.fitting += shortage == SHORT_OF_NOTHING;
            if (shortage > survey.closest || (shortage == SHORT_OF_COUNTED && shortage == survey.closest &&
                                              count_others(node) > count_others(survey.closest_node))) {
                survey.closest = shortage;
                survey.closest_node = node;
            }
            survey.cpus = MAX(survey.cpus, node_usable_cpus(node));
            survey.open_cpus = MAX(survey.open_cpus, open_cpus(node, &demand->request));
            survey.gpus = MAX(survey.gpus, node->gpu_count);
            if (shortage == SHORT_OF_NOTHING || shortage == SHORT_OF_MEMORY) /* the memory of others is of no use */
                survey.mem_mb = MAX(survey.mem_mb, node_usable_mem_mb(node));
            survey.tmp_mb = MAX(survey.tmp_mb, node->tmp_mb);
            survey.all_cpus += open_cpus(node, &demand->request);
            survey.all_gpus += node->gpu_count;
        }
    }
    return survey;
}

static bool explain_gpus(const struct node_survey *survey, struct error *err)
{
    return explain_gpu_count(survey->demand, survey->spec, survey->gpus, survey->all_gpus, err);
}

static bool explain_memory(const struct node_survey *survey, struct error *err)
{
    const struct request *request = &survey->demand->request;
    const char *per = "node";
    if (request->mem_basis == MEMORY_BASIS__PER_CPU)
        per = "CPU";
    else if (request->mem_basis == MEMORY_BASIS__PER_GPU)
        per = "GPU";
    bool capped = request->max_mem_mb && request->max_mem_mb < survey->mem_mb;
    error_set_code(err, ERR_NODE_CONFIG_UNAVAILABLE);
    error_lead(err, "%s", error_code_words(ERR_INVALID_MEMORY));
    error_hint(err, "it asks for %" PRIu64 "M per %s%s; in partition %s it can have at most %" PRIu64 "M per node%s%s",
               request->mem_mb, per, request->needs_all_memory ? ", and gets all that a node has of those" : "",
               survey->partition, capped ? request->max_mem_mb : survey->mem_mb, capped ? " (MaxMemPerNode)" : "",
               survey->spec->mem_basis == MEMORY_BASIS__PER_GPU ? "; " MEM_PER_GPU_ADVICE : "");
    return false;
}

static const char *kept_note(const struct node_survey *survey)
{
    return survey->open_cpus < survey->cpus ? "; the rest are kept for GPUs (RestrictedCoresPerGPU)" : "";
}

static bool pays_for_memory(const struct request *request)
{
    return request->max_mem_per_cpu && request->mem_mb > request->max_mem_per_cpu;
}

static bool explain_node(const struct node_survey *survey, enum shortage shortage, struct error *err)
{
    const struct request *request = &survey->demand->request;
    const struct node *node = survey->closest_node;
    error_set_code(err, ERR_NODE_CONFIG_UNAVAILABLE);
    switch (shortage) {
    case SHORT_OF_GPUS:
    case SHORT_OF_SLICES:
        return explain_gpus(survey, err);
    case SHORT_OF_MEMORY:
        return explain_memory(survey, err);
    case SHORT_OF_CPUS:
        error_lead(err, "CPU count per node can not be satisfied");
        error_hint(err, "in partition %s it can have at most %u CPUs per node%s%s%s", survey->partition,
                   survey->open_cpus, kept_note(survey),
                   request->threads_per_core ? ", counting the threads that it would leave idle" : "",
                   pays_for_memory(request) ? "; it needs CPUs for its memory too (MaxMemPerCPU)" : "");
        break;
    case SHORT_OF_DISK:
        error_lead(err, "Temporary disk specification can not be satisfied");
        error_hint(err, "in partition %s it can have at most %" PRIu64 "M of temporary disk (TmpDisk)",
                   survey->partition, survey->tmp_mb);
        break;
    case SHORT_OF_COUNTED:
        error_hint(err, "no node in partition %s has that much; %s has %s", survey->partition, node->name,
                   text_or(node->gres, "none"));
        break;
    default:
        error_lead(err, "Socket, core and/or thread specification can not be satisfied");
        error_hint(err, "no node in partition %s has that layout; %s has %u sockets of %u cores with %u threads",
                   survey->partition, node->name, node->sockets, node->cores_per_socket, node->threads_per_core);
    }
    return false;
}

/* Whether the demand would fit if memory, or else GPUs, were no object. */
static bool fits_without(const struct demand *demand, const struct pool *whole, enum shortage what)
{
    struct demand eased = *demand;
    eased.request.mem_basis = MEMORY_BASIS__UNSET;
    if (what == SHORT_OF_GPUS) {
        eased.request.job_gpus = eased.request.group_gpus = (struct gpu_want){0};
        eased.request.slices.sharing = SHARING_NONE;
        memset(eased.request.node_gpus, 0, sizeof(eased.request.node_gpus));
    }
    return place(&eased, whole, NULL, NULL);
}

/* True if only topology.conf stands in its way. */
static bool explain_switches(const struct demand *demand, const struct pool *whole, struct error *err)
{
    const struct cluster *cluster = demand->cluster;
    struct demand anywhere = *demand;
    anywhere.request.by_switches = false;
    if (!demand->request.by_switches || !place(&anywhere, whole, NULL, NULL))
        return false;
    error_set_code(err, ERR_NODE_CONFIG_UNAVAILABLE);
    if (demand->request.segment)
        error_hint(err, "the nodes that it may use do not come in groups of %u in one %s (--segment)%s%s",
                   demand->request.segment, cluster->settings.network.blocks ? "block" : "switch",
                   demand->request.spread_segments ? ", with one group to a block (--spread-segments)" : "",
                   demand->request.consolidate_segments ? ", in neighbouring blocks (--consolidate-segments)" : "");
    else if (cluster->settings.network.blocks)
        error_hint(err,
                   "it must have as few blocks of %u nodes as its size allows, and the nodes that it may use lie in "
                   "more; --segment lets it spread",
                   cluster->domains.items[0].size);
    else
        error_hint(err, "no switch has enough of the nodes that it may use; `scontrol show topology` lists them");
    return true;
}

/* True if only the partition's caps on CPUs stand in its way, or the CPUs that it would leave to the system. */
static bool explain_cpus_kept_back(const struct demand *demand, const struct pool *whole, struct error *err)
{
    const struct request *request = &demand->request;
    const struct tenancy *terms = &request->tenancy;
    bool leaves_cpus = request->spec_cores || request->spec_threads;
    struct demand eased = *demand;
    eased.request.tenancy = (struct tenancy){0};
    eased.request.spec_cores = eased.request.spec_threads = 0;
    if ((!terms->max_node_cpus && !terms->max_socket_cpus && !leaves_cpus) || !place(&eased, whole, NULL, NULL))
        return false;

    eased.request.tenancy = *terms;
    error_set_code(err, ERR_NODE_CONFIG_UNAVAILABLE);
    if (leaves_cpus && place(&eased, whole, NULL, NULL))
        error_hint(err, "--%s-spec leaves it too few CPUs", request->spec_cores ? "core" : "thread");
    else if (terms->max_node_cpus)
        error_hint(err, "it takes whole nodes, and partition %s may have only %u CPUs of each (MaxCPUsPerNode)",
                   demand->partition->name, terms->max_node_cpus);
    else
        error_hint(err, "partition %s may have only %u CPUs of each socket (MaxCPUsPerSocket)", demand->partition->name,
                   terms->max_socket_cpus);
    return true;
}

/* True if it would fit on a count of nodes that its list leaves out. */
static bool explain_node_counts(const struct demand *demand, const struct pool *whole, const JobSpec *spec,
                                struct error *err)
{
    struct demand any_count = *demand;
    any_count.request.node_counts = (struct node_counts){0};
    if (node_counts_allow_all(&demand->request.node_counts) || !place(&any_count, whole, NULL, NULL))
        return false;
    error_set_code(err, ERR_NODE_CONFIG_UNAVAILABLE);
    error_hint(err, "it fits only on counts of nodes that --nodes=%s leaves out", spec->node_counts);
    return true;
}

static const char *name_task_ceiling(const struct request *request, const JobSpec *spec)
{
    if (!request->tasks_per_node)
        return "";
    return spec->ntasks_per_node ? ", with --ntasks-per-node" : ", with only as many tasks on each as its GPUs allow";
}

/* By request_keep_tasks_to_gpus(), and not by an option. */
static bool has_tasks_kept_to_gpus(const struct request *request, const JobSpec *spec)
{
    return request->cpus_per_gpu && request->tasks_per_node && request->tasks > request->tasks_per_node &&
           !spec->ntasks_per_node && !spec->ntasks_per_gpu && !*spec->gpus_per_task;
}

static bool explain_too_few_gpus(const struct node_survey *survey, struct error *err)
{
    const struct request *request = &survey->demand->request;
    explain_gpus(survey, err);
    if (has_tasks_kept_to_gpus(request, survey->spec))
        error_hint(err,
                   "at %u CPUs per GPU a node takes %u of its %u tasks, and too few nodes have its GPUs; give -N to "
                   "put more on each",
                   request->cpus_per_gpu, request->tasks_per_node, request->tasks);
    return false;
}

bool explain_infeasible(const struct demand *demand, const struct pool *whole, const JobSpec *spec, struct error *err)
{
    const struct request *request = &demand->request;
    struct node_survey survey = take_survey(demand, whole);
    survey.spec = spec;
    if (explain_cpus_kept_back(demand, whole, err) || explain_switches(demand, whole, err) ||
        explain_gpu_rules(demand, whole, spec, err))
        return false;
    if (request->min_nodes > demand->partition->node_count)
        return REFUSE(err, ERR_INVALID_NODE_COUNT, "partition %s has %zu node(s)", survey.partition,
                      demand->partition->node_count);
    if (!survey.nodes || (survey.nodes < request->min_nodes && survey.fitting == survey.nodes))
        return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "%zu node(s) of partition %s are left by %s%s", survey.nodes,
                      survey.partition, *spec->constraint ? "--constraint=" : "--nodelist and --exclude",
                      spec->constraint);
    if (explain_node_counts(demand, whole, spec, err))
        return false;
    if (!survey.fitting)
        return explain_node(&survey, survey.closest, err);
    if (fits_without(demand, whole, SHORT_OF_MEMORY))
        return explain_memory(&survey, err);
    if (survey.open_cpus < (uint64_t)request->cpus_per_task * MAX(request->tasks_per_node, 1))
        return explain_node(&survey, SHORT_OF_CPUS, err);
    if (fits_without(demand, whole, SHORT_OF_GPUS))
        return explain_too_few_gpus(&survey, err);
    if (survey.fitting < MAX(request->min_nodes, demand->required.count) && survey.closest_node)
        return explain_node(&survey, survey.closest, err);

    uint64_t cpus = (uint64_t)request->tasks * request->cpus_per_task;
    uint64_t most_tasks = MAX(survey.cpus, demand->cluster->settings.max_tasks_per_node);
    if (request->overcommit && request->tasks > MIN(survey.nodes, demand_max_nodes(demand)) * most_tasks)
        return REFUSE(err, ERR_TOO_MANY_CPUS, "a node takes at most %" PRIu64 " tasks (MaxTasksPerNode)", most_tasks);
    if (cpus > survey.all_cpus && !request->overcommit)
        return REFUSE(err, ERR_TOO_MANY_CPUS,
                      "it asks for %" PRIu64 " CPUs; the nodes that it may use in partition %s have %" PRIu64 "%s",
                      cpus, survey.partition, survey.all_cpus, kept_note(&survey));
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "its tasks and nodes cannot be laid out on the %zu node(s) that it may use in partition %s, which "
                  "have at most %u CPUs each%s%s%s%s",
                  survey.nodes, survey.partition, survey.open_cpus, request->contiguous ? ", with --contiguous" : "",
                  name_task_ceiling(request, spec), request->tasks_per_socket ? ", with --ntasks-per-socket" : "",
                  kept_note(&survey));
}
