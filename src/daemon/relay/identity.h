/* Who this machine is: its membership, and a TLS context that holds its key. The relay cannot open the membership file,
 * so all goes through its broker. */
#pragma once

#include "lib/base/vec.h"
#include "lib/model/network.pb-c.h"
#include "lib/net/tls.h"

struct identity;

struct identity *identity_load(int broker, struct error *err);
void identity_free(struct identity *identity);

/* Both are valid until the next identity_refresh(). The membership's keys are whole. */
const Membership *identity_membership(const struct identity *identity);
struct tls *identity_tls(const struct identity *identity);

/* Reads the file again, since a standby on this machine may have learned of more addresses. If that fails, or the file
 * is damaged, nothing changes. False only if the state directory has been deleted. */
bool identity_refresh(struct identity *identity);
/* Stores where the controllers are, on a machine that has joined. A failure is logged. */
void identity_save_addresses(const struct identity *identity, const struct words *addresses);
