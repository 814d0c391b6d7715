#include "lib/policy/sacctmgr/selection.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/spelling.h"

#define LIST(member) offsetof(struct selection, member)

// clang-format off
static const struct condition {
    const char *spellings;
    size_t offset;
} conditions[] = {
    {"Ac[counts],Acct", LIST(accounts)}, {"Ad[minLevel]", LIST(levels)}, {"C[lusters]", LIST(clusters)},
    {"DefaultA[ccount]", LIST(default_accounts)}, {"DefaultQ[OS]", LIST(default_qos)},
    {"DefaultW[CKey]", LIST(default_wckeys)}, {"D[escriptions]", LIST(descriptions)}, {"I[Ds],Assoc[iations]", LIST(ids)},
    {"O[rganizations]", LIST(organizations)}, {"Par[titions]", LIST(partitions)}, {"Pare[nts]", LIST(parents)},
    {"PreemptM[ode]", LIST(preempt_modes)}, {"Q[osLevel]", LIST(qos)}, {"Res[ources]", LIST(resources)},
    {"Ser[vers]", LIST(servers)}, {"ServerT[ype]", LIST(server_types)}, {"T[ypes]", LIST(types)},
    {"U[sers]", LIST(users)}, {"W[CKeys]", LIST(wckeys)},
};

/* A condition that a kind of record lacks is refused, since passing over it would choose too much. */
static const char *const only_for_resources = "Res[ources],Ser[vers],ServerT[ype],T[ypes]";
static const char *const for_resources = "C[lusters],D[escriptions],I[Ds]";
static const char *const for_qos = "C[lusters],D[escriptions],I[Ds],PreemptM[ode],Q[osLevel]";
static const char *const for_coordinators = "Ac[counts],Acct,C[lusters],N[ames],U[sers]";
static const char *const only_for_users = "Ad[minLevel],DefaultA[ccount],DefaultW[CKey],W[CKeys]";
// clang-format on

static bool is_condition_of(AccountChange__Entity entity, const char *key)
{
    if (entity == ACCOUNT_CHANGE__ENTITY__RESOURCE)
        return spelling_matches(only_for_resources, key) || spelling_matches(for_resources, key);
    if (entity == ACCOUNT_CHANGE__ENTITY__QOS)
        return spelling_matches(for_qos, key);
    return !spelling_matches(only_for_resources, key) && !spelling_matches("PreemptM[ode]", key);
}

static const char **list_at(struct selection *selection, const struct condition *condition)
{
    return (const char **)((char *)selection + condition->offset);
}

static const char **list_for(struct selection *selection, AccountChange__Entity entity, const char *key)
{
    const char **own[] = {&selection->accounts, &selection->users, &selection->qos,
                          &selection->clusters, &selection->users, &selection->resources};
    if (spelling_matches("N[ames]", key))
        return (size_t)entity < COUNT(own) ? own[entity] : NULL;
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++)
        if (spelling_matches(condition->spellings, key))
            return is_condition_of(entity, key) ? list_at(selection, condition) : NULL;
    return NULL;
}

static bool refuse_condition(const Setting *condition, struct error *err)
{
    error_set(err, "Unknown condition: %s=%s", condition->key, condition->value);
    error_hint(err, "put what is to change after the word set");
    return false;
}

bool selection_read(struct arena *arena, AccountChange__Entity entity, Setting *const *where, size_t count,
                    struct selection *selection, struct error *err)
{
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++)
        *list_at(selection, condition) = "";
    for (size_t i = 0; i < count; i++) {
        const char **list = list_for(selection, entity, where[i]->key);
        if (!list)
            return refuse_condition(where[i], err);
        /* An empty value picks the records that have none. */
        *list = arena_printf(arena, "%s%s%s", *list, **list ? "," : "", text_or(where[i]->value, ","));
    }
    return true;
}

/* A listing of accounts takes more, for the users that it shows below them. */
static bool is_condition_of_change(AccountChange__Entity entity, const char *key)
{
    if (entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR)
        return spelling_matches(for_coordinators, key);
    bool is_account = entity == ACCOUNT_CHANGE__ENTITY__ACCOUNT || entity == ACCOUNT_CHANGE__ENTITY__CLUSTER;
    return !is_account || !spelling_matches(only_for_users, key);
}

bool selection_read_change(struct arena *arena, const AccountChange *change, struct selection *selection,
                           struct error *err)
{
    for (size_t i = 0; i < change->n_where; i++)
        if (!is_condition_of_change(change->entity, change->where[i]->key))
            return refuse_condition(change->where[i], err);
    return selection_read(arena, change->entity, change->where, change->n_where, selection, err);
}

