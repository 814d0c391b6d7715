/* selection: which associations or QOS the conditions of a sacctmgr command choose. */
#pragma once

#include "lib/model/cluster.pb-c.h"
#include "lib/policy/tree.h"

/* sacctmgr's conditions, for one kind of record. Each is a list, or "" for any. */
struct selection {
    const char *accounts, *users, *partitions, *parents, *qos, *ids, *clusters;
    const char *descriptions, *organizations, *default_accounts, *levels, *default_qos, *default_wckeys;
    const char *resources, *servers, *server_types, *preempt_modes, *types, *wckeys;
};

bool selection_read(struct arena *arena, AccountChange__Entity entity, Setting *const *where, size_t count,
                    struct selection *selection, struct error *err);
/* The same, with only the conditions that a change takes. */
bool selection_read_change(struct arena *arena, const AccountChange *change, struct selection *selection,
                           struct error *err);
bool selects_association(const struct selection *selection, const struct tree *tree, const Association *association);
bool selects_qos(const struct selection *selection, const Qos *qos);
bool selects_resource(const struct selection *selection, const Resource *resource);
/* Whether one of those lists lets the value through. */
bool selection_allows(const char *list, const char *value);
bool selection_allows_id(const char *list, uint32_t id);
/* The chosen associations of users, of accounts or of the cluster, in the tree's order. */
void selection_list(const struct selection *selection, const struct tree *tree, AccountChange__Entity entity,
                    struct association_set *set);
/* The kind of association that a change is to: that of users, if a change to accounts names some. */
AccountChange__Entity selection_entity(const struct selection *selection, AccountChange__Entity entity);
