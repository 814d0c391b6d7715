#include "lib/explain/running.h"

#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/explain/shared_gpus.h"
#include "lib/explain/words.h"
#include "lib/sched/place/gpus.h"

enum { MAX_NODES_TOLD = 4 };

struct quality {
    uint64_t gpus;
    uint32_t score, best_score; /* the second is 0 if it is not known */
    uint32_t far_cpus;
    bool located;
};

/* MIG slices are no better set than whole cards, however near they are to each other. */
static uint32_t best_score(const struct node *node, uint64_t gpus)
{
    const struct topology *topology = node->topology;
    if (!topology->scores || gpus & node->mig_gpus)
        return 0;
    if (!node->mig_gpus)
        return topology->best_scores[count_bits(gpus)];
    uint64_t cards = first_bits(node->gpu_count) & ~node->mig_gpus;
    struct gpu_search search = {.topology = topology, .free = cards, .among = cards, .count = count_bits(gpus)};
    return topology_score(topology, gpus_choose(&search));
}

static struct quality judge(const struct node *node, const NodeAlloc *node_alloc)
{
    const struct topology *topology = node->topology;
    struct quality quality = {0};
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        quality.gpus |= node_gpu_bit(node, node_alloc->gpus[i]);
    quality.score = topology_score(topology, quality.gpus);
    quality.best_score = best_score(node, quality.gpus);
    quality.located = quality.gpus & topology->located;
    for (const struct zone *zone = topology->zones; quality.located && zone < topology->zones + topology->zone_count;
         zone++)
        for (size_t i = 0; !(zone->near_gpus & quality.gpus) && i < node_alloc->n_cpus; i++)
            quality.far_cpus += node_alloc->cpus[i] < NODE_MAX_CPUS && bits_has(zone->cpus, node_alloc->cpus[i]);
    return quality;
}

bool node_alloc_could_be_better(const struct node *node, const NodeAlloc *node_alloc)
{
    struct quality quality = node_alloc->n_gpus ? judge(node, node_alloc) : (struct quality){0};
    return quality.score < quality.best_score || quality.far_cpus;
}

static void format_links(struct buf *out, const struct node *node, uint64_t gpus)
{
    uint32_t pairs = 0, linked = 0, least = UINT32_MAX, most = 0;
    EACH_BIT (a, gpus) {
        EACH_BIT (b, gpus & first_bits(a)) {
            uint32_t links = node->topology->wiring.links[a][b];
            pairs++;
            linked += links > 0;
            if (links)
                least = MIN(least, links);
            most = MAX(most, links);
        }
    }
    if (!linked)
        buf_puts(out, "have no direct link");
    else if (linked == pairs)
        buf_printf(out, "are %slinked directly", pairs > 1 ? "all " : "");
    else
        buf_printf(out, "are linked directly in %u of their %u pairs", linked, pairs);
    if (linked && least < most)
        buf_printf(out, " (%u to %u links)", least, most);
    else if (linked)
        buf_printf(out, " (%u link%s)", most, most == 1 ? "" : "s");
}

static void format_neighbours(struct buf *out, const NodeAlloc *node_alloc, const char *otherwise)
{
    if (!node_alloc->n_neighbours) {
        buf_puts(out, otherwise);
        return;
    }
    if (node_alloc->neighbours[0]) /* else they are private */
        format_job_ids(out, &(struct numbers){node_alloc->neighbours, node_alloc->n_neighbours});
    else
        buf_puts(out, "other jobs");
    buf_puts(out, " had part of the node when it started");
}

