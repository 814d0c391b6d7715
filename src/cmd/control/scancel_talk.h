/* scancel_talk: what scancel asks with --interactive, and says with --verbose, before it acts. */
#pragma once

#include "cmd/common/filters.h"
#include "lib/client/client.h"

struct scancel_talk {
    struct client *client;
    const struct filter_options *options;
    const ChangeJobs *request;
    bool asks, is_verbose;
    size_t told; /* set to the number of jobs that it has listed and named */
};

/* If it asks, the request's filter is left with only the jobs that were agreed to, and those that it names and that are
 * not in the queue, so that the controller says what is wrong with them. Sets `*has_any` to whether there is anything
 * to send. The end of the input is a no. */
bool scancel_talk(struct scancel_talk *talk, bool *has_any, struct error *err);
