#include "lib/policy/sacctmgr/edit.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/dump.h"
#include "lib/policy/sacctmgr/edit_check.h"
#include "lib/policy/sacctmgr/edit_clean.h"
#include "lib/policy/sacctmgr/edit_delete.h"
#include "lib/policy/sacctmgr/edit_report.h"
#include "lib/policy/sacctmgr/edit_resources.h"
#include "lib/policy/sacctmgr/edit_rights.h"
#include "lib/policy/sacctmgr/edit_values.h"

/* Each of a change's keys is looked up again for each record that it chooses. */
enum { MAX_KEYS = 256 };

void editor_done(struct editor *editor)
{
    tree_done(&editor->tree);
    arena_done(&editor->arena);
    buf_done(&editor->report);
    buf_done(&editor->warnings);
    words_done(&editor->resets);
    map_done(&editor->stale_associations);
    map_done(&editor->stale_qos);
}

static bool is_load(const struct applying *applying)
{
    return applying->change->verb == ACCOUNT_CHANGE__VERB__LOAD;
}

static void tell(const struct applying *applying, const char *lines)
{
    if (!is_load(applying))
        buf_puts(&applying->editor->report, lines);
}

/* The kinds of record whose keys the change can set. */
static unsigned takers_of(const AccountChange *change)
{
    switch (change->verb == ACCOUNT_CHANGE__VERB__DELETE ? ACCOUNT_CHANGE__ENTITY__COORDINATOR : change->entity) {
    case ACCOUNT_CHANGE__ENTITY__ACCOUNT:
    case ACCOUNT_CHANGE__ENTITY__CLUSTER:
        return OF_PLACE | OF_SUBACCOUNT | OF_ACCOUNT;
    case ACCOUNT_CHANGE__ENTITY__USER:
        return OF_PLACE | OF_PERSON;
    case ACCOUNT_CHANGE__ENTITY__QOS:
        return OF_QOS;
    case ACCOUNT_CHANGE__ENTITY__RESOURCE:
        return OF_RESOURCE;
    default:
        return 0;
    }
}

static struct assignment nth_assignment(const struct applying *applying, size_t index, unsigned takers)
{
    return assignment_of(applying->editor, applying->change->set[index], takers, applying->err);
}

static bool check_keys(const struct applying *applying)
{
    const AccountChange *change = applying->change;
    if (change->n_set > MAX_KEYS)
        return FAIL(applying->err, "A change can set at most %d keys", MAX_KEYS);
    for (size_t i = 0; i < change->n_set; i++) {
        struct assignment edit = nth_assignment(applying, i, takers_of(change));
        if (edit.key == EDIT_UNKNOWN || (edit.key == EDIT_NEW_NAME && change->verb != ACCOUNT_CHANGE__VERB__MODIFY))
            return assignment_refuse_key(applying, change->set[i]);
        if (edit.sign && !assignment_takes_sign(&edit))
            return FAIL(applying->err, "Invalid operator '%c=' in %s=%s", edit.sign, change->set[i]->key, edit.value);
    }
    return true;
}

/* Whoever changes another user's default account or key needs the right to the account that they had by default. */
static bool set_person(const struct applying *applying, Person *person)
{
    struct arena *arena = &applying->editor->arena;
    const char *old_account = arena_strdup(arena, person->default_account);
    const char *old_wckey = arena_strdup(arena, person->default_wckey);
    const Association *default_place = tree_find(applying->tree, old_account, person->name, "");
    bool was_chosen = *old_account && !(default_place && default_place->implicit);
    for (size_t i = 0; i < applying->change->n_set; i++) {
        struct assignment edit = nth_assignment(applying, i, OF_PERSON);
        if (edit.key && !edit_person(&edit, person))
            return false;
    }
    bool is_same = streq(old_account, person->default_account) && streq(old_wckey, person->default_wckey);
    if (!was_chosen || is_same || streq(person->name, applying->editor->caller))
        return true;
    return may_touch(applying, tree_account(applying->tree, old_account));
}

static bool check_parent(const struct applying *applying, const Association *account)
{
    const Association *above = tree_parent(applying->tree, account);
    if (*account->user)
        return true;
    if (streq(account->account, ROOT))
        return !*account->parent || FAIL(applying->err, "The root account cannot have a parent");
    if (!above)
        return FAIL(applying->err, "error: No parent account '%s' on cluster '%s'", account->parent,
                    applying->editor->cluster->settings.name);
    while (above && above != account)
        above = tree_parent(applying->tree, above);
    if (above)
        return FAIL(applying->err, "Account '%s' cannot lie below itself", account->account);
    return true;
}

