#include "lib/policy/sacctmgr/edit_check.h"

#include "lib/model/record.h"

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
    const char *default_qos = tree_default_qos(&editor->tree, association);
    tree_list_qos(&editor->tree, association, &allowed);
    if (!check_qos_names(editor, association->qos, err))
        return false;
    if (!*default_qos || list_has(buf_text(&allowed), default_qos) ||
        (!*association->user && !*association->default_qos))
        return true;
    association_describe(&who, association);
    error_set(err, "The default QOS of %s would be '%s', which it could not use", who.data, default_qos);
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
            if (editor->has_deleted)
                error_lead(err, "Error with request: You can not remove the default account of a user");
            return false;
        }
    }
    tree_index(&editor->tree, record);
    return true;
}

bool edit_check_accounts(struct editor *editor, struct error *err)
{
    Accounts *record = editor->tree.record;

    for (size_t i = 0; i < record->n_qos; i++)
        if (!check_qos_names(editor, record->qos[i]->preempts, err) || !check_preemption(editor, record->qos[i], err))
            return false;
    for (size_t i = 0; i < record->n_associations; i++)
        if (!check_association(editor, record->associations[i], err))
            return false;
    return settle_people(editor, err);
}
