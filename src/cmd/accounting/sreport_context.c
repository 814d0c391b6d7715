#include "cmd/accounting/sreport_context.h"

const UsageTable *sreport_fetch(struct sreport *sreport, const ListUsage *request, const struct filter_options *options,
                                struct error *err)
{
    ListUsage whole = *request;
    JobFilter filter;
    whole.filter = &filter;
    whole.cuts = (int64_t[]){sreport->since, sreport->until};
    whole.n_cuts = 2;
    whole.capacities = true;
    if (!filter_build(&sreport->client->arena, options, &filter, err))
        return NULL;
    const Message *answer =
        client_call(sreport->client, MESSAGE(LIST_USAGE, list_usage, &whole), MESSAGE__BODY_USAGE_TABLE, err);
    if (!answer)
        return NULL;
    capacities_take(&sreport->capacities, answer->usage_table);
    for (size_t i = 0; i < answer->usage_table->n_rows; i++)
        sreport->all_energy_j += answer->usage_table->rows[i]->energy_j;
    return answer->usage_table;
}

double sreport_total_of(const struct sreport *sreport, const char *resource)
{
    return tres_get(&sreport->totals, streq(resource, "billing") ? "cpu" : resource);
}

void sreport_add_row(struct sreport *sreport, const char *resource)
{
    sheet_add_row(&sreport->sheet);
    sheet_set_text(&sreport->sheet, "Cluster", sreport->accounts->cluster);
    sheet_set_text(&sreport->sheet, "TresName", resource);
    double span_s = (double)(sreport->capacities.until - sreport->since);
    sheet_set(&sreport->sheet, "TresCount", "%.0f",
              span_s > 0 ? capacities_offered(&sreport->capacities, resource, sreport->since) / span_s
                         : sreport_total_of(sreport, resource));
}

/* `part` is a fraction of the whole. */
static void set_figure(struct sreport *sreport, const char *name, double figure, double part)
{
    if (sreport->unit->seconds == 0)
        sheet_set(&sreport->sheet, name, "%.2f%%", 100 * part);
    else
        sheet_set(&sreport->sheet, name, sreport->unit->percent ? "%.0f(%.2f%%)" : "%.0f", figure, 100 * part);
}

void sreport_set_share(struct sreport *sreport, const char *name, double seconds, double all)
{
    set_figure(sreport, name, seconds / MAX(1, sreport->unit->seconds), all > 0 ? seconds / all : 0);
}

void sreport_set_energy(struct sreport *sreport, const char *name, double energy_j)
{
    set_figure(sreport, name, energy_j, sreport->all_energy_j > 0 ? energy_j / sreport->all_energy_j : 0);
}

void sreport_set_time(struct sreport *sreport, const char *name, const char *resource, double seconds)
{
    sreport_set_share(sreport, name, seconds, capacities_offered(&sreport->capacities, resource, sreport->since));
}
