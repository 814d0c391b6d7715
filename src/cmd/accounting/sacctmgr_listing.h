/* sacctmgr_listing: one `sacctmgr show` under way. The controller sends all that the caller may see, and the
 * conditions apply here. Each entity's lister adds rows to the sheet, or with --json entries to the list. */
#pragma once

#include "cmd/accounting/sacctmgr_context.h"
#include "lib/format/json_list.h"
#include "lib/policy/sacctmgr/selection.h"
#include "lib/policy/sacctmgr/spelling.h"

/* The words that change what is listed. */
enum {
    WITH_ASSOCIATIONS = 1 << 0,
    WITH_COORDINATORS = 1 << 1,
    WITH_SUBACCOUNTS = 1 << 2,
    WITH_CLUSTERS = 1 << 3,
    WITH_FEDERATION = 1 << 4,
    WITH_RAW_QOS = 1 << 5,
    WITHOUT_INHERITED = 1 << 6,
    WITHOUT_PARENTS = 1 << 7,
    WITHOUT_LIMITS = 1 << 8,
    ONLY_DEFAULTS = 1 << 9,
    AS_TREE = 1 << 10,
    ALL_TIME = 1 << 11,
};

struct limit_columns {
    const struct limit_word **items;
    size_t count, capacity;
};

struct listing {
    struct sacctmgr *sacctmgr;
    unsigned flags;
    Setting **where;
    size_t where_count;
    struct selection selection; /* from those, unless the entity has conditions of its own */
    struct limit_columns limits;

    const AccountList *list;
    struct tree tree;
    struct association_set order;
    struct tres_list catalogue;
    struct map coordinators; /* by account: the list of those who were given that very one */

    struct sheet sheet;
    struct json_list *json; /* or NULL */
    struct error *err;
};

typedef bool lister(struct listing *listing);
