/* listing: what squeue and sinfo share: the choice of columns and of partitions, the heading and --iterate. */
#pragma once

#include "lib/client/client.h"
#include "lib/options/options.h"

struct listing_options {
    const char *letters, *names; /* -o and -O */
    const char *sort, *clusters;
    bool no_header, long_form, json;
    bool has_own_format; /* an option has chosen the columns, and overrides a format in the environment */
    uint32_t repeat_s;
};

/* From whichever of -o and -O came from the later source, or else from `default_format`. */
bool listing_columns(const struct parser *parser, const struct listing_options *options,
                     const struct field_table *table, const char *default_format, struct columns *columns,
                     struct error *err);

/* Whether it takes -a or its name to list it: it has Hidden=YES, or is for groups that this process is not in.
 * Operators see them all. This is for convenience; what must be kept from a user is for the controller to keep. */
bool listing_hides_partition(const ClusterInfo *cluster, const PartitionInfo *partition);

/* Calls `show` once, or again and again for --iterate, each time after any heading. Returns the exit status. */
int listing_run(struct parser *parser, const struct listing_options *options,
                int (*show)(struct parser *parser, struct client *client));
