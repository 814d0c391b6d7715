/* health: the probe's report to the agent on the node's cards.
 *
 * Figures such as utilisation change all the time, so they go only in a report that was asked for. Any other report is
 * sent only if something has changed that bears on placing jobs: the hardware, a fault, a stray process or a file. */
#pragma once

#include "daemon/probe/probe.h"
#include "lib/wire/channel.h"

/* Zeroed means that the agent has been told nothing. */
struct health_reporter {
    struct buf told; /* a summary of the last report */
    uint64_t sample; /* the number of the agent's latest request, which each report repeats */
};

void health_reporter_done(struct health_reporter *reporter);
void health_report(struct health_reporter *reporter, struct probe *probe, struct channel *agent, bool asked);
