#include "cmd/web/snapshot.h"

#include "lib/base/dates.h"

enum { FRESH_MS = 1000, LONGEST_PERIOD_S = 900 };

void snapshot_done(struct snapshot *snapshot)
{
    queue_digest_done(&snapshot->jobs);
    client_done(&snapshot->client);
    *snapshot = (struct snapshot){0};
}

static bool was_refused(const struct client *client)
{
    return !client->lost && !client->timed_out && !client->channel.fault;
}

static bool take_periods(struct snapshot *snapshot, int64_t period_s, struct error *err)
{
    static const UsageTable none = USAGE_TABLE__INIT;
    ListUsage request = LIST_USAGE__INIT;
    request.waits = true;
    int64_t cuts[PERIODS + 1];
    snapshot->period_s = period_s;
    snapshot->usage_since = snapshot->jobs.view.now - PERIODS * period_s;
    for (int64_t i = 0; i <= PERIODS; i++)
        cuts[i] = snapshot->usage_since + i * period_s;
    request.cuts = cuts;
    request.n_cuts = COUNT(cuts);
    request.by = &(ListUsage__Key){LIST_USAGE__KEY__period};
    request.n_by = 1;
    const Message *answer =
        client_call(&snapshot->client, MESSAGE(LIST_USAGE, list_usage, &request), MESSAGE__BODY_USAGE_TABLE, err);
    snapshot->usage = answer ? answer->usage_table : &none;
    if (answer)
        return true;
    return was_refused(&snapshot->client);
}

/* Of the last day, or of a younger cluster's whole life. */
static bool take_usage(struct snapshot *snapshot, struct error *err)
{
    if (!take_periods(snapshot, LONGEST_PERIOD_S, err))
        return false;
    int64_t began = snapshot->usage->began;
    if (began <= snapshot->usage_since)
        return true;
    return take_periods(snapshot, MAX(0, snapshot->jobs.view.now - began) / PERIODS + 1, err);
}

static bool take(struct snapshot *snapshot, struct error *err)
{
    static const GpuList no_gpus = GPU_LIST__INIT;
    static const ClusterInfo no_cluster = CLUSTER_INFO__INIT;
    struct client *client = &snapshot->client;
    client->is_public = true;
    const Message *answer = client_call(client, MESSAGE(DIAGNOSE, diagnose, false), MESSAGE__BODY_STATISTICS, err);
    if (!answer)
        return false;
    snapshot->statistics = answer->statistics;
    const GpuList *gpus = client_list_gpus(client, err);
    snapshot->gpus = gpus ? gpus : &no_gpus;
    if (!gpus && !was_refused(client))
        return false;
    const ClusterInfo *cluster = client_describe(client, err);
    snapshot->cluster = cluster ? cluster : &no_cluster;
    if (!cluster && !was_refused(client))
        return false;
    return queue_digest_take(&snapshot->jobs, client, err);
}

bool snapshot_refresh(struct snapshot *snapshot, bool with_usage)
{
    if (!snapshot->taken_at_ms || clock_steady_ms() - snapshot->taken_at_ms >= FRESH_MS) {
        snapshot_done(snapshot);
        snapshot->is_whole = take(snapshot, &snapshot->err);
        snapshot->taken_at_ms = clock_steady_ms();
    }
    if (snapshot->is_whole && with_usage && !snapshot->usage) {
        snapshot->is_whole = take_usage(snapshot, &snapshot->err);
        snapshot->taken_at_ms = clock_steady_ms();
    }
    channel_done(&snapshot->client.channel);
    return snapshot->is_whole;
}
