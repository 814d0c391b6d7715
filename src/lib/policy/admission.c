#include "lib/policy/admission.h"

#include "lib/model/record.h"

const Association *policy_association(const struct policy *policy, const char *user, const char *account,
                                      const char *partition)
{
    const Person *person = tree_person(&policy->tree, user);
    if (!person)
        return NULL;
    account = text_or(account, person->default_account);
    const Association *found = tree_find(&policy->tree, account, user, partition);
    if (!found)
        found = tree_find(&policy->tree, account, user, "");
    return found && !found->implicit ? found : NULL;
}

const char *policy_choose_qos(const struct policy *policy, const JobSpec *spec, const Association *association,
                              struct buf *allowed)
{
    if (!association)
        association = tree_account(&policy->tree, ROOT);
    tree_list_qos(&policy->tree, association, allowed);
    const char *name = text_or(spec->qos, tree_default_qos(&policy->tree, association));
    if (*name)
        return name;
    return list_count(buf_text(allowed)) == 1 ? buf_text(allowed) : DEFAULT_QOS;
}

static void refuse_account(const struct policy *policy, const JobSpec *spec, struct error *err)
{
    SCOPED(buf, places);
    const Accounts *record = policy->tree.record;
    for (size_t i = 0; i < record->n_associations; i++) {
        const Association *place = record->associations[i];
        if (streq(place->user, spec->user) && !place->implicit)
            buf_printf(&places, "%s%s%s%s", places.size ? ", " : "", place->account,
                       *place->partition ? " in partition " : "", place->partition);
    }
    error_set_code(err, ERR_INVALID_ACCOUNT);
    if (places.size)
        error_hint(err, "the accounts of %s are: %s", spec->user, places.data);
    else
        error_hint(err, "%s is in no account; an administrator can run `sacctmgr add user %s Account=NAME`", spec->user,
                   spec->user);
}

/* A partition's Allow list counts if it names anything, and otherwise its Deny list does. */
struct access_list {
    bool allows;
    const char *names;
};

static struct access_list choose_list(const char *allowed, const char *denied)
{
    if (*allowed && !strcaseeq(allowed, "ALL"))
        return (struct access_list){.allows = true, .names = allowed};
    return (struct access_list){.allows = false, .names = denied};
}

static bool check_partition_accounts(const struct policy *policy, const struct partition *partition,
                                     const char *account, const Association *association, struct error *err)
{
    struct access_list list = choose_list(partition->allow_accounts, partition->deny_accounts);
    bool is_named = *account && list_has_ignoring_case(list.names, account);
    bool is_listed = is_named || (association && tree_is_within(&policy->tree, association, list.names));
    if (is_listed == list.allows)
        return true;
    error_set_code(err, ERR_INVALID_ACCOUNT);
    error_hint(err, "partition %s has %sAccounts=%s, and the job's account is %s", partition->name,
               list.allows ? "Allow" : "Deny", list.names, text_or(account, "not set"));
    return false;
}

static bool check_partition_qos(const struct partition *partition, const char *qos, struct error *err)
{
    struct access_list list = choose_list(partition->allow_qos, partition->deny_qos);
    bool is_listed = *qos && list_has_ignoring_case(list.names, qos);
    if (is_listed == list.allows)
        return true;
    error_set_code(err, ERR_INVALID_QOS);
    error_hint(err, "partition %s has %sQos=%s, and the job's QOS is %s", partition->name,
               list.allows ? "Allow" : "Deny", list.names, qos);
    return false;
}

static bool may_use_qos(const struct policy *policy, const char *qos, const char *allowed)
{
    const struct enforcement *enforce = &policy->cluster->settings.enforce;
    if (enforce->qos)
        return list_has_ignoring_case(allowed, qos);
    if (policy->tree.record->in_use || enforce->associations)
        return tree_qos(&policy->tree, qos) != NULL;
    return true; /* a site without accounts takes any name as a label */
}

Reason policy_admits(const struct policy *policy, const JobSpec *spec, const struct partition *partition,
                     struct error *err)
{
    const struct settings *site = &policy->cluster->settings;
    /* A site's files rely on its database, which is not here to be tried with them. */
    if (policy->cluster->emulated && site->uses_slurmdbd && !policy->tree.record->in_use)
        return REASON__None;

    const Association *association = policy_association(policy, spec->user, spec->account, partition->name);
    if (!association && site->enforce.associations) {
        refuse_account(policy, spec, err);
        return REASON__InvalidAccount;
    }

    SCOPED(buf, allowed);
    const char *qos = policy_choose_qos(policy, spec, association, &allowed);
    if (!may_use_qos(policy, qos, buf_text(&allowed))) {
        error_set_code(err, ERR_INVALID_QOS);
        error_hint(err, "%s; %s can use %s",
                   tree_qos(&policy->tree, qos) ? "that QOS is not open to this account" : "there is no such QOS",
                   spec->user, text_or(buf_text(&allowed), "none"));
        return REASON__InvalidQOS;
    }

    const char *account = association ? association->account : spec->account;
    if (!check_partition_accounts(policy, partition, account, association, err))
        return REASON__AccountNotAllowed;
    if (!check_partition_qos(partition, qos, err))
        return REASON__QOSNotAllowed;
    return REASON__None;
}

void policy_fill_defaults(const struct policy *policy, JobSpec *spec, const struct partition *partition)
{
    SCOPED(buf, allowed);
    const struct settings *site = &policy->cluster->settings;
    bool has_accounting = site->enforce.associations || site->uses_slurmdbd || *site->tracked_tres;
    if (!policy->tree.record->in_use && !has_accounting)
        return;
    const Association *association = policy_association(policy, spec->user, spec->account, partition->name);
    const Qos *qos = tree_qos(&policy->tree, policy_choose_qos(policy, spec, association, &allowed));
    const Person *person = tree_person(&policy->tree, spec->user);
    if (association)
        record_set_text(&spec->account, association->account);
    if (qos)
        record_set_text(&spec->qos, qos->name);
    if (person && !*spec->wckey)
        record_set_text(&spec->wckey, person->default_wckey);
}
