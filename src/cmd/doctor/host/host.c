#include "cmd/doctor/host/host.h"

#include "cmd/doctor/host/containers.h"
#include "cmd/doctor/host/launching.h"
#include "cmd/doctor/host/nvidia.h"
#include "cmd/doctor/host/services.h"
#include "cmd/doctor/host/state_folder.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

static const struct node *find_own_node(const struct cluster *cluster)
{
    VEC_EACH (node, &cluster->nodes)
        if (node_is_this_machine(cluster, node))
            return node;
    return NULL;
}

static bool is_controller(struct exam *exam)
{
    SCOPED(words, names);
    text_split(&exam->arena, text_or(exam->cluster->settings.network.controller_names, ""), ",", &names);
    VEC_EACH (name, &names)
        if (hostnames_match(*name, machine_host_name(&exam->arena)))
            return true;
    return false;
}

/* A machine that has joined need not be in any config that it happens to have. */
static bool may_run_jobs(struct exam *exam, const struct node *own)
{
    if (own || !exam->cluster)
        return true;
    const char *state = state_dir_to_use(&exam->arena);
    return !exam->confined && membership_exists(state) && !is_controller(exam) && !exam->network;
}

static bool is_about_another(const struct exam *exam, const struct node *own)
{
    int asked = exam->machines.node ? cluster_find_node(exam->cluster, exam->machines.node) : -1;
    if (exam->machines.file)
        return true;
    return exam->machines.node && (!own || asked < 0 || !on_same_line(own->at, exam->cluster->nodes.items[asked].at));
}

void check_host(struct exam *exam)
{
    struct visit visit = {.arena = &exam->findings.arena, .findings = &exam->findings, .cluster = exam->cluster};
    if (exam->cluster)
        visit.node = find_own_node(exam->cluster);
    if (is_about_another(exam, visit.node))
        return;
    bool runs_jobs = may_run_jobs(exam, visit.node);
    if (runs_jobs) {
        check_services(&visit);
        check_nvidia(&visit);
        check_containers(&visit);
        check_launching(&visit);
    }
    if (runs_jobs || is_controller(exam) || exam->network)
        check_state_folder(&visit);
    findings_sort(&exam->findings);
}
