/* Choosing records, and checking that the accounts hang together. */
#include "lib/model/record.h"
#include "lib/policy/sacctmgr/edit.h"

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
    return !*list || (*value ? list_has_ignoring_case(list, value) : streq(list, ","));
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
    return allows(selection->descriptions, account->description) &&
           allows(selection->organizations, account->organization) && allows_id(selection->ids, association->id) &&
           allows(selection->default_accounts, person ? person->default_account : "") &&
           allows(selection->default_qos, tree_default_qos(tree, association)) &&
           allows_level(selection->levels, person) && allows_qos(selection->qos, tree, association);
}

bool selects_qos(const struct selection *selection, const Qos *qos)
{
    return allows(selection->qos, qos->name) && allows(selection->descriptions, qos->description) &&
           allows_id(selection->ids, qos->id);
}

static bool check_qos_names(struct editor *editor, const char *list, struct error *err)
{
    SCOPED(words, names);
    SCOPED(buf, known);
    const Accounts *record = editor->tree.record;
    text_split(&editor->arena, list, ",", &names);
    VEC_EACH (entry, &names) {
        const char *name = *entry + (strchr("+-", **entry) != NULL);
        if (tree_qos(&editor->tree, name))
            continue;
        for (size_t i = 0; i < record->n_qos; i++)
            buf_printf(&known, "%s%s", i ? "," : "", record->qos[i]->name);
        error_set(err, "You gave a bad qos '%s'. Valid QOS's are %s", name, buf_text(&known));
        error_hint(err, "`sacctmgr add qos %s` makes it", name);
        return false;
    }
    return true;
}

static bool check_association(struct editor *editor, const Association *association, struct error *err)
{
    SCOPED(buf, allowed);
    SCOPED(buf, who);
    const char *usual = tree_default_qos(&editor->tree, association);
    tree_list_qos(&editor->tree, association, &allowed);
    if (!check_qos_names(editor, association->qos, err))
        return false;
    if (!*usual || list_has(buf_text(&allowed), usual) || (!*association->user && !*association->default_qos))
        return true;
    association_describe(&who, association);
    error_set(err, "The default QOS of %s would be '%s', which it could not use", who.data, usual);
    error_hint(err, "it could use %s; set QOS and DefaultQOS together", text_or(buf_text(&allowed), "none"));
    return false;
}

/* Otherwise two jobs could put each other out for ever. */
static bool check_preemption(struct editor *editor, const Qos *qos, struct error *err)
{
    SCOPED(words, todo);
    SCOPED(map, seen);
    text_split(&editor->arena, qos->preempts, ",", &todo);
    while (todo.count) {
        Qos *next = tree_qos(&editor->tree, todo.items[--todo.count]);
        if (next == qos)
            return FAIL(err, "QOS Preemption loop detected: '%s' would preempt itself", qos->name);
        if (next && !map_get_text(&seen, next->name)) {
            map_put_text(&seen, next->name, next);
            text_split(&editor->arena, next->preempts, ",", &todo);
        }
    }
    return true;
}

static void forget_lost_accounts(struct editor *editor, Person *person)
{
    SCOPED(words, names);
    SCOPED(buf, kept);
    text_split(&editor->arena, person->coordinates, ",", &names);
    VEC_EACH (name, &names)
        if (tree_account(&editor->tree, *name))
            buf_printf(&kept, "%s%s", kept.size ? "," : "", *name);
    record_set_text(&person->coordinates, buf_text(&kept));
}

/* A user who is in no account is gone. */
static bool settle_people(struct editor *editor, struct error *err)
{
    SCOPED(map, placed);
    SCOPED(map, at_home);
    Accounts *record = editor->tree.record;
    for (size_t i = 0; i < record->n_associations; i++) {
        Association *association = record->associations[i];
        const Person *person = tree_person(&editor->tree, association->user);
        map_put_text(&placed, association->user, association);
        if (person && streq(person->default_account, association->account))
            map_put_text(&at_home, association->user, association);
    }
    for (size_t i = record->n_people; i--;) {
        Person *person = record->people[i];
        forget_lost_accounts(editor, person);
        if (!map_get_text(&placed, person->name)) {
            record->people[i] = record->people[--record->n_people];
            record_free(person);
        } else if (!map_get_text(&at_home, person->name)) {
            error_set(err, "The default account of user '%s' would be '%s', which they would not be in", person->name,
                      person->default_account);
            error_hint(err, "give them a DefaultAccount that they are in first");
            return false;
        }
    }
    tree_index(&editor->tree, record);
    return true;
}

bool editor_finish(struct editor *editor, struct error *err)
{
    Accounts *record = editor->tree.record;
    if (editor->changes > editor->own_defaults) /* which has every job's account and QOS checked from now on */
        record->in_use = true;
    for (size_t i = 0; i < record->n_qos; i++)
        if (!check_qos_names(editor, record->qos[i]->preempts, err) || !check_preemption(editor, record->qos[i], err))
            return false;
    for (size_t i = 0; i < record->n_associations; i++)
        if (!check_association(editor, record->associations[i], err))
            return false;
    return settle_people(editor, err);
}
