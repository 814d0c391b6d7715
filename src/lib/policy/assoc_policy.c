/* Which association and QOS a job has, and what follows from them. */
#include "lib/model/record.h"
#include "lib/policy/policy.h"

const Association *policy_association(const struct policy *policy, const char *user, const char *account,
                                      const char *partition)
{
    const Person *person = tree_person(&policy->tree, user);
    account = text_or(account, person ? person->default_account : "");
    const Association *found = person ? tree_find(&policy->tree, account, user, partition) : NULL;
    found = found || !person ? found : tree_find(&policy->tree, account, user, "");
    return found && !found->implicit ? found : NULL;
}

static const char *qos_name(const struct policy *policy, const JobSpec *spec, const Association *association,
                            struct buf *allowed)
{
    association = association ? association : tree_account(&policy->tree, ROOT);
    tree_list_qos(&policy->tree, association, allowed);
    const char *name = text_or(spec->qos, tree_default_qos(&policy->tree, association));
    return text_or(name, list_count(buf_text(allowed)) == 1 ? buf_text(allowed) : DEFAULT_QOS);
}

static bool is_on(const struct policy *policy, const char *list, const char *name, const Association *association)
{
    return (*name && list_has_ignoring_case(list, name)) ||
           (association && tree_is_within(&policy->tree, association, list));
}

