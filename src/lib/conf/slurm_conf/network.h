/* network: the keys about several machines: the ports, the controllers' hosts and the shared store.
 *
 * An emulated cluster takes none of these from the config, so that it can never reach another site's hosts. No message
 * ever quotes StateStore, which may hold a password. */
#pragma once

#include "lib/conf/loader.h"

void network_settle(struct loader *loader);
