#include "daemon/controller/config/partition_accounts.h"

void accounts_format_notes(const struct controller *controller, const struct cluster *cluster, struct buf *out)
{
    VEC_EACH (partition, &cluster->partitions)
        if (partition->qos && *partition->qos && !tree_qos(&controller->policy->tree, partition->qos))
            buf_printf(out, "partition %s has QOS=%s, which limits nothing until `sacctmgr add qos %s` makes it\n",
                       partition->name, partition->qos, partition->qos);
}

bool accounts_check_setting(const struct controller *controller, const Setting *setting, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const struct tree *tree = &controller->policy->tree;
    bool of_qos = list_has_ignoring_case("QOS,AllowQos,DenyQos", setting->key);
    /* Until sacctmgr has been used, jobs may name any account or QOS, and so may the lists. */
    if (strcaseeq(setting->key, "QOS") ||
        (tree->record->in_use && (of_qos || list_has_ignoring_case("AllowAccounts,DenyAccounts", setting->key))))
        text_split(&arena, setting->value, ",", &names);
    VEC_EACH (name, &names)
        if (!list_has_ignoring_case("ALL,N/A", *name) && (of_qos ? !tree_qos(tree, *name) : !tree_account(tree, *name)))
            return REFUSE(err, of_qos ? ERR_INVALID_QOS : ERR_INVALID_ACCOUNT, "there is no %s %s",
                          of_qos ? "QOS" : "account", *name);
    return true;
}