static void tell_links(const struct node *node, const NodeAlloc *node_alloc, const JobSpec *spec,
                       Explanation *explanation)
{
    SCOPED(buf, text);
    struct quality quality = judge(node, node_alloc);
    if (count_bits(quality.gpus) < 2 || *node_alloc->sharing || quality.gpus & node->mig_gpus)
        return;
    if (!node->topology->best_scores[2] && !node->topology->linked) {
        explain_detail(explanation, "no link between the GPUs of %s is known", node->name);
        return;
    }
    format_links(&text, node, quality.gpus);
    if (quality.score >= quality.best_score) {
        buf_puts(&text, quality.best_score ? "; no set of that size there is better linked" : "");
    } else if (strcaseeq(spec->gpu_links, "any")) {
        buf_puts(&text, "; there are better sets, but it gave --gpu-links=any");
    } else {
        buf_puts(&text, "; there are better sets, but none that suits it was free: ");
        format_neighbours(&text, node_alloc, "they were out of service or of another type");
        buf_puts(&text, ". --gpu-links=require waits for one");
    }
    explain_detail(explanation, "its GPUs on %s %s", node->name, text.data);
}

static void tell_cores(const struct node *node, const NodeAlloc *node_alloc, Explanation *explanation)
{
    SCOPED(buf, text);
    struct quality quality = judge(node, node_alloc);
    uint32_t near = 0;
    for (const struct zone *zone = node->topology->zones; zone < node->topology->zones + node->topology->zone_count;
         zone++)
        near += zone->near_gpus & quality.gpus ? bits_count(zone->cpus, CPU_WORDS) : 0;
    if (!quality.located && node_has_sockets(node) && node->sockets > 1)
        explain_detail(explanation, "which cores are near its GPUs on %s is not known", node->name);
    else if (quality.located && !quality.far_cpus)
        explain_detail(explanation, "all its CPUs on %s are near its GPUs", node->name);
    if (!quality.far_cpus)
        return;
    if (near < node_alloc->n_cpus) {
        buf_printf(&text, "only %u are near them", near);
    } else {
        buf_puts(&text, "the near ones were not free: ");
        format_neighbours(&text, node_alloc, "they are kept for other uses");
        buf_puts(&text, ". --gres-flags=enforce-binding waits for them");
    }
    explain_detail(explanation, "%u of its %zu CPUs on %s are far from its GPUs, since %s", quality.far_cpus,
                   node_alloc->n_cpus, node->name, text.data);
}

void explain_mig_slices(const Job *job, Explanation *explanation)
{
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        const NodeAlloc *node_alloc = job->node_allocs[i];
        size_t slices = 0;
        for (size_t j = 0; j < node_alloc->n_gpus; j++)
            if (node_alloc->gpus[j]->is_mig)
                slices++;
        if (!slices || node_alloc->n_gpus < 2)
            continue;
        explain_detail(explanation,
                       "%zu of its %zu GPUs on %s %s, and one CUDA process may see only one slice; to have whole "
                       "cards, name their type",
                       slices, node_alloc->n_gpus, node_alloc->node, slices == 1 ? "is a MIG slice" : "are MIG slices");
        return;
    }
}

static void tell_node_alloc(const struct cluster *cluster, const NodeAlloc *node_alloc, const JobSpec *spec,
                            Explanation *explanation)
{
    SCOPED(buf, text);
    SCOPED(numbers, gpus);
    int index = cluster_find_node(cluster, node_alloc->node);
    buf_puts(&text, node_alloc->n_cpus > 1 ? "CPUs " : "CPU ");
    ranges_format(&text, node_alloc->cpus, node_alloc->n_cpus);
    buf_puts(&text, node_alloc->n_gpus ? ", " : " and ");
    format_megabytes(&text, node_alloc->mem_mb);
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        VEC_PUSH(&gpus, node_alloc->gpus[i]->index);
    if (gpus.count)
        buf_printf(&text, " and %sGPU%s ", *node_alloc->sharing ? "part of " : "", gpus.count > 1 ? "s" : "");
    ranges_format(&text, gpus.items, gpus.count);
    explain_detail(explanation, "on %s it has %s", node_alloc->node, text.data);
    explain_gpu_parts(cluster, node_alloc, explanation);
    if (index < 0 || !node_alloc->n_gpus)
        return;
    tell_links(&cluster->nodes.items[index], node_alloc, spec, explanation);
    tell_cores(&cluster->nodes.items[index], node_alloc, explanation);
}

