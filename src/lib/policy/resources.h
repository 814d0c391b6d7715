/* resources: licences that a server hands out, which sacctmgr declares and the accounts keep.
 *
 * One that this cluster is allowed some of becomes its licence NAME@SERVER. Berth never talks to the server: a site
 * says with LastConsumed how many are in use everywhere, and those that others have of this cluster's part are then
 * withheld from jobs until it says so again. */
#pragma once

#include "lib/base/keywords.h"
#include "lib/model/cluster.h"
#include "lib/model/policy.pb-c.h"

/* They are stored, so a value never changes. */
enum resource_flag { RESOURCE_ABSOLUTE = 1 << 0, RESOURCE_SHARED_POOL = 1 << 1 };

extern const struct keywords resource_flag_words;

/* "cfd@flex" */
const char *resource_license(struct arena *arena, const Resource *resource);
/* How many this cluster may use. */
uint32_t resource_total(const Resource *resource);
/* The one that is this licence, or NULL. */
const Resource *resource_find(const Accounts *accounts, const char *license);

/* Whether the cluster's remote licences have the names and counts that the accounts give them. */
bool cluster_has_resources(const struct cluster *cluster, const Accounts *accounts);
/* Replaces those licences. Nothing may refer to one by its index. */
void cluster_take_resources(struct cluster *cluster, const Accounts *accounts);
/* For a cluster that has them. Returns whether anything has changed. */
bool cluster_withhold_resources(struct cluster *cluster, const Accounts *accounts);
