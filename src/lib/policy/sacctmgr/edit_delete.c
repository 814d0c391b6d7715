#include "lib/policy/sacctmgr/edit_delete.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/edit_report.h"
#include "lib/policy/sacctmgr/edit_rights.h"

void drop_associations(struct tree *tree, const struct association_set *doomed)
{
    Accounts *record = tree->record;
    size_t kept = 0;
    VEC_EACH (association, doomed)
        (*association)->id = 0;
    for (size_t i = 0; i < record->n_associations; i++) {
        if (record->associations[i]->id)
            record->associations[kept++] = record->associations[i];
        else
            record_free(record->associations[i]);
    }
    record->n_associations = kept;
    tree_index(tree, record);
}

static void strike_name(struct arena *arena, char **field, const char *name)
{
    SCOPED(words, entries);
    SCOPED(buf, kept);
    text_split(arena, *field, ",", &entries);
    VEC_EACH (entry, &entries)
        if (!streq(*entry + (strchr("+-", **entry) != NULL), name))
            buf_printf(&kept, "%s%s", kept.size ? "," : "", *entry);
    record_set_text(field, buf_text(&kept));
}

void drop_qos(struct editor *editor, Qos *qos)
{
    Accounts *record = editor->tree.record;
    size_t index = 0;
    while (record->qos[index] != qos)
        index++;
    memmove(record->qos + index, record->qos + index + 1, (--record->n_qos - index) * sizeof(Qos *));
    for (size_t i = 0; i < record->n_associations; i++)
        strike_name(&editor->arena, &record->associations[i]->qos, qos->name);
    for (size_t i = 0; i < record->n_qos; i++)
        strike_name(&editor->arena, &record->qos[i]->preempts, qos->name);
    record_free(qos);
    tree_index(&editor->tree, record);
}

/* Those who are in no account but the chosen ones. */
static void list_leavers(const struct tree *tree, const struct association_set *set, struct words *users)
{
    SCOPED(map, going);
    SCOPED(map, settled);
    VEC_EACH (place, set)
        map_put(&going, &(*place)->id, sizeof(uint32_t), *place);
    for (size_t i = 0; i < tree->record->n_associations; i++)
        if (!map_get(&going, &tree->record->associations[i]->id, sizeof(uint32_t)))
            map_put_text(&settled, tree->record->associations[i]->user, tree->record);
    VEC_EACH (place, set) {
        if (!map_get_text(&settled, (*place)->user))
            VEC_PUSH(users, (*place)->user);
        map_put_text(&settled, (*place)->user, tree->record);
    }
    VEC_SORT(users, compare_texts);
}

static void report_users(const struct applying *applying, const struct association_set *set)
{
    enum { NARROW_ACCOUNT = 10 };
    SCOPED(words, leavers);
    const struct selection *selection = &applying->selection;
    list_leavers(applying->tree, set, &leavers);
    bool names_users = applying->change->entity == ACCOUNT_CHANGE__ENTITY__USER;
    if (names_users && !*selection->accounts && !*selection->clusters && !*selection->partitions && !*selection->ids &&
        !*selection->qos) {
        report_names(applying, "Deleting users...", &leavers);
        return;
    }
    buf_printf(&applying->editor->report, " Deleting %s associations...\n", names_users ? "user" : "account");
    VEC_EACH (place, set)
        report_association(applying, *place, NARROW_ACCOUNT);
    report_names(applying, "Deleting users (No Associations)...", &leavers);
}

static void report_accounts(const struct applying *applying, const struct association_set *set)
{
    struct buf *out = &applying->editor->report;
    bool names_cluster = *applying->selection.clusters;
    buf_puts(out, names_cluster ? " Deleting account associations...\n" : " Deleting accounts...\n");
    VEC_EACH (account, set) {
        if (names_cluster)
            buf_printf(out, "  C = %-10s A = %s of %s\n", applying->editor->cluster->settings.name, (*account)->account,
                       (*account)->parent);
        else
            buf_printf(out, "  %s\n", (*account)->account);
    }
}

/* Their users go with them. An account below them must be named too. */
static bool add_members(const struct applying *applying, struct association_set *set)
{
    SCOPED(map, accounts);
    VEC_EACH (account, set)
        map_put_text(&accounts, (*account)->account, *account);
    for (size_t i = 0; i < applying->tree->record->n_associations; i++) {
        Association *other = applying->tree->record->associations[i];
        if (*other->user && map_get_text(&accounts, other->account))
            VEC_PUSH(set, other);
        if (map_get_text(&accounts, other->parent) && !map_get_text(&accounts, other->account))
            return FAIL(applying->err, "Account '%s' has the account '%s' below it; move or delete that first",
                        other->parent, other->account);
    }
    return true;
}

bool delete_associations(const struct applying *applying)
{
    SCOPED(association_set, set);
    AccountChange__Entity entity = selection_entity(&applying->selection, applying->change->entity);
    selection_list(&applying->selection, applying->tree, entity, &set);
    VEC_EACH (entry, &set) {
        if (streq((*entry)->account, ROOT) && streq(text_or((*entry)->user, ROOT), ROOT))
            return FAIL(applying->err, "You are not allowed to remove the root account, or its user root.");
        if (!may_edit(applying, *entry))
            return false;
    }
    applying->editor->changes += set.count;
    applying->editor->has_deleted = true;
    if (!set.count) {
        buf_puts(&applying->editor->report, " Nothing deleted\n");
    } else if (entity == ACCOUNT_CHANGE__ENTITY__USER) {
        report_users(applying, &set);
    } else {
        report_accounts(applying, &set);
        if (!add_members(applying, &set))
            return false;
    }
    drop_associations(applying->tree, &set);
    return true;
}
