/* Keeps the node's GPU probe running. One that hangs or crashes is replaced, and what it was calling on is left alone
 * for a while. */
#pragma once

#include "lib/base/vec.h"
#include "lib/net/link.h"

struct keeper {
    /* Set by the caller. */
    const char *dir;
    void (*tell_health)(void *context, NodeHealth *health);
    void *context;

    NodeSetup *setup; /* on the heap; NULL until the controller has sent one */
    struct link *probe;
    struct buf busy;     /* what the probe is calling on */
    VEC(char *) skipped; /* on the heap */
    uint64_t sample;     /* the last that was asked for */
    unsigned failures;   /* in a row, with nothing to blame */
    uv_timer_t deadline, restart, pardon;
};

void keeper_start(struct keeper *keeper, uv_loop_t *loop);
/* Call for each message from the controller, before a supervisor gets it. */
void keeper_hear(struct keeper *keeper, const Message *message);
/* Passes on whatever the probe has said so far. */
void keeper_catch_up(struct keeper *keeper);
/* The probe goes on for as long as a job has a GPU. */
void keeper_done(struct keeper *keeper);