bool selection_allows(const char *list, const char *value)
{
    if (!*list)
        return true;
    return *value ? list_has_ignoring_case(list, value) : streq(list, ",");
}

bool selection_allows_id(const char *list, uint32_t id)
{
    SCOPED(buf, text);
    buf_number(&text, id);
    return selection_allows(list, text.data);
}

static bool allows_level(const char *list, const Person *person)
{
    const char *name = record_enum_name(&person__level__descriptor, person ? (int)person->level : 0);
    return selection_allows(list, name) || text_abbreviates(list, name, 1);
}

static bool allows_any(const char *list, const char *values)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, list, ",", &names);
    VEC_EACH (name, &names)
        if (list_has_ignoring_case(values, *name))
            return true;
    return !*list || (!names.count && !*values);
}

/* A name in another case stands for a user only if no one has exactly that name. */
static bool allows_user(const char *list, const struct tree *tree, const char *user)
{
    if (!selection_allows(list, user))
        return false;
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, list, ",", &names);
    VEC_EACH (name, &names)
        if (streq(*name, user) || (strcaseeq(*name, user) && !tree_person(tree, *name)))
            return true;
    return !names.count;
}

static bool allows_qos(const char *list, const struct tree *tree, const Association *association)
{
    SCOPED(buf, has);
    if (*list)
        tree_list_qos(tree, association, &has);
    return allows_any(list, buf_text(&has));
}

bool selects_association(const struct selection *selection, const struct tree *tree, const Association *association)
{
    if (!selection_allows(selection->accounts, association->account) ||
        !allows_user(selection->users, tree, association->user) ||
        !selection_allows(selection->partitions, association->partition) ||
        !selection_allows(selection->parents, association->parent))
        return false;
    const Association *account = tree_account(tree, association->account);
    const Person *person = tree_person(tree, association->user);
    if (!selection_allows(selection->descriptions, account->description) ||
        !selection_allows(selection->organizations, account->organization))
        return false;
    if (!selection_allows(selection->default_accounts, person ? person->default_account : "") ||
        !allows_level(selection->levels, person))
        return false;
    if (!selection_allows(selection->default_wckeys, person ? person->default_wckey : "") ||
        !allows_any(selection->wckeys, person ? person->wckeys : ""))
        return false;
    if (!selection_allows(selection->default_qos, tree_default_qos(tree, association)))
        return false;
    return selection_allows_id(selection->ids, association->id) && allows_qos(selection->qos, tree, association);
}

bool selects_qos(const struct selection *selection, const Qos *qos)
{
    return selection_allows(selection->qos, qos->name) && selection_allows(selection->descriptions, qos->description) &&
           selection_allows_id(selection->ids, qos->id) &&
           selection_allows(selection->preempt_modes, text_or(qos->preempt_mode, "cluster"));
}

bool selects_resource(const struct selection *selection, const Resource *resource)
{
    if ((*selection->clusters && !resource->share_case) || !selection_allows(selection->types, "License"))
        return false;
    if (!selection_allows(selection->resources, resource->name) ||
        !selection_allows(selection->servers, resource->server))
        return false;
    return selection_allows(selection->server_types, resource->server_type) &&
           selection_allows(selection->descriptions, resource->description) &&
           selection_allows_id(selection->ids, resource->id);
}

static bool is_of_kind(const Association *association, AccountChange__Entity entity)
{
    bool is_user = *association->user;
    if (entity == ACCOUNT_CHANGE__ENTITY__CLUSTER)
        return !is_user && !*association->parent;
    return entity == ACCOUNT_CHANGE__ENTITY__ACCOUNT ? !is_user : is_user;
}

void selection_list(const struct selection *selection, const struct tree *tree, AccountChange__Entity entity,
                    struct association_set *set)
{
    for (size_t i = 0; i < tree->record->n_associations; i++) {
        Association *association = tree->record->associations[i];
        if (is_of_kind(association, entity) && selects_association(selection, tree, association))
            VEC_PUSH(set, association);
    }
    tree_sort(tree, set);
}

AccountChange__Entity selection_entity(const struct selection *selection, AccountChange__Entity entity)
{
    bool names_users = selection->users[strspn(selection->users, ",")];
    return entity == ACCOUNT_CHANGE__ENTITY__ACCOUNT && names_users ? ACCOUNT_CHANGE__ENTITY__USER : entity;
}
