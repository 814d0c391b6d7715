/* json_output: the --json option of Slurm's commands, and the documents that several of those commands print. */
#pragma once

#include "lib/client/client.h"
#include "lib/format/json_list.h"
#include "lib/options/options.h"

/* Sets the bool at the row's offset. */
bool read_json_option(struct parser *parser, const char *value);

#define JSON_OPTION(type, member)                                                                                      \
    {                                                                                                                  \
        "json", 0, "[PARSER]", OPTION_CUSTOM, offsetof(type, member), read_json_option, "print JSON, in Slurm's shape" \
    }

/* These return the exit status. The rows are all jobs or all steps. */
int print_queue_json(struct client *client, const struct job_rows *rows, bool steps);
/* `name` is NULL for all. */
int print_reservations_json(struct client *client, const char *name);

/* Adds some entries to sacct's list. Each job's row is followed by those of its steps. */
void print_history_json(struct json_list *list, const struct job_rows *rows);
