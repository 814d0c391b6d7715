/* snapshot: what the controller tells a stranger, at one moment. The page and the metrics are made only from this, so
 * they can show nothing that PrivateData hides. */
#pragma once

#include "cmd/web/queue_digest.h"

enum { PERIODS = 96 };

/* The cluster at one moment. A part that PrivateData hides is empty. */
struct snapshot {
    struct client client;
    int64_t taken_at_ms; /* on the steady clock; 0 if it has not been taken */
    bool is_whole;
    struct error err; /* if it is not */
    const ClusterInfo *cluster;
    const GpuList *gpus;
    struct queue_digest jobs; /* that wait or have processes */
    const Statistics *statistics;
    const UsageTable *usage; /* by period; NULL until the page needs it */
    int64_t usage_since, period_s;
};

void snapshot_done(struct snapshot *snapshot);
/* Takes another unless this one is recent, so that no number of readers burdens the controller. */
bool snapshot_refresh(struct snapshot *snapshot, bool with_usage);
