/* sacctmgr_json: the entries of `sacctmgr --json show`, in Slurm's shape. The caller frees each. */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

json_t *association_json(const struct listing *listing, const Association *association);
json_t *account_json(const struct listing *listing, const Association *account, const struct association_set *places,
                     const struct words *coordinators);
json_t *user_json(const struct listing *listing, const Person *person, const struct association_set *places,
                  const struct words *coordinated);
json_t *qos_json(const struct listing *listing, const Qos *qos);
json_t *accounting_cluster_json(const struct listing *listing);
/* Of an entry of the listing's catalogue. */
json_t *catalogued_tres_json(const struct listing *listing, const struct tres *tres, uint64_t count);
json_t *wckey_json(const struct listing *listing, const char *user, const char *key, uint32_t id);