static bool set_association(const struct applying *applying, Association *association, bool is_new)
{
    struct grants before = grants_of(applying, association, is_new);
    for (size_t i = 0; i < applying->change->n_set; i++) {
        struct assignment edit = nth_assignment(applying, i, takers_of(applying->change) & ~(unsigned)OF_PERSON);
        if (edit.key && !edit_association(&edit, association))
            return false;
    }
    applying->editor->changes++;
    clean_spare_association(applying->editor, association);
    return check_parent(applying, association) && may_grant(applying, association, &before);
}

static bool set_qos(const struct applying *applying, Qos *qos)
{
    for (size_t i = 0; i < applying->change->n_set; i++) {
        struct assignment edit = nth_assignment(applying, i, OF_QOS);
        if (!edit_qos(&edit, qos, is_load(applying)))
            return false;
    }
    applying->editor->changes++;
    clean_spare_qos(applying->editor, qos);
    return true;
}

/* The value of the last such key, or "". */
static const char *value_of(const struct applying *applying, enum edit_key key)
{
    for (size_t i = applying->change->n_set; i--;)
        if (nth_assignment(applying, i, takers_of(applying->change)).key == key)
            return applying->change->set[i]->value;
    return "";
}

static bool split_names(const struct applying *applying, const char *list, const char *kind, struct words *names)
{
    text_split(&applying->editor->arena, list, ",", names);
    return names->count || FAIL(applying->err, "Need name of %s to add.", kind);
}

/* ---- Adding ---- */

static Association *add_account(const struct applying *applying, const char *name)
{
    Association *account = tree_account(applying->tree, name);
    bool is_new = !account;
    if (!edit_check_name("an account", name, applying->err))
        return NULL;
    if (account && !may_edit(applying, account)) /* where it lies now; where it is to lie is checked below */
        return NULL;
    if (!account) {
        account = tree_add_association(applying->tree, name, "", "");
        record_set_text(&account->parent, ROOT);
        record_set_text(&account->description, account->account);
    }
    if (!set_association(applying, account, is_new) || !may_edit(applying, account))
        return NULL;
    if (!*account->organization)
        record_set_text(&account->organization, streq(account->parent, ROOT) ? account->account : account->parent);
    return account;
}

