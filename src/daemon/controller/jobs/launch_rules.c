#include "daemon/controller/jobs/launch_rules.h"

#include "lib/launch/cpu_freq.h"
#include "lib/model/record.h"

bool launch_rules_admit(const struct cluster *cluster, const JobSpec *spec, struct error *err)
{
    const struct launch_rules *rules = &cluster->settings.launch;
    struct cpu_freq freq;
    struct error why;
    if (spec->x11 && !rules->allows_x11)
        return FAIL_HINTED(err, "X11 forwarding not available", "slurm.conf lacks PrologFlags=X11");
    if (*spec->cpu_freq && !cpu_freq_parse_allowed(spec->cpu_freq, GOVERNOR_NOT_SET, rules->cpu_governors, &freq, &why))
        return FAIL_HINTED(err, "Invalid --cpu-freq argument", "%s", text_or(why.hint, why.text));
    return true;
}

bool launch_rules_need_preparing(const struct cluster *cluster, const struct node *node)
{
    return node->job_namespace || cluster->settings.launch.opens_pam_session;
}

void launch_rules_fill(const struct cluster *cluster, const struct node *node, Launch *launch)
{
    const struct launch_rules *rules = &cluster->settings.launch;
    launch->job_namespace = (JobNamespace *)node->job_namespace;
    launch->cpu_governor = rules->cpu_governor;
    launch->tunes_batch = rules->tunes_batch;
    launch->tunes_interactive = rules->tunes_interactive;
    launch->propagate_priority = rules->propagate_priority;
    launch->uses_pam = rules->opens_pam_session;
    launch->vsize_percent = rules->vsize_percent;
    if (launch->allocation->spec->x11 && !cluster->emulated) {
        launch->tmp_fs = (char *)rules->tmp_fs;
        launch->home_xauthority = rules->home_xauthority;
    }
}

/* It counts only if all of the job's nodes have the same. */
static enum default_binding binding_of_nodes(const struct cluster *cluster, const Job *job)
{
    enum default_binding common = BINDING_NOT_SET;
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        int index = cluster_find_node(cluster, job->node_allocs[i]->node);
        enum default_binding own = index < 0 ? BINDING_NOT_SET : cluster->nodes.items[index].binding;
        if (!own || (common && own != common))
            return BINDING_NOT_SET;
        common = own;
    }
    return common;
}

static enum default_binding binding_of(const struct cluster *cluster, const Job *job)
{
    enum default_binding of_nodes = binding_of_nodes(cluster, job);
    if (of_nodes)
        return of_nodes;
    const struct partition *partition = cluster_find_partition(cluster, job->partition);
    return partition && partition->binding ? partition->binding : cluster->settings.launch.binding;
}

void launch_rules_fill_step(const struct cluster *cluster, const Job *job, const JobSpec *spec, Step *step)
{
    enum default_binding binding = binding_of(cluster, job);
    if (binding)
        record_set_text(&step->cpu_bind, keyword_name(&default_binding_words, binding));
    if (*spec->cpu_freq)
        record_set_text(&step->cpu_freq, spec->cpu_freq);
}
