/* What a tunnel does once it is open: it moves data between a connection to another machine, `far`, and one or more on
 * this machine. It reads from one side only while the other keeps up, so nothing piles up.
 *
 * Each function returns when an end has closed and all has been passed on, or when the other machine has fallen silent
 * or has been revoked. */
#pragma once

#include "lib/wire/fanout.h"

struct pump_limits {
    int revoked;        /* see revoked.h */
    uint32_t silence_s; /* 0 for no limit */
};

/* It does not look at the bytes. */
void pump_bytes(struct channel *near, struct channel *far, const struct pump_limits *limits);
/* What arrives goes to every node, and what a node says goes back with its origin. */
void pump_fan(struct fan *fan, struct channel *far, const struct pump_limits *limits);
/* Sends what is left in a channel of either kind, and waits until the other side has had it. */
void pump_finish(struct channel *channel, const struct pump_limits *limits);
