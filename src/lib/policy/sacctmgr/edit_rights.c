#include "lib/policy/sacctmgr/edit_rights.h"

bool may_administer(const struct applying *applying, const char *what)
{
    if (applying->editor->level == PERSON__LEVEL__Administrator)
        return true;
    return REFUSE(applying->err, ERR_ACCESS_DENIED, "only an administrator can %s", what);
}

bool may_touch(const struct applying *applying, const Association *association)
{
    if (applying->editor->level)
        return true;
    if (applying->editor->ignores_coordinators)
        return REFUSE(applying->err, ERR_ACCESS_DENIED,
                      "only an operator can do this, since slurmdbd.conf has DisableCoordDBD");
    if (tree_coordinates(applying->tree, applying->editor->caller, association))
        return true;
    return REFUSE(applying->err, ERR_ACCESS_DENIED,
                  "only an operator, or a coordinator of the account above, can do this");
}

bool may_edit(const struct applying *applying, const Association *association)
{
    return may_touch(applying, association ? tree_parent(applying->tree, association) : NULL);
}

struct grants grants_of(const struct applying *applying, const Association *association, bool is_new)
{
    SCOPED(limit_set, limits);
    SCOPED(buf, qos);
    struct arena *arena = &applying->editor->arena;
    struct grants grants = {.qos = "", .is_new = is_new};
    if (applying->editor->level || is_new)
        return grants;
    const Association *ranked = tree_priority_source(applying->tree, association);
    tree_list_limits(applying->tree, association, &limits);
    tree_list_qos(applying->tree, association, &qos);
    grants.qos = arena_strdup(arena, buf_text(&qos));
    grants.priority = ranked ? ranked->priority : 0;
    grants.limits = ARENA_NEW(arena, Limit *, limits.count);
    VEC_EACH (limit, &limits) {
        Limit *copy = grants.limits[grants.limit_count++] = arena_copy(arena, *limit, sizeof(Limit));
        copy->tres = arena_strdup(arena, copy->tres);
    }
    return grants;
}

/* A group limit needs no check, since those above it bind anyway. */
static bool raises_a_limit(const Association *association, const struct grants *before, const struct grants *above)
{
    for (size_t i = 0; i < association->n_limits; i++) {
        const Limit *own = association->limits[i];
        const Limit *old = limit_find(before->limits, before->limit_count, own->kind, own->tres);
        const Limit *bound = limit_find(above->limits, above->limit_count, own->kind, own->tres);
        if (bound && limit_kinds[own->kind].scope != SCOPE_GROUP && own->most > MAX(bound->most, old ? old->most : 0))
            return true;
    }
    return false;
}

static bool raises_priority(const struct tree *tree, const Association *association, const struct grants *before)
{
    const Association *bound = tree_priority_source(tree, tree_parent(tree, association));
    return bound && association->ranking_case && association->priority > MAX(bound->priority, before->priority);
}

bool may_grant(const struct applying *applying, const Association *association, const struct grants *before)
{
    SCOPED(words, names);
    const Association *parent = tree_parent(applying->tree, association);
    if (applying->editor->level || !parent)
        return true;
    struct grants above = grants_of(applying, parent, false);
    text_split(&applying->editor->arena, grants_of(applying, association, false).qos, ",", &names);
    VEC_EACH (name, &names)
        if (tree_qos(applying->tree, *name) && !list_has(above.qos, *name) && !list_has(before->qos, *name))
            return REFUSE(applying->err, ERR_ACCESS_DENIED,
                          "only an operator can give the QOS %s, which account %s lacks", *name, parent->account);
    if (before->is_new)
        return true;
    if (raises_a_limit(association, before, &above) || raises_priority(applying->tree, association, before))
        return FAIL(applying->err,
                    "Error with request: Coordinators can not increase job limits beyond the parent ones");
    return true;
}
