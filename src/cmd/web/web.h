/* berth web: one page and Prometheus's metrics, each made from what the controller tells a stranger. */
#pragma once

#include "lib/base/map.h"
#include "lib/client/client.h"

/* The cluster at one moment. A part that PrivateData hides is empty. */
struct snapshot {
    struct client client;
    int64_t taken_at_ms; /* on the steady clock; 0 if it has not been taken */
    bool is_whole;
    struct error err; /* if it is not */
    const ClusterInfo *cluster;
    const GpuList *gpus;
    struct job_listing jobs; /* that wait or have processes */
    const Statistics *statistics;
    const UsageTable *usage; /* by period; NULL until the page needs it */
    int64_t usage_since, period_s;
};

enum { PERIODS = 96 };

void snapshot_done(struct snapshot *snapshot);
/* Takes another unless this one is recent, so that no number of readers burdens the controller. */
bool snapshot_refresh(struct snapshot *snapshot, bool with_usage);

void format_metrics(struct buf *out, const struct snapshot *snapshot);
/* `node` names the one to show in full, or is NULL. False if there is no such node. */
bool format_page(struct buf *out, const struct snapshot *snapshot, const char *node);
void format_error_page(struct buf *out, const struct error *err);

/* ---- Parts of the page ---- */

/* Writes the attribute that gives an element the colour of a user. */
void page_add_colour(struct buf *out, const char *user);
void page_add_gpus(struct buf *out, const struct snapshot *snapshot, const char *node);
void page_add_use(struct buf *out, const struct snapshot *snapshot);
