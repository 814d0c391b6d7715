/* Passing tasks' connections through to OpenPMIx. The tasks were told of the supervisor's port before the library had
 * chosen its own. Each side waits for the other, so little is held here. */
#pragma once

#include "lib/base/poller.h"

struct proxy;

/* The listener is borrowed. `port` is the library's, on the loopback address. */
struct proxy *proxy_new(int listener, uint32_t port);
void proxy_free(struct proxy *proxy);

/* Call before each wait. */
void proxy_watch(struct proxy *proxy, struct poller *poller);
