#include "lib/sched/place/choose.h"

#include "lib/sched/place/slices.h"

bool fit_is_choosy(const struct fit *fit)
{
    const struct request *request = fit->request;
    return request->links.mode == LINKS_REQUIRE || request->enforce_binding || request->gpus_per_socket ||
           request->tasks_per_socket || (fit->node->topology->keeps_cores && request_uses_gpus(request));
}

/* The same search on the node with nothing running. It cannot fail where that for the busy node did not. */
static void describe_empty_node(const struct fit *fit, struct portion portion, struct gpu_search *search)
{
    fit_describe_gpus(fit, portion, first_bits(fit->node->gpu_count), search);
}

static uint32_t best_score(const struct fit *fit, struct portion portion, const struct gpu_search *search)
{
    const struct topology *topology = search->topology;
    if (search->count < 2 || search->ignore_links)
        return 0;
    struct gpu_search empty;
    describe_empty_node(fit, portion, &empty);
    if (topology->scores && empty.among == empty.free && !empty.quota_count && !empty.per_socket && !empty.mig_gpus)
        return topology->best_scores[search->count];
    return topology_score(topology, gpus_choose(&empty));
}

/* The GPUs must lie on as few sockets as would do on the empty node. */
static uint64_t choose_bound(const struct fit *fit, struct portion portion, struct gpu_search *search)
{
    struct pool whole;
    struct cores all_cores;
    pool_fill(&whole, fit->node);
    fit_describe_cores(
        &(struct fit){.cluster = fit->cluster, .request = fit->request, .node = fit->node, .free = &whole}, portion,
        &all_cores);
    struct gpu_search empty;
    describe_empty_node(fit, portion, &empty);
    empty.cores = &all_cores;
    empty.least_score = search->least_score;
    for (uint32_t sockets = 1; sockets <= search->topology->socket_count; sockets++) {
        empty.max_sockets = search->max_sockets = sockets;
        uint64_t gpus = gpus_choose(search);
        if (gpus || gpus_choose(&empty))
            return gpus;
    }
    return 0;
}

/* Drops the job's rules one by one, to find the one that cannot be kept. */
static enum shortage why_no_gpus(struct gpu_search *search)
{
    search->max_sockets = 0;
    if (gpus_choose(search))
        return SHORT_OF_NEAR_CORES;
    search->least_score = 0;
    if (gpus_choose(search))
        return SHORT_OF_LINKS;
    search->cores = NULL;
    return gpus_choose(search) ? SHORT_OF_CPUS : SHORT_OF_GPUS_PER_SOCKET;
}

static enum shortage choose_gpus(const struct fit *fit, struct portion portion, const struct cores *cores,
                                 struct choice *choice)
{
    const struct request *request = fit->request;
    struct gpu_search search;
    if (!fit_describe_gpus(fit, portion, pool_whole_gpus(fit->free, fit->node), &search))
        return SHORT_OF_GPUS;
    search.cores = request->exclusive ? NULL : cores;
    choice->best_score = best_score(fit, portion, &search);
    if (request->links.mode == LINKS_REQUIRE && search.count > 1)
        search.least_score = MAX(choice->best_score, LINK_SCORE);
    choice->gpus = request->enforce_binding ? choose_bound(fit, portion, &search) : gpus_choose(&search);
    choice->score = search.ignore_links ? 0 : topology_score(search.topology, choice->gpus);
    choice->pool.gpus = choice->gpus;
    return choice->gpus ? SHORT_OF_NOTHING : why_no_gpus(&search);
}

static enum shortage choose_cpus(const struct fit *fit, struct cores *cores, struct choice *choice)
{
    struct nearness nearness;
    if (!cores_judge(cores, choice->gpus, &nearness))
        return SHORT_OF_CPUS;
    choice->far_cpus = choice->gpus ? nearness.far : 0;
    choice->crowding_cpus = cores_take(cores, choice->gpus, fit->free->gpus & ~choice->gpus, choice->pool.cpus);
    choice->pool.cpu_count = cores->need;
    return fit->request->enforce_binding && choice->far_cpus ? SHORT_OF_NEAR_CORES : SHORT_OF_NOTHING;
}

enum shortage fit_choose(const struct fit *fit, struct portion portion, struct choice *choice)
{
    const struct request *request = fit->request;
    struct cores cores;
    memset(choice, 0, sizeof(*choice));
    fit_describe_cores(fit, portion, &cores);
    enum shortage shortage = request_wants_gpus(request) ? choose_gpus(fit, portion, &cores, choice) : SHORT_OF_NOTHING;
    if (shortage)
        return shortage;
    choice->pool.mem_mb = request->tracks_memory ? fit_memory_mb(fit, portion) : 0;
    fit_take_counted(fit, portion, choice->pool.counted);
    if (request->exclusive) {
        memcpy(choice->pool.cpus, fit->free->cpus, sizeof(choice->pool.cpus));
        choice->pool.cpu_count = fit->free->cpu_count;
        if (request_takes_all_gpus(fit->request, fit->cluster))
            choice->pool.gpus = pool_whole_gpus(fit->free, fit->node);
        return SHORT_OF_NOTHING;
    }
    if (request->slices.sharing)
        choice->gpus = fit_take_slices(fit, portion, &cores, choice->pool.slices);
    return choose_cpus(fit, &cores, choice);
}
