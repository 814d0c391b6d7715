#include "daemon/controller/admin/reconfigure.h"

#include "daemon/controller/config/partition_accounts.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/machines/config_digest.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/nodes/hardware.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/exclusions.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/triggers.h"

static bool keeps_running_jobs(const struct controller *controller, const struct cluster *cluster, struct error *err)
{
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        struct alloc alloc = {0};
        const char *missing = NULL;
        bool fits = !(*job)->run || alloc_from_job(cluster, *job, &alloc, &missing);
        placement_done(&alloc.placement);
        if (!fits)
            return FAIL_HINTED(err, "The config was not changed",
                               "job %u is running on CPUs or GPUs of %s that the new one lacks; drain that node first",
                               (*job)->record->id, missing);
    }
    return true;
}

/* The problems go first, in a Done of their own, since they can be far longer than an error. */
bool handle_reconfigure(const struct call *call)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    SCOPED(buf, notes);
    struct cluster *cluster =
        controller->io->load_config(controller->io->context, &problems, network_record(controller), NULL);
    problems_format(&notes, &problems);
    for (size_t i = 0; cluster && i < nodes_count(controller); i++) {
        SCOPED(buf, mismatches);
        node_apply_hardware(cluster, node_at(controller, i)->status, &mismatches);
        buf_puts(&notes, buf_text(&mismatches));
    }
    if (cluster)
        accounts_format_notes(controller, cluster, &notes);
    call_done(call, buf_text(&notes));
    if (!cluster)
        return FAIL_HINTED(call->err, "The config was not changed", "it has errors, so the old one stays in force");
    if (!keeps_running_jobs(controller, cluster, call->err)) {
        cluster_free(cluster);
        return false;
    }
    user_cache_doubt_all(controller->users);
    amendments_carry_over(controller, cluster);
    cluster_replace(controller, cluster);
    exclusions_carry_over(controller);
    triggers_note(controller, TRIGGER_RECONFIG);
    for (enum periodic_task task = 0; task < PERIODIC_TASKS; task++)
        deadline_bring_forward(controller, task, 0);
    hooks_publish(controller);
    network_note_config(controller);
    terms_send_to_all(controller);
    call_done(call, "");
    return true;
}
