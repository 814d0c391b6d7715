#include "daemon/supervisor/job/reports.h"

#include <unistd.h>

#include "daemon/supervisor/confine/imex.h"
#include "daemon/supervisor/job/site_hook.h"
#include "lib/node/private_folders.h"
#include "lib/wire/features.h"

bool report_write_ready(const struct services *services, struct error *err)
{
    const struct run *run = services->run;
    Aftercare aftercare = AFTERCARE__INIT;
    aftercare.unkillable_timeout_s = unkillable_timeout_s(run);
    aftercare.unkillable_program = run->launch->unkillable_program;
    aftercare.booted_ms = run->booted_ms;
    aftercare.limited_cgroup = (char *)confine_limited_cgroup(services->confine);
    SCOPED(env, env);
    aftercare.imex_file = (char *)imex_file(&env.arena, run);
    SCOPED(words, base_paths);
    base_paths_list(&env.arena, run->launch->job_namespace, run->node->dir, &base_paths);
    RECORD_BORROW(&aftercare, base_paths, &base_paths);
    SiteProgram epilog;
    if (*run->site->epilog) {
        epilog = site_hook_describe(run, &(struct site_hook_terms){.kind = HOOK_EPILOG}, &env);
        aftercare.epilog = &epilog;
    }
    SCOPED(words, cgroups);
    cgroup_list_dirs(confine_job_cgroup(services->confine), &cgroups);

    Report report = REPORT__INIT;
    report.preparing = site_hook_is_needed(run, HOOK_PROLOG);
    report.head_port = run->job->head_port;
    report.session = (uint32_t)getpid();
    report.session_start = run->node->start_ticks;
    report.boot_id = (char *)run->node->boot_id;
    report.aftercare = &aftercare;
    report.features = (char **)features_own().names;
    report.n_features = features_own().count;
    RECORD_BORROW(&report, cgroups, &cgroups);
    return journal_begin(services->journal, &report, err);
}

void report_prepared(const struct services *services)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__PREPARED;
    journal_report(services->journal, &report);
}

void report_timeout(const struct services *services)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__STOPPING;
    report.state = JOB_STATE__TIMEOUT;
    journal_report(services->journal, &report);
}

static void report_result(const struct services *services, const struct job_result *result, Report__Kind kind)
{
    Usage usage = proc_group_usage(proc_tree_batch(services->tree));
    gpu_claims_add_usage(&usage, result->gpus);

    Report report = REPORT__INIT;
    report.kind = kind;
    report.state = result->outcome;
    report.status = result->status;
    if (kind == REPORT__KIND__JOB_ENDED || !proc_tree_has_children()) /* the controller takes it for final */
        report.usage = &usage;
    if (result->gpus) {
        report.gpus = result->gpus->uses;
        report.n_gpus = result->gpus->n_uses;
    }
    report.gpu_fault = result->has_gpu_fault;
    report.failure = (char *)result->failure;
    report.node_fault = (char *)result->node_fault;
    report.lacks_user = result->lacks_user;
    report.prolog_failure = (char *)result->prolog_failure;
    report.epilog_failure = (char *)result->epilog_failure;
    journal_report(services->journal, &report);
}

bool report_stopping(const struct services *services, const struct job_result *result)
{
    if (result->outcome == JOB_STATE__NODE_FAIL)
        return false;
    report_result(services, result, REPORT__KIND__STOPPING);
    return true;
}

void report_ended(const struct services *services, const struct job_result *result)
{
    report_result(services, result, REPORT__KIND__JOB_ENDED);
}
