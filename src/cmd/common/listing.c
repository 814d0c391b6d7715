#include "cmd/common/listing.h"

#include <grp.h>
#include <time.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/format/nodes/node_fields.h"

bool listing_columns(const struct parser *parser, const struct listing_options *options,
                     const struct field_table *table, const char *default_format, struct columns *columns,
                     struct error *err)
{
    enum option_source letters = parser_given(parser, "format");
    enum option_source names = parser_given(parser, "Format");
    if (options->has_own_format && MAX(letters, names) < FROM_COMMAND_LINE) {
        letters = NOT_GIVEN;
        names = NOT_GIVEN;
    }

    bool ok;
    if (names > letters)
        ok = columns_parse_names(columns, table, options->names, err);
    else
        ok = columns_parse_letters(columns, table, letters ? options->letters : default_format, err);
    if (!ok)
        error_prefix(err, "Invalid %s format specification: ", streq(command_name, "squeue") ? "job" : "node");
    return ok;
}

static bool is_in_any_group(const char *list)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, list, ",", &names);
    VEC_EACH (name, &names) {
        const struct group *group = getgrnam(*name);
        uint32_t gid = group ? group->gr_gid : 0;
        if ((group || parse_u32(*name, &gid)) && (gid == getegid() || group_member(gid)))
            return true;
    }
    return false;
}

bool listing_hides_partition(const ClusterInfo *cluster, const PartitionInfo *partition)
{
    const char *groups = text_or(partition_setting(partition, "AllowGroups"), "ALL");
    if (cluster->shows_hidden)
        return false;
    return partition->hidden || (!cluster->emulated && !strcaseeq(groups, "ALL") && !is_in_any_group(groups));
}

int listing_run(struct parser *parser, const struct listing_options *options,
                int (*show)(struct parser *parser, struct client *client))
{
    for (;; sleep(options->repeat_s)) {
        SCOPED(client, client);
        struct error err;
        char date[32];
        const char *cluster = options->clusters ? client_check_cluster(&client, options->clusters, &err) : NULL;
        if (options->clusters && !cluster)
            return client.lost ? say_call_failed("slurm_load_jobs", &err) : say_error(NULL, &err);
        bool has_heading = !options->no_header && !options->json;
        if (has_heading && (options->long_form || options->repeat_s))
            print_line("%.24s", ctime_r(&(time_t){time(NULL)}, date));
        if (has_heading && cluster)
            print_line("CLUSTER: %s", cluster);
        int status = show(parser, &client);
        if (status || !options->repeat_s)
            return status;
        print_line("%s", "");
    }
}
