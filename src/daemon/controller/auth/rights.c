#include "daemon/controller/auth/rights.h"

#include "lib/model/filter.h"

const char *caller_name(const struct call *call)
{
    /* A machine that speaks only for a user's jobs gets nothing by that user's name. */
    if (call->caller->is_confined || call->caller->uid == ANONYMOUS_UID)
        return "(stranger)";
    return user_cache_name(call->controller->users, call->caller->uid);
}

Person__Level caller_level(const struct call *call)
{
    const struct controller *controller = call->controller;
    uid_t uid = call->caller->uid;
    if (call->caller->is_demoted)
        return PERSON__LEVEL__None;
    if (uid == 0 || uid == controller->io->uid || uid == controller->io->account)
        return PERSON__LEVEL__Administrator;
    const char *name = caller_name(call);
    if (!controller->cluster->emulated && streq(name, controller->cluster->settings.slurm_user))
        return PERSON__LEVEL__Administrator;
    const Person *person = tree_person(&controller->policy->tree, name);
    return person ? person->level : PERSON__LEVEL__None;
}

bool caller_is_operator(const struct call *call)
{
    return caller_level(call) != PERSON__LEVEL__None;
}

bool caller_coordinates(const struct call *call, const char *account)
{
    const struct tree *tree = &call->controller->policy->tree;
    const char *user = caller_name(call);
    return tree_coordinates_any(tree, user) && tree_coordinates(tree, user, tree_account(tree, account));
}

bool caller_is_on_node_of(const struct call *call, const struct job *job)
{
    return job_index_of_node(job, call->caller->via->name) >= 0;
}

bool caller_owns(const struct call *call, const struct job *job)
{
    if (call->caller->uid != job->spec->record->uid)
        return false;
    if (!call->caller->is_confined)
        return true;
    EACH_OF_HET (component, job)
        if (component->run && caller_is_on_node_of(call, component))
            return true;
    return false;
}

bool caller_oversees(const struct call *call, const struct job *job)
{
    if (call->caller->is_node_root)
        return job->run && caller_is_on_node_of(call, job);
    return caller_is_operator(call);
}

bool caller_may_change(const struct call *call, const struct job *job)
{
    return caller_owns(call, job) || caller_oversees(call, job) || caller_coordinates(call, job->spec->record->account);
}

bool caller_may_see(const struct call *call, const struct job *job)
{
    if (!caller_is_kept_from(call, PRIVATE_JOBS))
        return true;
    if (call->caller->is_node_root)
        return caller_is_on_node_of(call, job);
    return caller_may_change(call, job);
}

bool caller_refuse_job(const struct call *call, const struct job *job, struct error *err)
{
    const char *owner = caller_may_see(call, job) ? job->spec->record->user : "someone else";
    return REFUSE(err, ERR_ACCESS_DENIED, "the job belongs to %s", owner);
}

bool caller_is_kept_from(const struct call *call, enum private_data kind)
{
    if (!(call->controller->cluster->settings.private_data & kind))
        return false;
    if (call->caller->is_node_root && (kind == PRIVATE_NODES || kind == PRIVATE_PARTITIONS))
        return false; /* a health check needs them */
    return !caller_is_operator(call);
}

bool caller_is_kept_from_records(const struct call *call, enum private_data kind)
{
    if (call->controller->cluster->settings.history.private_data & kind)
        return !caller_is_operator(call);
    return caller_is_kept_from(call, kind);
}

static bool names_other_nodes(const JobFilter *filter, const char *own)
{
    for (size_t i = 0; filter && i < filter->n_nodes; i++)
        if (!streq(filter->nodes[i], own))
            return true;
    return false;
}

bool caller_may_ask_about_jobs(const struct call *call, const JobFilter *filter)
{
    const struct identity *caller = call->caller;
    bool coordinates_some = tree_coordinates_any(&call->controller->policy->tree, caller_name(call));
    if (filter && !filter_has_user(filter, caller->uid) && !caller->is_node_root && !coordinates_some)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "other users' jobs are private (PrivateData)");
    if (caller->is_confined && names_other_nodes(filter, caller->via->name))
        return REFUSE(call->err, ERR_ACCESS_DENIED,
                      "jobs are private (PrivateData), and from %s only its own can be seen", caller->via->name);
    if (caller->uid == ANONYMOUS_UID && !caller->is_public)
        return REFUSE(call->err, ERR_ACCESS_DENIED,
                      "jobs are private (PrivateData), and %s may not speak for this user",
                      caller->via ? caller->via->name : "this machine");
    return true;
}

bool caller_may_list_jobs(const struct call *call, const JobFilter *filter)
{
    return !caller_is_kept_from(call, PRIVATE_JOBS) || caller_may_ask_about_jobs(call, filter);
}
