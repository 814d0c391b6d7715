/* Who may change and see what. */
#include "daemon/controller/machines/machines.h"
#include "lib/model/filter.h"

const char *peer_name(const struct controller *controller, const struct peer *peer)
{
    /* A machine that speaks only for a user's jobs gets nothing by that user's name. */
    return peer->is_confined || peer->uid == STRANGER ? "(stranger)" : directory_user(controller->directory, peer->uid);
}

Person__Level peer_level(const struct controller *controller, const struct peer *peer)
{
    if (peer->is_demoted)
        return PERSON__LEVEL__None;
    if (peer->uid == 0 || peer->uid == controller->io->uid || peer->uid == controller->io->account)
        return PERSON__LEVEL__Administrator;
    const char *name = peer_name(controller, peer);
    const Person *person = tree_person(&controller->policy->tree, name);
    if (!controller->cluster->emulated && streq(name, controller->cluster->settings.slurm_user))
        return PERSON__LEVEL__Administrator;
    return person ? person->level : PERSON__LEVEL__None;
}

bool peer_coordinates(const struct controller *controller, const struct peer *peer, const char *account)
{
    const struct tree *tree = &controller->policy->tree;
    const Person *person = tree_person(tree, peer_name(controller, peer));
    return person && *person->coordinates && tree_is_within(tree, tree_account(tree, account), person->coordinates);
}

bool peer_is_on_node_of(const struct peer *peer, const struct job *job)
{
    return job_share_on(job, peer->via->name) >= 0;
}

bool peer_owns(const struct peer *peer, const struct job *job)
{
    if (peer->uid != job->spec->record->uid)
        return false;
    return !peer->is_confined || (job->run && peer_is_on_node_of(peer, job));
}

bool peer_oversees(const struct controller *controller, const struct peer *peer, const struct job *job)
{
    if (peer->is_node_root)
        return job->run && peer_is_on_node_of(peer, job);
    return peer_level(controller, peer) != PERSON__LEVEL__None;
}

bool peer_may_change(const struct controller *controller, const struct peer *peer, const struct job *job)
{
    return peer_owns(peer, job) || peer_oversees(controller, peer, job) ||
           peer_coordinates(controller, peer, job->spec->record->account);
}

bool peer_is_kept_from(const struct controller *controller, const struct peer *peer, enum private_data kind)
{
    if (!(controller->cluster->settings.private_data & kind))
        return false;
    if (peer->is_node_root && (kind & (PRIVATE_NODES | PRIVATE_PARTITIONS))) /* as a health check needs */
        return false;
    return !peer_level(controller, peer);
}

bool peer_is_kept_from_records(const struct controller *controller, const struct peer *peer, enum private_data kind)
{
    if (controller->cluster->settings.history.private_data & kind)
        return !peer_level(controller, peer);
    return peer_is_kept_from(controller, peer, kind);
}

bool peer_may_see(const struct controller *controller, const struct peer *peer, const struct job *job)
{
    if (!peer_is_kept_from(controller, peer, PRIVATE_JOBS))
        return true;
    if (peer->is_node_root)
        return peer_is_on_node_of(peer, job);
    return peer_may_change(controller, peer, job);
}

static bool names_other_nodes(const struct peer *peer, const JobFilter *filter)
{
    for (size_t i = 0; filter && i < filter->n_nodes; i++)
        if (!streq(filter->nodes[i], peer->via->name))
            return true;
    return false;
}

bool peer_may_ask_about_jobs(const struct controller *controller, const struct peer *peer, const JobFilter *filter,
                             struct error *err)
{
    const Person *person = tree_person(&controller->policy->tree, peer_name(controller, peer));
    if (filter && !filter_has_user(filter, peer->uid) && !peer->is_node_root && !(person && *person->coordinates))
        return REFUSE(err, ERR_ACCESS_DENIED, "other users' jobs are private (PrivateData)");
    if (peer->is_confined && names_other_nodes(peer, filter))
        return REFUSE(err, ERR_ACCESS_DENIED, "jobs are private (PrivateData), and from %s only its own can be seen",
                      peer->via->name);
    if (peer->uid == STRANGER && !peer->is_public)
        return REFUSE(err, ERR_ACCESS_DENIED, "jobs are private (PrivateData), and %s may not speak for this user",
                      peer->via->name);
    return true;
}

bool user_is_in_groups(const struct controller *controller, uid_t uid, gid_t gid, const char *groups)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, groups, ",", &names);
    VEC_EACH (name, &names)
        if (directory_is_member(controller->directory, uid, gid, *name))
            return true;
    return false;
}

bool names_are_known(const struct controller *controller, struct error *err)
{
    if (directory_failures(controller->directory) == controller->lookup_failures)
        return true;
    return REFUSE(err, ERR_NAME_SERVICE, "nothing was changed; try again when it answers");
}