static bool add_accounts(const struct applying *applying)
{
    SCOPED(words, names);
    SCOPED(words, present);
    SCOPED(association_set, made);
    if (!split_names(applying, applying->selection.accounts, "account", &names))
        return false;
    VEC_EACH (name, &names) {
        Association *account = tree_account(applying->tree, *name);
        if (account && !is_load(applying)) {
            VEC_PUSH(&present, account->account);
            continue;
        }
        account = add_account(applying, *name);
        if (!account)
            return false;
        VEC_PUSH(&made, account);
    }
    if (made.count)
        report_new_accounts(applying, &made, &present);
    for (size_t i = 0; !made.count && i < present.count; i++)
        buf_printf(&applying->editor->report, "%sAlready existing account %s on cluster %s\n", i ? "" : " ",
                   present.items[i], applying->editor->cluster->settings.name);
    return true;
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

/* What one `add user` makes. */
struct joining {
    struct words users, accounts, partitions;
    struct words new_people;
    struct association_set made;
    struct buf wckey_lines;
};

static void joining_done(struct joining *joining)
{
    words_done(&joining->users);
    words_done(&joining->accounts);
    words_done(&joining->partitions);
    words_done(&joining->new_people);
    association_set_done(&joining->made);
    buf_done(&joining->wckey_lines);
}

static bool change_person(const struct applying *applying, Person *person, struct joining *joining)
{
    const char *old_wckeys = arena_strdup(&applying->editor->arena, person->wckeys);
    if (!set_person(applying, person))
        return false;
    report_new_wckeys(applying, person->name, person->wckeys, old_wckeys, &joining->wckey_lines);
    return true;
}

static bool add_place(const struct applying *applying, struct joining *joining, const char *user, const char *account,
                      const char *partition)
{
    Association *place = tree_find(applying->tree, account, user, partition);
    Person *person = tree_person(applying->tree, user);
    bool is_new = !place;
    if (!tree_account(applying->tree, account))
        return FAIL(applying->err, "This account '%s' doesn't exist", account);
    if (place && !place->implicit && !is_load(applying))
        return true;
    if (!edit_check_name("a user", user, applying->err) ||
        (*partition && !edit_check_name("a partition", partition, applying->err)))
        return false;
    if (!person)
        person = tree_add_person(applying->tree, user);
    if (!place) {
        drop_implicit(applying->tree, person);
        place = tree_add_association(applying->tree, account, user, partition);
    }
    if (place->implicit || !*person->default_account)
        VEC_PUSH(&joining->new_people, person->name);
    place->implicit = false;
    VEC_PUSH(&joining->made, place);
    if (!may_edit(applying, place) || !set_association(applying, place, is_new) ||
        !change_person(applying, person, joining))
        return false;
    if (!*person->default_account)
        record_set_text(&person->default_account, place->account);
    return true;
}

/* With no account, only keys can be added, to users who are there. */
static bool add_wckeys(const struct applying *applying, struct joining *joining)
{
    if (!*value_of(applying, EDIT_WCKEYS) && !*value_of(applying, EDIT_DEFAULT_WCKEY))
        return FAIL_HINTED(applying->err, "Need name of account or wckey to add.", "write Account=NAME");
    if (!may_touch(applying, NULL))
        return false;
    VEC_EACH (user, &joining->users) {
        Person *person = tree_person(applying->tree, *user);
        if (!person)
            return FAIL_HINTED(applying->err, "Need name of account to add user to.", "%s is in none yet", *user);
        if (!change_person(applying, person, joining))
            return false;
    }
    applying->editor->changes += joining->wckey_lines.size > 0;
    return true;
}

static bool add_users(const struct applying *applying)
{
    SCOPED(joining, joining);
    struct arena *arena = &applying->editor->arena;
    const char *default_account = value_of(applying, EDIT_DEFAULT_ACCOUNT);
    if (!split_names(applying, applying->selection.users, "user", &joining.users))
        return false;
    text_split(arena, applying->selection.accounts, ",", &joining.accounts);
    if (*default_account && !is_load(applying) &&
        !list_has_ignoring_case(applying->selection.accounts, default_account))
        VEC_PUSH(&joining.accounts, default_account);
    text_split(arena, applying->selection.partitions, ",", &joining.partitions);
    if (!joining.partitions.count)
        VEC_PUSH(&joining.partitions, "");
    if (!joining.accounts.count && !add_wckeys(applying, &joining))
        return false;
    VEC_EACH (account, &joining.accounts)
        VEC_EACH (user, &joining.users)
            VEC_EACH (partition, &joining.partitions)
                if (!add_place(applying, &joining, *user, *account, *partition))
                    return false;
    report_new_users(applying, &joining.new_people, &joining.made);
    tell(applying, buf_text(&joining.wckey_lines));
    if (!joining.made.count && !joining.wckey_lines.size)
        tell(applying,
             "Request didn't affect anything\nNothing added.\nMake sure the accounts requested here have been "
             "added to the system/cluster. (sacctmgr add account...)\n");
    return true;
}

static bool add_qos(const struct applying *applying)
{
    SCOPED(words, names);
    SCOPED(words, made);
    if (!split_names(applying, applying->selection.qos, "qos", &names))
        return false;
    VEC_EACH (name, &names) {
        Qos *qos = tree_qos(applying->tree, *name);
        if (qos && !is_load(applying))
            continue;
        if (!may_administer(applying, "change a QOS") || !edit_check_name("a QOS", *name, applying->err))
            return false;
        qos = qos ? qos : tree_add_qos(applying->tree, *name);
        VEC_PUSH(&made, qos->name);
        if (!set_qos(applying, qos))
            return false;
    }
    if (made.count)
        report_new_qos(applying, &made);
    else
        tell(applying, " Nothing new added.\n");
    return true;
}

/* ---- Coordinators ---- */

static bool change_coordinator(const struct applying *applying, const char *user, const char *name, struct buf *removed)
{
    SCOPED(buf, list);
    bool adds = applying->change->verb != ACCOUNT_CHANGE__VERB__DELETE;
    Person *person = tree_person(applying->tree, user);
    const Association *account = tree_account(applying->tree, name);
    if (!account || !person)
        return FAIL(applying->err, "You specified a non-existent %s '%s'.", account ? "user" : "account",
                    account ? user : name);
    if (!may_touch(applying, account))
        return false;
    if (!adds && !list_has(person->coordinates, account->account))
        return true;
    if (!adds)
        buf_printf(removed, "  U = %-9s A = %-10s\n", user, account->account);
    buf_puts(&list, person->coordinates);
    list_change(&list, arena_printf(&applying->editor->arena, "%c%s", adds ? '+' : '-', account->account));
    record_set_text(&person->coordinates, buf_text(&list));
    applying->editor->changes++;
    return true;
}

static bool change_coordinators(const struct applying *applying)
{
    SCOPED(words, users);
    SCOPED(words, accounts);
    SCOPED(buf, removed);
    bool adds = applying->change->verb != ACCOUNT_CHANGE__VERB__DELETE;
    text_split(&applying->editor->arena, applying->selection.users, ",", &users);
    text_split(&applying->editor->arena, applying->selection.accounts, ",", &accounts);
    if (!users.count || (adds && !accounts.count))
        return FAIL(applying->err, "You need to specify %s list here.", users.count ? "an account" : "a user");
    if (!accounts.count && *applying->selection.accounts)
        return FAIL(applying->err, "You specified a non-existent account ''.");
    report_names(applying, adds ? "Adding Coordinator User(s)" : "Removing Coordinators with user name", &users);
    report_names(applying, adds ? "To Account(s) and all sub-accounts" : "From Account(s)", &accounts);
    VEC_EACH (user, &users) {
        SCOPED(words, own);
        const Person *person = tree_person(applying->tree, *user);
        text_split(&applying->editor->arena, person ? person->coordinates : "", ",", &own);
        VEC_EACH (account, accounts.count ? &accounts : &own)
            if (!change_coordinator(applying, *user, *account, &removed))
                return false;
    }
    if (!adds)
        tell(applying, removed.size ? " Removed Coordinators (sub accounts not listed)...\n" : " Nothing removed\n");
    tell(applying, buf_text(&removed));
    return true;
}

/* ---- Modifying ---- */

/* Anyone may choose among their own accounts. */
static bool sets_own_default(const struct applying *applying, const Association *association)
{
    return streq(association->user, applying->editor->caller) && applying->change->n_set == 1 &&
           change_sets(applying, OF_PERSON, EDIT_DEFAULT_ACCOUNT);
}

/* The user keeps their associations, and so their past use. Past jobs keep the old name. */
static bool rename_user(const struct applying *applying, const struct association_set *chosen, const char *name)
{
    Accounts *record = applying->tree->record;
    Person *person = tree_person(applying->tree, chosen->items[0]->user);
    VEC_EACH (place, chosen)
        if (!streq((*place)->user, person->name))
            return FAIL(applying->err, "Only one user can be given a NewName");
    if (!may_touch(applying, NULL) || !edit_check_name("a user", name, applying->err))
        return false;
    if (person->level > applying->editor->level || streq(person->name, ROOT))
        return REFUSE(applying->err, ERR_ACCESS_DENIED, "only an administrator can rename another, and nobody root");
    if (tree_person(applying->tree, name))
        return FAIL(applying->err, "There is a user '%s' already", name);
    for (size_t i = 0; i < record->n_associations; i++)
        if (streq(record->associations[i]->user, person->name))
            record_set_text(&record->associations[i]->user, name);
    record_set_text(&person->name, name);
    tree_index(applying->tree, record);
    return true;
}

static bool modify_association(const struct applying *applying, Association *association)
{
    bool own = sets_own_default(applying, association);
    Person *person = tree_person(applying->tree, association->user);
    if ((!own && !may_edit(applying, association)) || !set_association(applying, association, false))
        return false;
    if (own)
        applying->editor->not_binding++;
    else
        association->implicit = false;
    if (person)
        return set_person(applying, person);
    /* The account may have moved, so the caller needs the right to its new place too. */
    return may_edit(applying, association);
}

static void tell_of_reset(const struct applying *applying)
{
    if (!*applying->selection.clusters && *value_of(applying, EDIT_RAW_USAGE))
        tell(applying, arena_printf(&applying->editor->arena, "No cluster specified, resetting on local cluster %s\n",
                                    applying->editor->cluster->settings.name));
}

static bool modify_associations(const struct applying *applying)
{
    SCOPED(association_set, set);
    SCOPED(words, parents);
    AccountChange__Entity entity = applying->change->entity;
    if (!change_sets_any(applying, OF_ACCOUNT | OF_SUBACCOUNT))
        entity = selection_entity(&applying->selection, entity);
    selection_list(&applying->selection, applying->tree, entity, &set);
    VEC_EACH (association, &set) {
        VEC_PUSH(&parents, arena_strdup(&applying->editor->arena, (*association)->parent));
        if (!modify_association(applying, *association))
            return false;
    }
    tell_of_reset(applying);
    report_modified(applying, &set, &parents);
    if (!set.count && !change_sets_any(applying, takers_of(applying->change)))
        tell(applying, " Nothing modified\n");
    if (set.count && change_sets(applying, OF_PERSON, EDIT_NEW_NAME))
        return rename_user(applying, &set, value_of(applying, EDIT_NEW_NAME));
    return true;
}

static bool change_qos(const struct applying *applying)
{
    SCOPED(words, names);
    bool deletes = applying->change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    for (size_t i = 0; i < applying->tree->record->n_qos; i++)
        if (selects_qos(&applying->selection, applying->tree->record->qos[i]))
            VEC_PUSH(&names, arena_strdup(&applying->editor->arena, applying->tree->record->qos[i]->name));
    if (*applying->selection.qos)
        VEC_SORT(&names, compare_texts);
    VEC_EACH (name, &names) {
        if (!may_administer(applying, "change a QOS") || !set_qos(applying, tree_qos(applying->tree, *name)))
            return false;
        if (deletes && streq(*name, DEFAULT_QOS))
            return FAIL(applying->err, "The QOS '" DEFAULT_QOS "' cannot be deleted");
        if (deletes)
            drop_qos(applying->editor, tree_qos(applying->tree, *name));
    }
    tell_of_reset(applying);
    if (!names.count)
        tell(applying, deletes ? "  Nothing deleted\n" : "  Nothing modified\n");
    else if (deletes || change_sets_any(applying, OF_QOS))
        report_names(applying, deletes ? "Deleting QOS(s)..." : "Modified qos...", &names);
    return true;
}

static bool change_resources(const struct applying *applying)
{
    size_t before = applying->editor->changes;
    bool ok = edit_resources(applying);
    applying->editor->not_binding += applying->editor->changes - before;
    return ok;
}

static bool add(const struct applying *applying)
{
    switch (applying->change->entity) {
    case ACCOUNT_CHANGE__ENTITY__ACCOUNT:
        return add_accounts(applying);
    case ACCOUNT_CHANGE__ENTITY__USER:
        return add_users(applying);
    case ACCOUNT_CHANGE__ENTITY__QOS:
        return add_qos(applying);
    default: /* The cluster is always there, and scripts that set one up begin by adding it. */
        tell(applying, arena_printf(&applying->editor->arena, " Adding Cluster(s)\n  Name           = %s\n",
                                    applying->editor->cluster->settings.name));
        return may_touch(applying, NULL) && modify_associations(applying);
    }
}

bool editor_apply(struct editor *editor, const AccountChange *change, struct error *err)
{
    struct applying applying = {.editor = editor, .tree = &editor->tree, .change = change, .err = err};
    bool deletes = change->verb == ACCOUNT_CHANGE__VERB__DELETE,
         modifies = change->verb == ACCOUNT_CHANGE__VERB__MODIFY;
    const char *cluster = editor->cluster->settings.name;
    if (change->entity > ACCOUNT_CHANGE__ENTITY__RESOURCE)
        return FAIL(err, "No valid entity in that command");
    if (change_cleans(change))
        return clean_begin(&applying);
    if (!selection_read_change(&editor->arena, change, &applying.selection, err))
        return false;
    if (*applying.selection.clusters && !list_has_ignoring_case(applying.selection.clusters, cluster))
        return FAIL(err, "There is no cluster '%s'; this one is '%s'", applying.selection.clusters, cluster);
    if (!check_keys(&applying))
        return false;
    if (deletes && (!change->n_where || change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER))
        return FAIL(err, change->n_where ? "The cluster cannot be deleted"
                                         : "No conditions given to remove, not executing.");
    if (modifies && !change->n_set)
        return FAIL(err, "You didn't give me anything to set");
    if (change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR)
        return change_coordinators(&applying);
    if (change->entity == ACCOUNT_CHANGE__ENTITY__RESOURCE)
        return change_resources(&applying);
    if (!deletes && !modifies)
        return add(&applying);
    if (change->entity == ACCOUNT_CHANGE__ENTITY__QOS)
        return change_qos(&applying);
    return deletes ? delete_associations(&applying) : modify_associations(&applying);
}

bool editor_finish(struct editor *editor, struct error *err)
{
    if (editor->changes > editor->not_binding) /* which has every job's account and QOS checked from now on */
        editor->tree.record->in_use = true;
    return clean_finish(editor, err) && edit_check_accounts(editor, err);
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
