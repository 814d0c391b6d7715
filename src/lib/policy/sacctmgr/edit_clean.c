#include "lib/policy/sacctmgr/edit_clean.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/edit_delete.h"
#include "lib/policy/sacctmgr/edit_rights.h"

bool change_cleans(const AccountChange *change)
{
    return change->verb == ACCOUNT_CHANGE__VERB__DELETE && change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER &&
           change->n_where == 1 && streq(change->where[0]->key, CLEAN_KEY);
}

static Association *blank_association(const Association *old, bool keeps_description)
{
    Association *blank = record_new(&association__descriptor);
    blank->id = old->id;
    blank->shares = 1;
    blank->implicit = old->implicit;
    record_set_text(&blank->account, old->account);
    record_set_text(&blank->user, old->user);
    record_set_text(&blank->partition, old->partition);
    record_set_text(&blank->parent, *old->parent ? ROOT : "");
    record_set_text(&blank->description, keeps_description || *old->user ? old->description : old->account);
    record_set_text(&blank->organization, keeps_description ? old->organization : "");
    return blank;
}

static void clean_associations(struct editor *editor, bool with_accounts)
{
    Accounts *record = editor->tree.record;
    for (Association **entry = record->associations; entry < record->associations + record->n_associations; entry++) {
        Association *old = *entry;
        bool is_root = streq(old->account, ROOT) && streq(text_or(old->user, ROOT), ROOT);
        *entry = blank_association(old, is_root || !with_accounts);
        if (is_root && !*old->user)
            record_set_text(&(*entry)->qos, DEFAULT_QOS);
        if (!is_root && !old->implicit)
            map_put(&editor->stale_associations, &old->id, sizeof(old->id), *entry);
        record_free(old);
    }
}

static void clean_qos(struct editor *editor)
{
    Accounts *record = editor->tree.record;
    for (Qos **entry = record->qos; entry < record->qos + record->n_qos; entry++) {
        Qos *old = *entry, *blank = record_new(&qos__descriptor);
        blank->id = old->id;
        blank->usage_factor = 1;
        record_set_text(&blank->name, old->name);
        record_set_text(&blank->description, old->name);
        if (!streq(old->name, DEFAULT_QOS))
            map_put(&editor->stale_qos, &old->id, sizeof(old->id), blank);
        record_free(old);
        *entry = blank;
    }
}

static void clean_person(Person *person)
{
    if (!streq(person->name, ROOT))
        person->level = PERSON__LEVEL__None;
    record_set_text(&person->coordinates, "");
    record_set_text(&person->wckeys, "");
    record_set_text(&person->default_wckey, "");
}

bool clean_begin(const struct applying *applying)
{
    SCOPED(words, kinds);
    struct editor *editor = applying->editor;
    const char *also = applying->change->where[0]->value;
    if (!may_administer(applying, "load with clean"))
        return false;
    text_split(&editor->arena, also, ",", &kinds);
    VEC_EACH (kind, &kinds)
        if (!list_has_ignoring_case("account,qos,user", *kind))
            return FAIL_HINTED(applying->err, "Unknown option to clean", "write some of account, qos and user");
    clean_associations(editor, list_has_ignoring_case(also, "account"));
    if (list_has_ignoring_case(also, "qos"))
        clean_qos(editor);
    for (size_t i = 0; list_has_ignoring_case(also, "user") && i < editor->tree.record->n_people; i++)
        clean_person(editor->tree.record->people[i]);
    tree_index(&editor->tree, editor->tree.record);
    editor->changes++;
    return true;
}

void clean_spare_association(struct editor *editor, const Association *association)
{
    map_take(&editor->stale_associations, &association->id, sizeof(association->id));
}

void clean_spare_qos(struct editor *editor, const Qos *qos)
{
    map_take(&editor->stale_qos, &qos->id, sizeof(qos->id));
}

static bool is_stale(const struct editor *editor, const Association *association)
{
    return map_get(&editor->stale_associations, &association->id, sizeof(association->id));
}

bool clean_finish(struct editor *editor, struct error *err)
{
    SCOPED(association_set, doomed);
    Accounts *record = editor->tree.record;
    for (size_t i = 0; editor->stale_associations.count && i < record->n_associations; i++) {
        Association *association = record->associations[i];
        const Association *parent = tree_parent(&editor->tree, association);
        if (is_stale(editor, association))
            VEC_PUSH(&doomed, association);
        else if (parent && is_stale(editor, parent))
            return FAIL(err, "The file has something below the account '%s', but not that account", parent->account);
    }
    if (doomed.count)
        drop_associations(&editor->tree, &doomed);
    for (size_t i = record->n_qos; i--;)
        if (map_get(&editor->stale_qos, &record->qos[i]->id, sizeof(uint32_t)))
            drop_qos(editor, record->qos[i]);
    return true;
}
