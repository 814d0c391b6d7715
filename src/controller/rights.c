/* Who may change and see what. */
#include "controller/internal.h"

const char *peer_name(const struct controller *controller, const struct peer *peer)
{
    return controller->io->user_name(controller->io->context, peer->uid);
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
    return !peer->is_confined && person && *person->coordinates &&
           tree_is_within(tree, tree_account(tree, account), person->coordinates);
}

bool peer_may_change(const struct controller *controller, const struct peer *peer, const struct job *job)
{
    return peer_owns(peer, job) || peer_level(controller, peer) ||
           peer_coordinates(controller, peer, job->spec->record->account);
}

bool peer_is_kept_from(const struct controller *controller, const struct peer *peer, const char *kind)
{
    return list_has_ignoring_case(controller->cluster->settings.private_data, kind) && !peer_level(controller, peer);
}

bool peer_may_see(const struct controller *controller, const struct peer *peer, const struct job *job)
{
    return !peer_is_kept_from(controller, peer, "jobs") || peer_may_change(controller, peer, job);
}

bool user_is_in_groups(const struct controller *controller, uid_t uid, gid_t gid, const char *groups)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, groups, ",", &names);
    VEC_EACH (name, &names)
        if (controller->io->is_in_group(controller->io->context, uid, gid, *name))
            return true;
    return false;
}
