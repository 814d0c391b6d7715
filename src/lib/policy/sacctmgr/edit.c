#include "lib/policy/sacctmgr/edit.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/policy/sacctmgr/edit_check.h"
#include "lib/policy/sacctmgr/edit_values.h"
#include "lib/policy/sacctmgr/selection.h"

/* One change under way. */
struct applying {
    struct editor *editor;
    struct tree *tree;
    const AccountChange *change;
    struct selection selection;
    struct error *err;
};

void editor_done(struct editor *editor)
{
    tree_done(&editor->tree);
    arena_done(&editor->arena);
    buf_done(&editor->report);
    buf_done(&editor->warnings);
    words_done(&editor->resets);
}

static bool may_touch(const struct applying *applying, const Association *association)
{
    if (applying->editor->level)
        return true;
    if (applying->editor->ignores_coordinators)
        return REFUSE(applying->err, ERR_ACCESS_DENIED,
                      "only an operator can do this, since slurmdbd.conf has DisableCoordDBD");
    const Person *caller = tree_person(applying->tree, applying->editor->caller);
    if (caller && tree_is_within(applying->tree, association, caller->coordinates))
        return true;
    return REFUSE(applying->err, ERR_ACCESS_DENIED,
                  "only an operator, or a coordinator of the account above, can do this");
}

/* A coordinator may not loosen what binds the account that they were given. */
static bool may_edit(const struct applying *applying, const Association *association)
{
    return may_touch(applying, association ? tree_parent(applying->tree, association) : NULL);
}

static void report(const struct applying *applying, const char *heading, const char *name,
                   const Association *association)
{
    struct editor *editor = applying->editor;
    editor->changes++;
    if (applying->change->verb == ACCOUNT_CHANGE__VERB__LOAD)
        return;
    if (!strstr(buf_text(&editor->report), heading))
        buf_printf(&editor->report, " %s\n", heading);
    if (!association)
        buf_printf(&editor->report, "  %s\n", name);
    else
        buf_printf(&editor->report, "  C = %-10s A = %-20s%s%s%s%s\n", editor->cluster->settings.name,
                   association->account, *association->user ? " U = " : "", association->user,
                   *association->partition ? " P = " : "", association->partition);
}

/* Any of the records may be NULL. */
static bool set_all(const struct applying *applying, Association *association, Person *person, Qos *qos)
{
    for (size_t i = 0; i < applying->change->n_set; i++) {
        const Setting *setting = applying->change->set[i];
        bool known = false;
        if (person && !edit_person(applying->editor, person, setting, &known, applying->err))
            return false;
        if (association && !known && !edit_association(applying->editor, association, setting, &known, applying->err))
            return false;
        if (qos && !edit_qos(applying->editor, qos, setting, &known, applying->err))
            return false;
        if (!known) {
            error_set(applying->err, "Unknown option: %s=%s", setting->key, setting->value);
            error_hint(applying->err, "sacctmgr --help lists what can be set");
            return false;
        }
    }
    return true;
}

static bool check_parent(const struct applying *applying, const Association *account)
{
    const Association *above = tree_parent(applying->tree, account);
    if (streq(account->account, ROOT))
        return !*account->parent || FAIL(applying->err, "The root account cannot have a parent");
    if (!above)
        return FAIL(applying->err, "No parent account '%s' on cluster '%s'", account->parent,
                    applying->editor->cluster->settings.name);
    while (above && above != account)
        above = tree_parent(applying->tree, above);
    if (above)
        return FAIL(applying->err, "Account '%s' cannot lie below itself", account->account);
    return true;
}

