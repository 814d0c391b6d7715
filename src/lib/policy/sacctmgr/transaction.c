#include "lib/policy/sacctmgr/transaction.h"

#include "lib/policy/sacctmgr/spelling.h"

enum { LONGEST_TEXT = 4096 };

/* Whether it sets something of the account or the user itself, and not only of associations. */
static bool sets_own_key(const AccountChange *change)
{
    for (size_t i = 0; i < change->n_set; i++)
        if (spelling_matches("Des[cription],Org[anization],Ad[minLevel],DefaultA[ccount],DefaultW[CKey],New[Name]",
                             change->set[i]->key))
            return true;
    return false;
}

static const char *name_action(struct arena *arena, const AccountChange *change)
{
    static const char *const verbs[] = {"Add", "Modify", "Remove", "Load"};
    static const char *const entities[] = {"Accounts", "Users", "QOS", "Clusters", "Account Coords", "Resources"};
    const char *entity = entities[change->entity];
    bool has_associations =
        change->entity != ACCOUNT_CHANGE__ENTITY__QOS && change->entity <= ACCOUNT_CHANGE__ENTITY__CLUSTER;
    if (change->verb == ACCOUNT_CHANGE__VERB__MODIFY && has_associations && !sets_own_key(change))
        entity = "Associations";
    if (change->verb == ACCOUNT_CHANGE__VERB__ADD && change->entity == ACCOUNT_CHANGE__ENTITY__COORDINATOR)
        entity = "Account Coord";
    return arena_printf(arena, "%s %s", verbs[MIN((size_t)change->verb, COUNT(verbs) - 1)], entity);
}

static char *keep(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, MIN(strlen(text), LONGEST_TEXT));
}

static void add_settings(struct buf *out, Setting *const *settings, size_t count)
{
    for (size_t i = 0; i < count && out->size < LONGEST_TEXT; i++) {
        buf_separate(out, ", ");
        buf_printf(out, "%s='%s'", settings[i]->key, settings[i]->value);
    }
}

/* Of what is added. */
static const char *list_names(const AccountChange *change, const struct selection *selection)
{
    switch (change->entity) {
    case ACCOUNT_CHANGE__ENTITY__ACCOUNT:
        return selection->accounts;
    case ACCOUNT_CHANGE__ENTITY__QOS:
        return selection->qos;
    case ACCOUNT_CHANGE__ENTITY__CLUSTER:
        return selection->clusters;
    case ACCOUNT_CHANGE__ENTITY__RESOURCE:
        return selection->resources;
    default:
        return selection->users;
    }
}

Transaction *transaction_describe(struct arena *arena, const AccountChange *change, const struct selection *selection)
{
    SCOPED(buf, where);
    SCOPED(buf, info);
    Transaction *transaction = ARENA_NEW(arena, Transaction, 1);
    transaction__init(transaction);
    if (change->verb == ACCOUNT_CHANGE__VERB__MODIFY || change->verb == ACCOUNT_CHANGE__VERB__DELETE) {
        add_settings(&where, change->where, change->n_where);
    } else {
        buf_puts(&where, list_names(change, selection));
        if (change->entity != ACCOUNT_CHANGE__ENTITY__ACCOUNT && *selection->accounts)
            buf_printf(&info, "Account='%s'", selection->accounts);
    }
    add_settings(&info, change->set, change->n_set);
    transaction->action = (char *)name_action(arena, change);
    transaction->where = keep(arena, buf_text(&where));
    transaction->info = keep(arena, buf_text(&info));
    transaction->accounts = keep(arena, selection->accounts);
    transaction->users = keep(arena, selection->users);
    return transaction;
}

Transaction *transaction_describe_job(struct arena *arena, uint32_t job_id, Setting *const *settings, size_t count)
{
    SCOPED(buf, keys);
    Transaction *transaction = ARENA_NEW(arena, Transaction, 1);
    transaction__init(transaction);
    for (size_t i = 0; i < count && keys.size < LONGEST_TEXT; i++) {
        buf_separate(&keys, ", ");
        buf_puts(&keys, settings[i]->key);
    }
    transaction->action = "Modify Job";
    transaction->where = arena_printf(arena, "JobID='%u'", job_id);
    transaction->info = keep(arena, buf_text(&keys));
    return transaction;
}
