/* sacctmgr_accounts: the listers of what the accounts hold. */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

lister list_associations, list_accounts, list_users, list_qos, list_cluster, list_tres, list_resources, list_wckeys,
    list_problems;
