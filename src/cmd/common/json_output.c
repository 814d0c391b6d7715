#include "cmd/common/json_output.h"

#include "cmd/common/output.h"
#include "lib/format/jobs/accounting_json.h"
#include "lib/format/jobs/queue_json.h"
#include "lib/format/nodes/cluster_json.h"

/* The fields that Berth gives are the same in each. */
#define PARSERS "v0.0.41,v0.0.42,v0.0.43,v0.0.44,v0.0.45"

bool read_json_option(struct parser *parser, const char *value)
{
    *(bool *)((char *)parser->record + parser->row->offset) = true;
    if (streq(value, "list"))
        return parser_complain(parser, COMPLAINT_BARE, 0, "Possible data_parser plugins: " PARSERS);
    if (!*value || list_has(PARSERS ",latest", text_or(text_after(value, "data_parser/"), value)))
        return true;
    return parser_reject(parser, value, "--json, or one of " PARSERS);
}

int print_queue_json(struct client *client, const struct job_rows *rows, bool steps)
{
    SCOPED(buf, text);
    SCOPED(map, nodes);
    struct error err;
    const ClusterInfo *cluster = client_describe(client, &err);
    if (!cluster)
        return say_call_failed("slurm_load_jobs", &err);
    map_nodes_by_name(cluster, &nodes);
    struct json_list list = json_list_begin(&text, steps ? "steps" : "jobs");
    VEC_EACH (row, rows) {
        json_list_add(&list, steps ? queued_step_json(row) : queued_job_json(row, &nodes));
        print_some(&text);
    }
    json_list_end(&list, cluster->name);
    print(&text);
    return 0;
}

void print_history_json(struct json_list *list, const struct job_rows *rows)
{
    for (size_t at = 0; at < rows->count;) {
        struct job_row own = rows->items[at];
        own.step = NULL; /* its row is missing if only a step was asked for */
        json_t *job = recorded_job_json(&own);
        for (; at < rows->count && rows->items[at].job == own.job; at++)
            if (rows->items[at].step)
                json_array_append_new(json_object_get(job, "steps"), recorded_step_json(&rows->items[at]));
        json_list_add(list, job);
        print_some(list->out);
    }
}

int print_reservations_json(struct client *client, const char *name)
{
    SCOPED(buf, text);
    struct error err;
    const ClusterInfo *cluster = client_describe(client, &err);
    const Reservations *all = cluster ? client_list_reservations(client, &err) : NULL;
    if (!all)
        return say_call_failed("slurm_load_reservations", &err);
    struct json_list list = json_list_begin(&text, "reservations");
    for (size_t i = 0; i < all->n_list; i++)
        if (!name || streq(name, all->list[i]->name))
            json_list_add(&list, reservation_json(all->list[i]));
    json_list_end(&list, cluster->name);
    print(&text);
    if (name && !list.count) {
        say_bare("Reservation %s not found", name);
        return 1;
    }
    return 0;
}
