#include "daemon/controller/core/shutdown.h"

struct shutdown {
    const struct peer *by; /* or NULL */
    bool stops_jobs;
};

struct shutdown *shutdown_new(void)
{
    return xcalloc(1, sizeof(struct shutdown));
}

void shutdown_free(struct shutdown *shutdown)
{
    free(shutdown);
}

void shutdown_begin(struct controller *controller, const struct peer *by, bool stops_jobs)
{
    controller->shutdown->by = by;
    if (stops_jobs)
        controller->shutdown->stops_jobs = true;
}

void shutdown_lose_peer(struct controller *controller, const struct peer *peer)
{
    if (controller->shutdown->by == peer)
        *controller->shutdown = (struct shutdown){0};
}

bool shutdown_is_under_way(const struct controller *controller)
{
    return controller->shutdown->by != NULL;
}

bool shutdown_stops_jobs(const struct controller *controller)
{
    return controller->shutdown->stops_jobs;
}