static bool add_account(const struct applying *applying, const char *name)
{
    Association *account = tree_account(applying->tree, name);
    if (account && applying->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (!edit_check_name("an account", name, applying->err))
        return false;
    if (account && !may_edit(applying, account)) /* where it lies now; where it is to lie is checked below */
        return false;
    if (!account) {
        account = tree_add_association(applying->tree, name, "", "");
        record_set_text(&account->parent, ROOT);
        record_set_text(&account->description, account->account);
    }
    if (!set_all(applying, account, NULL, NULL) || !check_parent(applying, account) || !may_edit(applying, account))
        return false;
    if (!*account->organization)
        record_set_text(&account->organization, streq(account->parent, ROOT) ? account->account : account->parent);
    report(applying, "Adding Account(s)", account->account, NULL);
    return true;
}

static void drop_associations(struct tree *tree, const struct association_set *doomed)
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

/* The place that a user's first job made gives way to the first that an administrator makes. */
static void drop_implicit(struct tree *tree, Person *person)
{
    Association *implicit = tree_find(tree, ROOT, person->name, "");
    if (!implicit || !implicit->implicit)
        return;
    drop_associations(tree, &(struct association_set){&implicit, 1});
    record_set_text(&person->default_account, "");
}

static bool add_user_association(const struct applying *applying, Person *person, const char *account,
                                 const char *partition)
{
    Association *place = tree_find(applying->tree, account, person->name, partition);
    if (!tree_account(applying->tree, account))
        return FAIL(applying->err, "This account '%s' doesn't exist", account);
    if (place && !place->implicit && applying->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (*partition && !edit_check_name("a partition", partition, applying->err))
        return false;
    if (!place) {
        drop_implicit(applying->tree, person);
        place = tree_add_association(applying->tree, account, person->name, partition);
    }
    place->implicit = false;
    if (!*person->default_account)
        record_set_text(&person->default_account, place->account);
    report(applying, "Adding Association(s)", NULL, place);
    return may_edit(applying, place) && set_all(applying, place, person, NULL);
}

static bool add_user(const struct applying *applying, const char *name)
{
    SCOPED(words, accounts);
    SCOPED(words, partitions);
    const char *list = applying->selection.accounts;
    for (size_t i = 0; i < applying->change->n_set; i++)
        if (!*list && text_abbreviates(applying->change->set[i]->key, "DefaultAccount", 8))
            list = applying->change->set[i]->value;
    text_split(&applying->editor->arena, list, ",", &accounts);
    text_split(&applying->editor->arena, applying->selection.partitions, ",", &partitions);
    if (!partitions.count)
        VEC_PUSH(&partitions, "");
    if (!accounts.count)
        return FAIL_HINTED(applying->err, "Need name of account to add user to", "write Account=NAME");
    if (!edit_check_name("a user", name, applying->err))
        return false;
    Person *person = tree_person(applying->tree, name);
    if (!person) {
        person = tree_add_person(applying->tree, name);
        report(applying, "Adding User(s)", name, NULL);
    }
    const char *old_default = arena_strdup(&applying->editor->arena, person->default_account);
    const Association *default_place = tree_find(applying->tree, old_default, name, "");
    bool was_chosen = *old_default && !(default_place && default_place->implicit);
    VEC_EACH (account, &accounts)
        VEC_EACH (partition, &partitions)
            if (!add_user_association(applying, person, *account, *partition))
                return false;
    if (!was_chosen || streq(old_default, person->default_account) || streq(name, applying->editor->caller))
        return true;
    return may_touch(applying, tree_account(applying->tree, old_default)); /* which would lose the user's jobs */
}

static bool add_qos(const struct applying *applying, const char *name)
{
    Qos *qos = tree_qos(applying->tree, name);
    if (qos && applying->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (!may_touch(applying, NULL) || !edit_check_name("a QOS", name, applying->err))
        return false;
    if (!qos)
        qos = tree_add_qos(applying->tree, name);
    report(applying, "Adding QOS(s)", qos->name, NULL);
    return set_all(applying, NULL, NULL, qos);
}

static bool change_coordinator(const struct applying *applying, const char *name)
{
    SCOPED(words, accounts);
    bool adds = applying->change->verb != ACCOUNT_CHANGE__VERB__DELETE;
    Person *person = tree_person(applying->tree, name);
    text_split(&applying->editor->arena, applying->selection.accounts, ",", &accounts);
    if (!person)
        return FAIL(applying->err, "There is no user '%s'", name);
    if (!accounts.count)
        return FAIL(applying->err, "Need name of account");
    VEC_EACH (entry, &accounts) {
        SCOPED(buf, list);
        const Association *account = tree_account(applying->tree, *entry);
        if (!account)
            return FAIL(applying->err, "This account '%s' doesn't exist", *entry);
        if (!may_touch(applying, account))
            return false;
        buf_puts(&list, person->coordinates);
        list_change(&list, arena_printf(&applying->editor->arena, "%c%s", adds ? '+' : '-', account->account));
        if (!streq(buf_text(&list), person->coordinates))
            report(applying, adds ? "Adding Coordinator User(s)" : "Removed Coordinators", name, NULL);
        record_set_text(&person->coordinates, buf_text(&list));
    }
    return true;
}

static bool for_each_name(const struct applying *applying, const char *list,
                          bool (*act)(const struct applying *, const char *))
{
    SCOPED(words, names);
    text_split(&applying->editor->arena, list, ",", &names);
    VEC_EACH (name, &names)
        if (!act(applying, *name))
            return false;
    if (!names.count)
        return FAIL(applying->err, "Need a name");
    return true;
}

static bool is_of_kind(const Association *association, AccountChange__Entity entity)
{
    bool is_user = *association->user;
    if (entity == ACCOUNT_CHANGE__ENTITY__CLUSTER)
        return !is_user && !*association->parent;
    return entity == ACCOUNT_CHANGE__ENTITY__ACCOUNT ? !is_user : is_user;
}

static void select_associations(const struct applying *applying, struct association_set *set)
{
    AccountChange__Entity entity = applying->change->entity;
    for (size_t i = 0; i < applying->tree->record->n_associations; i++) {
        Association *association = applying->tree->record->associations[i];
        if (is_of_kind(association, entity) && selects_association(&applying->selection, applying->tree, association))
            VEC_PUSH(set, association);
    }
}

/* Anyone may choose among their own accounts. */
static bool sets_own_default(const struct applying *applying, const Association *association)
{
    return streq(association->user, applying->editor->caller) && applying->change->n_set == 1 &&
           text_abbreviates(applying->change->set[0]->key, "DefaultAccount", 8);
}

static bool modify_associations(const struct applying *applying)
{
    SCOPED(association_set, set);
    select_associations(applying, &set);
    VEC_EACH (entry, &set) {
        Association *association = *entry;
        bool own = sets_own_default(applying, association);
        bool is_user = *association->user;
        if (!own && !may_edit(applying, association))
            return false;
        if (!set_all(applying, association, tree_person(applying->tree, association->user), NULL))
            return false;
        /* The account may have moved, so the caller needs the right to its new place too. */
        if (!is_user && (!check_parent(applying, association) || !may_edit(applying, association)))
            return false;
        if (own)
            applying->editor->own_defaults++;
        else
            association->implicit = false;
        report(applying, is_user ? "Modified user associations..." : "Modified account associations...", NULL,
               association);
    }
    return true;
}

static bool delete_associations(const struct applying *applying)
{
    SCOPED(association_set, set);
    SCOPED(buf, accounts);
    select_associations(applying, &set);
    VEC_EACH (entry, &set) {
        if (streq((*entry)->account, ROOT) && streq(text_or((*entry)->user, ROOT), ROOT))
            return FAIL(applying->err, "The root account and its user cannot be deleted");
        if (!may_edit(applying, *entry))
            return false;
        report(applying, *(*entry)->user ? "Deleting user associations..." : "Deleting accounts...", NULL, *entry);
        if (!*(*entry)->user)
            buf_printf(&accounts, "%s,", (*entry)->account);
    }
    for (size_t i = 0; accounts.size && i < applying->tree->record->n_associations; i++) {
        Association *other = applying->tree->record->associations[i];
        if (*other->user && list_has(accounts.data, other->account))
            VEC_PUSH(&set, other);
        if (*other->parent && list_has(accounts.data, other->parent) && !list_has(accounts.data, other->account))
            return FAIL(applying->err, "Account '%s' has the account '%s' below it; move or delete that first",
                        other->parent, other->account);
    }
    drop_associations(applying->tree, &set);
    return true;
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

static void delete_qos(const struct applying *applying, size_t index)
{
    Accounts *record = applying->tree->record;
    Qos *qos = record->qos[index];
    memmove(record->qos + index, record->qos + index + 1, (--record->n_qos - index) * sizeof(Qos *));
    for (size_t i = 0; i < record->n_associations; i++)
        strike_name(&applying->editor->arena, &record->associations[i]->qos, qos->name);
    for (size_t i = 0; i < record->n_qos; i++)
        strike_name(&applying->editor->arena, &record->qos[i]->preempts, qos->name);
    record_free(qos);
    tree_index(applying->tree, record);
}

static bool change_qos(const struct applying *applying)
{
    bool deletes = applying->change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    for (size_t i = applying->tree->record->n_qos; i--;) {
        Qos *qos = applying->tree->record->qos[i];
        if (!selects_qos(&applying->selection, qos))
            continue;
        if (!may_touch(applying, NULL) || !set_all(applying, NULL, NULL, qos))
            return false;
        if (deletes && streq(qos->name, DEFAULT_QOS))
            return FAIL(applying->err, "The QOS '" DEFAULT_QOS "' cannot be deleted");
        report(applying, deletes ? "Deleting QOS(s)..." : "Modified qos...", qos->name, NULL);
        if (deletes)
            delete_qos(applying, i);
    }
    return true;
}

static bool add(const struct applying *applying)
{
    switch (applying->change->entity) {
    case ACCOUNT_CHANGE__ENTITY__ACCOUNT:
        return for_each_name(applying, applying->selection.accounts, add_account);
    case ACCOUNT_CHANGE__ENTITY__USER:
        return for_each_name(applying, applying->selection.users, add_user);
    case ACCOUNT_CHANGE__ENTITY__QOS:
        return for_each_name(applying, applying->selection.qos, add_qos);
    default: /* The cluster is always there, and scripts that set one up begin by adding it. */
        applying->editor->changes++;
        return may_touch(applying, NULL) && modify_associations(applying);
    }
}

bool editor_apply(struct editor *editor, const AccountChange *change, struct error *err)
{
    struct applying applying = {.editor = editor, .tree = &editor->tree, .change = change, .err = err};
    bool deletes = change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    const char *cluster = editor->cluster->settings.name;
    if (!selection_read(&editor->arena, change->entity, change->where, change->n_where, &applying.selection, err))
        return false;
    if (*applying.selection.clusters && !list_has_ignoring_case(applying.selection.clusters, cluster))
        return FAIL(err, "There is no cluster '%s'; this one is '%s'", applying.selection.clusters, cluster);
    if (change->n_set && (deletes || change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR))
        return FAIL(err, "Unknown option: %s=%s", change->set[0]->key, change->set[0]->value);
    if (change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR)
        return for_each_name(&applying, applying.selection.users, change_coordinator);
    if (!deletes && change->verb != ACCOUNT_CHANGE__VERB__MODIFY)
        return add(&applying);
    if (deletes && (!change->n_where || change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER))
        return FAIL(err, "Say which accounts, users or QOS to delete");
    if (!deletes && !change->n_set)
        return FAIL(err, "You didn't give me anything to set");
    if (change->entity == ACCOUNT_CHANGE__ENTITY__QOS)
        return change_qos(&applying);
    return deletes ? delete_associations(&applying) : modify_associations(&applying);
}

bool editor_finish(struct editor *editor, struct error *err)
{
    if (editor->changes > editor->own_defaults) /* which has every job's account and QOS checked from now on */
        editor->tree.record->in_use = true;
    return edit_check_accounts(editor, err);
}

Accounts *accounts_from_dump(const struct cluster *cluster, const char *text, struct error *err)
{
    SCOPED(editor, editor);
    struct account_changes changes = {0};
    Accounts *accounts = accounts_new();
    const char *name;
    accounts->in_use = true;
    editor = (struct editor){.cluster = cluster, .caller = ROOT, .level = PERSON__LEVEL__Administrator};
    tree_index(&editor.tree, accounts);
    bool ok = dump_read(&editor.arena, text, &changes, &name, err);
    VEC_EACH (change, &changes)
        ok = ok && editor_apply(&editor, *change, err);
    VEC_FREE(&changes);
    if (ok && editor_finish(&editor, err))
        return accounts;
    record_free(accounts);
    return NULL;
}
