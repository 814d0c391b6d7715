#include "cmd/common/listing.h"

#include <time.h>
#include <unistd.h>

#include "cmd/common/commands.h"

bool listing_columns(const struct parser *parser, const struct listing_options *options,
                     const struct field_table *table, const char *default_format, struct columns *columns,
                     struct error *err)
{
    enum option_source letters = parser_given(parser, "format");
    enum option_source names = parser_given(parser, "Format");
    /* --long overrides a format that comes only from the environment. */
    if (options->long_form && MAX(letters, names) < FROM_COMMAND_LINE) {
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
