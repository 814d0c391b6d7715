/* Adding, changing and deleting records. */
#include "lib/policy/sacctmgr/edit.h"

#include "lib/model/record.h"
#include "lib/policy/sacctmgr/dump.h"

/* One change under way. */
struct job {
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

static bool may_touch(const struct job *job, const Association *association)
{
    if (job->editor->level)
        return true;
    if (job->editor->ignores_coordinators)
        return REFUSE(job->err, ERR_ACCESS_DENIED,
                      "only an operator can do this, since slurmdbd.conf has DisableCoordDBD");
    const Person *caller = tree_person(job->tree, job->editor->caller);
    if (caller && tree_is_within(job->tree, association, caller->coordinates))
        return true;
    return REFUSE(job->err, ERR_ACCESS_DENIED, "only an operator, or a coordinator of the account above, can do this");
}

/* A coordinator may not loosen what binds the account that they were given. */
static bool may_edit(const struct job *job, const Association *association)
{
    return may_touch(job, association ? tree_parent(job->tree, association) : NULL);
}

static void report(const struct job *job, const char *heading, const char *name, const Association *association)
{
    struct editor *editor = job->editor;
    editor->changes++;
    if (job->change->verb == ACCOUNT_CHANGE__VERB__LOAD)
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
static bool set_all(const struct job *job, Association *association, Person *person, Qos *qos)
{
    for (size_t i = 0; i < job->change->n_set; i++) {
        const Setting *setting = job->change->set[i];
        bool known = false;
        if ((person && !edit_person(job->editor, person, setting, &known, job->err)) ||
            (association && !known && !edit_association(job->editor, association, setting, &known, job->err)) ||
            (qos && !edit_qos(job->editor, qos, setting, &known, job->err)))
            return false;
        if (!known) {
            error_set(job->err, "Unknown option: %s=%s", setting->key, setting->value);
            error_hint(job->err, "sacctmgr --help lists what can be set");
            return false;
        }
    }
    return true;
}

static bool check_parent(const struct job *job, const Association *account)
{
    const Association *above = tree_parent(job->tree, account);
    if (streq(account->account, ROOT))
        return !*account->parent || FAIL(job->err, "The root account cannot have a parent");
    if (!above)
        return FAIL(job->err, "No parent account '%s' on cluster '%s'", account->parent,
                    job->editor->cluster->settings.name);
    while (above && above != account)
        above = tree_parent(job->tree, above);
    if (above)
        return FAIL(job->err, "Account '%s' cannot lie below itself", account->account);
    return true;
}

static bool add_account(const struct job *job, const char *name)
{
    Association *account = tree_account(job->tree, name);
    if (account && job->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (!edit_check_name("an account", name, job->err))
        return false;
    if (account && !may_edit(job, account)) /* where it lies now; where it is to lie is checked below */
        return false;
    if (!account) {
        account = tree_add_association(job->tree, name, "", "");
        record_set_text(&account->parent, ROOT);
        record_set_text(&account->description, account->account);
    }
    if (!set_all(job, account, NULL, NULL) || !check_parent(job, account) || !may_edit(job, account))
        return false;
    if (!*account->organization)
        record_set_text(&account->organization, streq(account->parent, ROOT) ? account->account : account->parent);
    report(job, "Adding Account(s)", account->account, NULL);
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

static bool add_place(const struct job *job, Person *person, const char *account, const char *partition)
{
    Association *place = tree_find(job->tree, account, person->name, partition);
    if (!tree_account(job->tree, account))
        return FAIL(job->err, "This account '%s' doesn't exist", account);
    if (place && !place->implicit && job->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (*partition && !edit_check_name("a partition", partition, job->err))
        return false;
    if (!place) {
        drop_implicit(job->tree, person);
        place = tree_add_association(job->tree, account, person->name, partition);
    }
    place->implicit = false;
    if (!*person->default_account)
        record_set_text(&person->default_account, place->account);
    report(job, "Adding Association(s)", NULL, place);
    return may_edit(job, place) && set_all(job, place, person, NULL);
}

static bool add_user(const struct job *job, const char *name)
{
    SCOPED(words, accounts);
    SCOPED(words, partitions);
    const char *list = job->selection.accounts;
    for (size_t i = 0; i < job->change->n_set; i++)
        if (!*list && text_abbreviates(job->change->set[i]->key, "DefaultAccount", 8))
            list = job->change->set[i]->value;
    text_split(&job->editor->arena, list, ",", &accounts);
    text_split(&job->editor->arena, job->selection.partitions, ",", &partitions);
    if (!partitions.count)
        VEC_PUSH(&partitions, "");
    if (!accounts.count)
        return FAIL_HINTED(job->err, "Need name of account to add user to", "write Account=NAME");
    if (!edit_check_name("a user", name, job->err))
        return false;
    Person *person = tree_person(job->tree, name);
    if (!person) {
        person = tree_add_person(job->tree, name);
        report(job, "Adding User(s)", name, NULL);
    }
    const char *usual = arena_strdup(&job->editor->arena, person->default_account);
    const Association *default_place = tree_find(job->tree, usual, name, "");
    bool was_chosen = *usual && !(default_place && default_place->implicit);
    VEC_EACH (account, &accounts)
        VEC_EACH (partition, &partitions)
            if (!add_place(job, person, *account, *partition))
                return false;
    if (!was_chosen || streq(usual, person->default_account) || streq(name, job->editor->caller))
        return true;
    return may_touch(job, tree_account(job->tree, usual)); /* which would lose the user's jobs */
}

static bool add_qos(const struct job *job, const char *name)
{
    Qos *qos = tree_qos(job->tree, name);
    if (qos && job->change->verb != ACCOUNT_CHANGE__VERB__LOAD)
        return true;
    if (!may_touch(job, NULL) || !edit_check_name("a QOS", name, job->err))
        return false;
    if (!qos)
        qos = tree_add_qos(job->tree, name);
    report(job, "Adding QOS(s)", qos->name, NULL);
    return set_all(job, NULL, NULL, qos);
}

static bool change_coordinator(const struct job *job, const char *name)
{
    SCOPED(words, accounts);
    bool adds = job->change->verb != ACCOUNT_CHANGE__VERB__DELETE;
    Person *person = tree_person(job->tree, name);
    text_split(&job->editor->arena, job->selection.accounts, ",", &accounts);
    if (!person || !accounts.count)
        return person ? FAIL(job->err, "Need name of account") : FAIL(job->err, "There is no user '%s'", name);
    VEC_EACH (entry, &accounts) {
        SCOPED(buf, list);
        const Association *account = tree_account(job->tree, *entry);
        if (!account)
            return FAIL(job->err, "This account '%s' doesn't exist", *entry);
        if (!may_touch(job, account))
            return false;
        buf_puts(&list, person->coordinates);
        list_change(&list, arena_printf(&job->editor->arena, "%c%s", adds ? '+' : '-', account->account));
        if (!streq(buf_text(&list), person->coordinates))
            report(job, adds ? "Adding Coordinator User(s)" : "Removed Coordinators", name, NULL);
        record_set_text(&person->coordinates, buf_text(&list));
    }
    return true;
}

static bool for_each_name(const struct job *job, const char *list, bool (*act)(const struct job *, const char *))
{
    SCOPED(words, names);
    text_split(&job->editor->arena, list, ",", &names);
    VEC_EACH (name, &names)
        if (!act(job, *name))
            return false;
    if (!names.count)
        return FAIL(job->err, "Need a name");
    return true;
}

static void select_associations(const struct job *job, struct association_set *set)
{
    AccountChange__Entity entity = job->change->entity;
    for (size_t i = 0; i < job->tree->record->n_associations; i++) {
        Association *association = job->tree->record->associations[i];
        bool of_kind = entity == ACCOUNT_CHANGE__ENTITY__CLUSTER ? !*association->user && !*association->parent
                                                                 : !*association->user == !entity;
        if (of_kind && selects_association(&job->selection, job->tree, association))
            VEC_PUSH(set, association);
    }
}

/* Anyone may choose among their own accounts. */
static bool sets_own_default(const struct job *job, const Association *association)
{
    return streq(association->user, job->editor->caller) && job->change->n_set == 1 &&
           text_abbreviates(job->change->set[0]->key, "DefaultAccount", 8);
}

static bool modify_associations(const struct job *job)
{
    SCOPED(association_set, set);
    select_associations(job, &set);
    VEC_EACH (entry, &set) {
        Association *association = *entry;
        bool own = sets_own_default(job, association);
        bool is_user = *association->user;
        if ((!own && !may_edit(job, association)) ||
            !set_all(job, association, tree_person(job->tree, association->user), NULL) ||
            (!is_user && (!check_parent(job, association) || !may_edit(job, association))))
            return false;
        association->implicit &= own;
        job->editor->own_defaults += own;
        report(job, is_user ? "Modified user associations..." : "Modified account associations...", NULL, association);
    }
    return true;
}

static bool delete_associations(const struct job *job)
{
    SCOPED(association_set, set);
    SCOPED(buf, accounts);
    select_associations(job, &set);
    VEC_EACH (entry, &set) {
        if (streq((*entry)->account, ROOT) && streq(text_or((*entry)->user, ROOT), ROOT))
            return FAIL(job->err, "The root account and its user cannot be deleted");
        if (!may_edit(job, *entry))
            return false;
        report(job, *(*entry)->user ? "Deleting user associations..." : "Deleting accounts...", NULL, *entry);
        if (!*(*entry)->user)
            buf_printf(&accounts, "%s,", (*entry)->account);
    }
    for (size_t i = 0; accounts.size && i < job->tree->record->n_associations; i++) {
        Association *other = job->tree->record->associations[i];
        if (*other->user && list_has(accounts.data, other->account))
            VEC_PUSH(&set, other);
        if (*other->parent && list_has(accounts.data, other->parent) && !list_has(accounts.data, other->account))
            return FAIL(job->err, "Account '%s' has the account '%s' below it; move or delete that first",
                        other->parent, other->account);
    }
    drop_associations(job->tree, &set);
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

static void delete_qos(const struct job *job, size_t index)
{
    Accounts *record = job->tree->record;
    Qos *qos = record->qos[index];
    memmove(record->qos + index, record->qos + index + 1, (--record->n_qos - index) * sizeof(Qos *));
    for (size_t i = 0; i < record->n_associations; i++)
        strike_name(&job->editor->arena, &record->associations[i]->qos, qos->name);
    for (size_t i = 0; i < record->n_qos; i++)
        strike_name(&job->editor->arena, &record->qos[i]->preempts, qos->name);
    record_free(qos);
    tree_index(job->tree, record);
}

static bool change_qos(const struct job *job)
{
    bool deletes = job->change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    for (size_t i = job->tree->record->n_qos; i--;) {
        Qos *qos = job->tree->record->qos[i];
        if (!selects_qos(&job->selection, qos))
            continue;
        if (!may_touch(job, NULL) || !set_all(job, NULL, NULL, qos))
            return false;
        if (deletes && streq(qos->name, DEFAULT_QOS))
            return FAIL(job->err, "The QOS '" DEFAULT_QOS "' cannot be deleted");
        report(job, deletes ? "Deleting QOS(s)..." : "Modified qos...", qos->name, NULL);
        if (deletes)
            delete_qos(job, i);
    }
    return true;
}

static bool add(const struct job *job)
{
    switch (job->change->entity) {
    case ACCOUNT_CHANGE__ENTITY__ACCOUNT:
        return for_each_name(job, job->selection.accounts, add_account);
    case ACCOUNT_CHANGE__ENTITY__USER:
        return for_each_name(job, job->selection.users, add_user);
    case ACCOUNT_CHANGE__ENTITY__QOS:
        return for_each_name(job, job->selection.qos, add_qos);
    default: /* The cluster is always there, and scripts that set one up begin by adding it. */
        job->editor->changes++;
        return may_touch(job, NULL) && modify_associations(job);
    }
}

bool editor_apply(struct editor *editor, const AccountChange *change, struct error *err)
{
    struct job job = {.editor = editor, .tree = &editor->tree, .change = change, .err = err};
    bool deletes = change->verb == ACCOUNT_CHANGE__VERB__DELETE;
    const char *cluster = editor->cluster->settings.name;
    if (!selection_read(&editor->arena, change->entity, change->where, change->n_where, &job.selection, err))
        return false;
    if (*job.selection.clusters && !list_has_ignoring_case(job.selection.clusters, cluster))
        return FAIL(err, "There is no cluster '%s'; this one is '%s'", job.selection.clusters, cluster);
    if (change->n_set && (deletes || change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR))
        return FAIL(err, "Unknown option: %s=%s", change->set[0]->key, change->set[0]->value);
    if (change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR)
        return for_each_name(&job, job.selection.users, change_coordinator);
    if (!deletes && change->verb != ACCOUNT_CHANGE__VERB__MODIFY)
        return add(&job);
    if (deletes ? !change->n_where || change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER : !change->n_set)
        return FAIL(err, deletes ? "Say which accounts, users or QOS to delete" : "You didn't give me anything to set");
    if (change->entity == ACCOUNT_CHANGE__ENTITY__QOS)
        return change_qos(&job);
    return deletes ? delete_associations(&job) : modify_associations(&job);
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
