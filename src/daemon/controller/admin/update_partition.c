#include "daemon/controller/admin/update_partition.h"

#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/partition_accounts.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/tables/amendments.h"
#include "lib/conf/amend.h"

bool validate_change_partition(const struct call *call)
{
    const Amendment *amendment = call->message->change_partition;
    if (!*amendment->name || !cluster_find_partition(call->controller->cluster, amendment->name))
        return FAIL_CODE(call->err, ERR_INVALID_PARTITION);
    for (size_t i = 0; i < amendment->n_settings; i++)
        if (!accounts_check_setting(call->controller, amendment->settings[i], call->err))
            return false;
    return true;
}

bool handle_change_partition(const struct call *call)
{
    struct controller *controller = call->controller;
    const Amendment *amendment = call->message->change_partition;
    struct partition *partition = cluster_find_partition(controller->cluster, amendment->name);
    SCOPED(problems, problems);
    SCOPED(buf, notes);
    struct partition before = *partition;
    if (!conf_amend_partition(controller->cluster, partition, amendment, true, &problems))
        return problems_refuse(&problems, call->err);
    scheduler_follow_partition(controller, partition, &before);
    amendment_keep(controller, true, amendment);
    problems_format(&notes, &problems);
    call_done_when_reshaped(call, buf_text(&notes));
    return true;
}