static Reason check_lists(const struct policy *policy, const struct partition *partition, const char *account,
                          const Association *association, const char *qos, struct error *err)
{
    bool by_account = !strcaseeq(text_or(partition->allow_accounts, "ALL"), "ALL"),
         by_qos = !strcaseeq(text_or(partition->allow_qos, "ALL"), "ALL");
    if (by_account !=
        is_on(policy, by_account ? partition->allow_accounts : partition->deny_accounts, account, association)) {
        error_set_code(err, ERR_INVALID_ACCOUNT);
        error_hint(err, "partition %s has %sAccounts=%s, and the job's account is %s", partition->name,
                   by_account ? "Allow" : "Deny", by_account ? partition->allow_accounts : partition->deny_accounts,
                   text_or(account, "not set"));
        return REASON__AccountNotAllowed;
    }
    if (by_qos == is_on(policy, by_qos ? partition->allow_qos : partition->deny_qos, qos, NULL))
        return REASON__None;
    error_set_code(err, ERR_INVALID_QOS);
    error_hint(err, "partition %s has %sQos=%s, and the job's QOS is %s", partition->name, by_qos ? "Allow" : "Deny",
               by_qos ? partition->allow_qos : partition->deny_qos, qos);
    return REASON__QOSNotAllowed;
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

Reason policy_admits(const struct policy *policy, const JobSpec *spec, const struct partition *partition,
                     struct error *err)
{
    const struct settings *site = &policy->cluster->settings;
    bool in_use = policy->tree.record->in_use;
    /* A site's files rely on its database, which is not here to be tried with them. */
    if (policy->cluster->emulated && strstr(site->storage_type, "slurmdbd") && !in_use)
        return REASON__None;
    SCOPED(buf, allowed);
    const Association *association = policy_association(policy, spec->user, spec->account, partition->name);
    const char *qos = qos_name(policy, spec, association, &allowed);
    if (!association && site->enforce.associations) {
        refuse_account(policy, spec, err);
        return REASON__InvalidAccount;
    }
    if (site->enforce.qos ? !list_has_ignoring_case(buf_text(&allowed), qos)
                          : (in_use || site->enforce.associations) && !tree_qos(&policy->tree, qos)) {
        error_set_code(err, ERR_INVALID_QOS);
        error_hint(err, "%s; %s can use %s",
                   tree_qos(&policy->tree, qos) ? "that QOS is not open to this account" : "there is no such QOS",
                   spec->user, text_or(buf_text(&allowed), "none"));
        return REASON__InvalidQOS;
    }
    return check_lists(policy, partition, association ? association->account : spec->account, association, qos, err);
}

void policy_fill_defaults(const struct policy *policy, JobSpec *spec, const struct partition *partition)
{
    SCOPED(buf, allowed);
    if (!policy->tree.record->in_use && !policy->cluster->settings.enforce.associations)
        return;
    const Association *association = policy_association(policy, spec->user, spec->account, partition->name);
    const Qos *qos = tree_qos(&policy->tree, qos_name(policy, spec, association, &allowed));
    const Person *person = tree_person(&policy->tree, spec->user);
    if (association)
        record_set_text(&spec->account, association->account);
    if (qos)
        record_set_text(&spec->qos, qos->name);
    if (person && !*spec->wckey)
        record_set_text(&spec->wckey, person->default_wckey);
}

/* An account that the user is not in is only a label, so that naming one cannot win a fresh share. */
static const Association *place_of(struct policy *policy, const JobSpec *spec, const char *partition)
{
    struct tree *tree = &policy->tree;
    const char *user = text_or(spec->user, ROOT);
    const Association *found = policy_association(policy, user, spec->account, partition);
    found = found ? found : policy_association(policy, user, "", partition);
    found = found ? found : tree_find(tree, ROOT, user, "");
    if (found)
        return found;
    Association *made = tree_add_association(tree, ROOT, user, "");
    made->implicit = policy->gained_user = true;
    if (!tree_person(tree, user))
        record_set_text(&tree_add_person(tree, user)->default_account, ROOT);
    return made;
}

static double scaled(const struct policy *policy, uint32_t value, uint32_t most, enum priority_flag unscaled)
{
    if (policy->cluster->settings.priority.flags & unscaled)
        return value;
    return most ? (double)value / most : 0;
}

static void set_preemption(struct assoc_policy *assoc_policy)
{
    const struct preemption *site = &assoc_policy->policy->cluster->settings.preemption;
    const struct partition *partition = assoc_policy->partition;
    const Qos *qos = assoc_policy->qos, *first = assoc_policy->partition_qos, *second = qos;
    if (!first || assoc_policy_has_flag(assoc_policy, QOS_OVER_PART_QOS)) {
        second = first ? first : qos;
        first = qos;
    }
    assoc_policy->exempt_s = first->exemption_case    ? first->exempt_s
                             : second->exemption_case ? second->exempt_s
                                                      : site->exempt_s;
    if (!site->by_qos && !site->by_partition)
        return;
    const char *own = site->by_qos ? qos->preempt_mode : partition ? partition->preempt_mode : "OFF";
    preempt_mode_parse(text_or(own, site->mode), &assoc_policy->preempt_mode);
    assoc_policy->grace_s = site->by_qos && qos->grace_s ? qos->grace_s : partition ? partition->grace_s : 0;
    assoc_policy->preempts_any = site->by_partition || *qos->preempts;
}

const struct assoc_policy *policy_assoc_policy(struct policy *policy, const JobSpec *spec,
                                               const struct partition *partition)
{
    SCOPED(buf, allowed);
    const Association *association = place_of(policy, spec, partition ? partition->name : "");
    const Qos *qos = tree_qos(&policy->tree, qos_name(policy, spec, association, &allowed));
    qos = qos ? qos : tree_qos(&policy->tree, DEFAULT_QOS);
    const uint64_t key[] = {association->id, qos->id, (uintptr_t)partition};
    struct assoc_policy *assoc_policy = map_get(&policy->assoc_policies, key, sizeof(key));
    if (assoc_policy)
        return assoc_policy;
    const Association *ranked = tree_priority_source(&policy->tree, association);
    assoc_policy = xcalloc(1, sizeof(*assoc_policy));
    *assoc_policy = (struct assoc_policy){
        policy,
        policy_member(policy, association),
        qos,
        partition ? tree_qos(&policy->tree, partition->qos) : NULL,
        partition,
        .assoc_factor =
            scaled(policy, ranked ? ranked->priority : 0, policy->max_assoc_priority, PRIORITY_NO_NORMAL_ASSOC),
        .partition_factor =
            scaled(policy, partition ? partition->job_factor : 0, policy->max_job_factor, PRIORITY_NO_NORMAL_PART),
        .qos_factor = scaled(policy, qos->priority, policy->max_qos_priority, PRIORITY_NO_NORMAL_QOS),
        .reserves = !(qos->flags & QOS_NO_RESERVE),
    };
    set_preemption(assoc_policy);
    limits_gather(policy, assoc_policy, association->user);
    map_put(&policy->assoc_policies, key, sizeof(key), assoc_policy);
    return assoc_policy;
}

bool assoc_policy_has_flag(const struct assoc_policy *assoc_policy, enum qos_flag flag)
{
    if (!assoc_policy)
        return false;
    const Qos *of_partition = assoc_policy->partition_qos;
    return (assoc_policy->qos->flags & flag) || (of_partition && (of_partition->flags & flag));
}

bool assoc_policy_preempts(const struct assoc_policy *assoc_policy, const struct assoc_policy *victim)
{
    if (!assoc_policy || !victim || !assoc_policy->preempts_any || victim->preempt_mode == PREEMPT_OFF)
        return false;
    if (assoc_policy->policy->cluster->settings.preemption.by_qos)
        return list_has(assoc_policy->qos->preempts, victim->qos->name);
    return victim->partition && assoc_policy->partition->tier > victim->partition->tier;
}
