#include "lib/policy/sacctmgr/selection.h"

#include "lib/model/record.h"

static const struct condition {
    const char *name;
    size_t shortest, offset;
} conditions[] = {
    {"Accounts", 2, offsetof(struct selection, accounts)},
    {"Acct", 4, offsetof(struct selection, accounts)},
    {"AdminLevel", 2, offsetof(struct selection, levels)},
    {"Clusters", 1, offsetof(struct selection, clusters)},
    {"DefaultAccount", 8, offsetof(struct selection, default_accounts)},
    {"DefaultQOS", 8, offsetof(struct selection, default_qos)},
    {"Descriptions", 3, offsetof(struct selection, descriptions)},
    {"IDs", 1, offsetof(struct selection, ids)},
    {"Organizations", 1, offsetof(struct selection, organizations)},
    {"Parents", 4, offsetof(struct selection, parents)},
    {"Partitions", 3, offsetof(struct selection, partitions)},
    {"QosLevel", 1, offsetof(struct selection, qos)},
    {"Users", 1, offsetof(struct selection, users)},
};

static const char **list_for(struct selection *selection, AccountChange__Entity entity, const char *key)
{
    const char **own[] = {&selection->accounts, &selection->users, &selection->qos, &selection->clusters,
                          &selection->users};
    if (text_abbreviates(key, "Names", 1))
        return (size_t)entity < COUNT(own) ? own[entity] : NULL;
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++)
        if (text_abbreviates(key, condition->name, condition->shortest))
            return (const char **)((char *)selection + condition->offset);
    return NULL;
}

bool selection_read(struct arena *arena, AccountChange__Entity entity, Setting *const *where, size_t count,
                    struct selection *selection, struct error *err)
{
    *selection = (struct selection){
        .accounts = "",
        .users = "",
        .partitions = "",
        .parents = "",
        .qos = "",
        .ids = "",
        .clusters = "",
        .descriptions = "",
        .organizations = "",
        .default_accounts = "",
        .levels = "",
        .default_qos = "",
    };
    for (size_t i = 0; i < count; i++) {
        const char **list = list_for(selection, entity, where[i]->key);
        if (!list) {
            error_set(err, "Unknown condition: %s=%s", where[i]->key, where[i]->value);
            error_hint(err, "put what is to change after the word set");
            return false;
        }
        /* An empty value picks the records that have none. */
        *list = arena_printf(arena, "%s%s%s", *list, **list ? "," : "", text_or(where[i]->value, ","));
    }
    return true;
}

static bool allows(const char *list, const char *value)
{
    if (!*list)
        return true;
    return *value ? list_has_ignoring_case(list, value) : streq(list, ",");
}

static bool allows_id(const char *list, uint32_t id)
{
    SCOPED(buf, text);
    buf_number(&text, id);
    return allows(list, text.data);
}

static bool allows_level(const char *list, const Person *person)
{
    const char *name = record_enum_name(&person__level__descriptor, person ? (int)person->level : 0);
    return allows(list, name) || text_abbreviates(list, name, 1);
}

static bool allows_qos(const char *list, const struct tree *tree, const Association *association)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, has);
    text_split(&arena, list, ",", &names);
    if (names.count)
        tree_list_qos(tree, association, &has);
    VEC_EACH (name, &names)
        if (list_has_ignoring_case(buf_text(&has), *name))
            return true;
    return !names.count;
}

bool selects_association(const struct selection *selection, const struct tree *tree, const Association *association)
{
    if (!allows(selection->accounts, association->account) || !allows(selection->users, association->user) ||
        !allows(selection->partitions, association->partition) || !allows(selection->parents, association->parent))
        return false;
    const Association *account = tree_account(tree, association->account);
    const Person *person = tree_person(tree, association->user);
    if (!allows(selection->descriptions, account->description) ||
        !allows(selection->organizations, account->organization))
        return false;
    if (!allows(selection->default_accounts, person ? person->default_account : "") ||
        !allows_level(selection->levels, person))
        return false;
    if (!allows(selection->default_qos, tree_default_qos(tree, association)))
        return false;
    return allows_id(selection->ids, association->id) && allows_qos(selection->qos, tree, association);
}

bool selects_qos(const struct selection *selection, const Qos *qos)
{
    return allows(selection->qos, qos->name) && allows(selection->descriptions, qos->description) &&
           allows_id(selection->ids, qos->id);
}
