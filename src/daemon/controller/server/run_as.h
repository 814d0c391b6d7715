/* Which user the controller runs as. It never uses the network as root.
 *
 * | Started by | The state directory belongs to | It runs as                  | The site's hooks run as |
 * | a user     | that user                      | that user                   | that user               |
 * | root       | the account "berth"            | berth, from the start       | berth                   |
 * | root       | root or a reserved id          | root, then that reserved id | root                    |
 *
 * In the last row it gives up root just before it first listens on a port or connects to PostgreSQL over TCP, which
 * may be while it runs. The state directory then becomes the reserved id's. So that nothing else changes for the site,
 * a broker goes on starting the hooks as root, and the controller keeps the right to read files if its own lie where
 * only root can read them. */
#pragma once

#include <sys/types.h>

#include "daemon/controller/server/options.h"
#include "lib/base/error.h"
#include "lib/model/network.pb-c.h"

struct run_as;

/* Becomes "berth" if that is the case. It borrows the options. */
struct run_as *run_as_new(const struct server_options *options, struct error *err);
void run_as_free(struct run_as *run_as);

/* Whose cluster it is: root, or the one user of a cluster that was started without root. */
uid_t run_as_owner(const struct run_as *run_as);
uid_t run_as_hooks_user(const struct run_as *run_as);
/* The line to the broker, or -1 while there is none. */
int run_as_broker(const struct run_as *run_as);

/* Starts the broker if root is yet to be given up. Processes of root's that the controller has started itself can be
 * killed until the next function is called. */
bool run_as_start_broker(struct run_as *run_as, struct error *err);

/* The reserved id to take; or 0 to ask the name service, and wait for it. */
void run_as_choose_id(struct run_as *run_as, uid_t id);
/* Gives up root, unless that is done or the controller never had it. `url` is the StateStore, or "". `network` is NULL
 * if the store has not been read yet. */
bool run_as_prepare_for_network(struct run_as *run_as, const char *url, const Network *network, struct error *err);
