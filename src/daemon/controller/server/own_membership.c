#include "daemon/controller/server/own_membership.h"

#include "lib/base/vec.h"
#include "lib/net/keys.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

bool own_membership_write(const char *state, const Network *network, bool is_store_shared, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    struct key32 secret;
    if (!key_take(network->secret_key, &secret))
        return FAIL(err, "the leader has not made the cluster's key");
    struct key32 cluster_key = key_public(&secret);
    VEC_PUSH(&addresses, state_uplink_socket(&arena, state));
    for (size_t i = 0; is_store_shared && i < network->n_addresses; i++)
        VEC_PUSH(&addresses, network->addresses[i]);

    Role role = ROLE__INIT;
    role.compute = true;
    role.login = true;
    role.admin = true;
    Membership membership = MEMBERSHIP__INIT;
    membership.role = &role;
    membership.secret_key = network->secret_key;
    membership.cluster_key = key_data(&cluster_key);
    membership.forwards = is_store_shared;
    RECORD_BORROW(&membership, addresses, &addresses);
    return membership_write(state, &membership, err);
}
