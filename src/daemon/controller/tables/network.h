/* The cluster's key, its tokens and the machines that have joined. They are stored together, as one record. */
#pragma once

#include "daemon/controller/core/context.h"

struct network *network_new(void);
void network_free(struct network *network);

/* Whoever changes it calls network_store(). */
Network *network_record(const struct controller *controller);
/* Takes over the record. */
void network_replace(struct controller *controller, Network *record);
void network_store(struct controller *controller);

/* Makes the cluster's key if there is none. Call before the next two. */
void network_make_key(struct controller *controller);
const struct key32 *network_public_key(const struct controller *controller);
/* Whether it is the key that only controllers' machines have. */
bool is_cluster_key(const struct controller *controller, const struct key32 *key);

/* These two return NULL if there is none. A machine that has been revoked is still found. */
Machine *machine_named(const struct controller *controller, const char *name);
Machine *machine_with_key(const struct controller *controller, const struct key32 *key);