static void tell_preemption(const Job *job, int64_t now, Explanation *explanation)
{
    SCOPED(buf, end);
    format_moment(&end, job->preempt_end, now);
    if (job->preempt_end)
        explain_detail(explanation, "it has been preempted for job %u, and will be %s at %s", job->preempted_by,
                       job->preempt_requeues ? "requeued" : "cancelled", end.data);
    else if (job->preempted_by)
        explain_detail(explanation,
                       "it was suspended for job %u; it keeps its GPUs and memory, and goes on when its CPUs are free",
                       job->preempted_by);
    if (job->configuring)
        explain_detail(explanation, "its time counts from when all its nodes are awake");
    else if (job->preparing)
        explain_detail(explanation, "it waits for the site's PrologSlurmctld to finish");
}

static void tell_warning(const Job *job, const JobSpec *spec, int64_t now, Explanation *explanation)
{
    SCOPED(buf, text);
    const char *name = sigabbrev_np((int)spec->warn_signal);
    if (!spec->warn_signal || job->state != JOB_STATE__RUNNING || !(job->preempt_end || job_end_time(job)))
        return;
    int64_t due = job->preempt_end
                      ? job->preempt_time
                      : job_warning_ms(job, spec, job_end_time(job) * 1000 + job->start_fraction_ms) / 1000;
    buf_printf(&text, "%s %s ", spec->warn_batch ? "its script" : "each task", due > now ? "will be sent" : "was sent");
    if (name)
        buf_printf(&text, "SIG%s at ", name);
    else
        buf_printf(&text, "signal %u at ", spec->warn_signal);
    format_moment(&text, due, now);
    explain_detail(explanation, "%s, to warn of %s (--signal)", text.data,
                   job->preempt_end ? "that" : "its time limit");
}

static void tell_changes(const Job *job, int64_t now, Explanation *explanation)
{
    SCOPED(buf, nodes);
    SCOPED(buf, moment);
    SCOPED(words, names);
    if (job_shown_state(job) == JOB_STATE__STOPPED)
        explain_detail(explanation, "it was sent STOP, and its time runs on; `scancel -f -s CONT %u` lets it go on",
                       job->id);
    if (!job->n_given_back)
        return;
    for (size_t i = 0; i < job->n_given_back; i++)
        if (job->given_back[i]->node_alloc)
            VEC_PUSH(&names, job->given_back[i]->node_alloc->node);
    hostlist_fold(&nodes, names.items, names.count, FOLD_FOR_PEOPLE);
    format_moment(&moment, job->given_back[job->n_given_back - 1]->time, now);
    explain_detail(explanation, "it has given back %s, last at %s", buf_text(&nodes), buf_text(&moment));
}

void explain_running(const struct cluster *cluster, const JobInfo *info, int64_t now, Explanation *explanation)
{
    SCOPED(buf, text);
    SCOPED(words, names);
    const Job *job = info->job;
    job_node_names(job, &names);
    if (job->configuring)
        buf_puts(&text, "is about to run on ");
    else
        buf_puts(&text, job->state == JOB_STATE__SUSPENDED ? "is suspended on " : "runs on ");
    hostlist_fold(&text, names.items, names.count, FOLD_FOR_PEOPLE);
    buf_puts(&text, " with ");
    format_totals(&text, job_given(job));
    if (job_end_time(job) && job->state == JOB_STATE__RUNNING && !job->configuring) {
        buf_puts(&text, ", until ");
        format_moment(&text, job_end_time(job), now);
    }
    record_set_text(&explanation->summary, text.data);
    tell_changes(job, now, explanation);
    tell_preemption(job, now, explanation);
    if (!job->configuring)
        tell_warning(job, info->spec, now, explanation);
    if (*job->restart_cause)
        explain_detail(explanation, "it was started again: %s", job->restart_cause);
    for (size_t i = 0; i < MIN(job->n_node_allocs, MAX_NODES_TOLD); i++)
        tell_node_alloc(cluster, job->node_allocs[i], info->spec, explanation);
    explain_mig_slices(job, explanation);
    if (job->n_node_allocs > MAX_NODES_TOLD)
        explain_detail(explanation, "`scontrol -d show job %u` has its other nodes", job->id);
}
