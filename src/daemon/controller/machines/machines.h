/* The machines that reach the controller through a relay. */
#pragma once

#include "daemon/controller/internal.h"

/* What is known of a relay's own connection. */
struct trunk {
    struct arena arena;
    struct trunk_end end;
    const char *name; /* as it joined; "" for a controller's machine */
    Role role;
    bool admitted;
    uint32_t port; /* of its tunnels */
    uint32_t load_hundredths;
    uint64_t free_mem_mb;
    char *controller; /* "HOST:STATE", if one runs there; on the heap, or NULL */
};

/* ---- machines.c ---- */

/* NULL if there is none. */
Machine *machine_named(const struct controller *controller, const char *name);
Machine *machine_with_key(const struct controller *controller, const struct key32 *key);
bool is_cluster_key(const struct controller *controller, const struct key32 *key);
/* Appends where controllers may be found, as a machine of that kind should be told. */
void network_list_addresses(const struct controller *controller, bool with_paths, struct arena *arena,
                            struct words *addresses);
/* Makes the key if there is none, listens as the record says, and notes where. */
bool network_open(struct controller *controller, struct error *err);
bool network_has_other_config(const Network *network, const struct cluster *cluster);
void network_store(struct controller *controller);
/* Logs it. Always returns false. */
bool trunk_refuse(const struct peer *peer, struct error *err, const char *text, const char *hint);
bool trunk_refuse_as(const struct peer *peer, struct error *err, enum error_code code, const char *hint);
void trunk_drop(struct controller *controller, struct peer *peer);

/* ---- revoking.c ---- */

/* After a restore: revokes again the keys that the machine has been told of. */
void revocations_recover(struct controller *controller, const struct trunk *witness, ProtobufCBinaryData keys);

/* ---- vouching.c ---- */

/* What a request needs of the machine that passes it on. */
enum reach {
    REACH_PUBLIC, /* nothing: a user for whom it cannot speak is answered as a stranger would be */
    REACH_JOB,    /* that it speaks for the user, or for the jobs that run on it */
    REACH_USER,
    REACH_NODE,    /* that it is an administrative one, or that the request is its own root's about its own node */
    REACH_MACHINE, /* that the request is its own root's */
};

/* Sets who the peer counts as, for this request. */
bool peer_vouch(const struct call *call, enum reach reach);
