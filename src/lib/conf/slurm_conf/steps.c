#include "lib/conf/slurm_conf/steps.h"

/* What follows `key` in the entry that begins with it, or NULL. */
static const char *find_value(struct arena *arena, const char *list, const char *key)
{
    SCOPED(words, entries);
    text_split(arena, list, ",", &entries);
    VEC_EACH (entry, &entries)
        if (text_after(*entry, key))
            return text_after(*entry, key);
    return NULL;
}

static void read_ports(struct loader *loader, struct step_settings *steps)
{
    uint64_t first, last;
    const char *at = find_value(loader->arena, steps->mpi_parameters, "ports=");
    if (!at)
        return;
    bool is_range = scan_number(&at, UINT16_MAX, &first) && scan_byte(&at, '-') && scan_number(&at, UINT16_MAX, &last);
    if (!is_range || *at || !first || last < first) {
        problem_error(loader->problems, loader_site_key(loader, "MpiParams"), "write ports=12000-12999",
                      "the ports are not a range within 1-65535");
        return;
    }
    steps->first_port = (uint32_t)first;
    steps->port_count = (uint32_t)(last - first + 1);
}

void steps_settle(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    struct step_settings *steps = &settings->steps;
    read_ports(loader, steps);
    steps->bcast_dir = text_or(find_value(loader->arena, steps->bcast_parameters, "DestDir="), "");
    steps->send_libs = list_has_ignoring_case(steps->bcast_parameters, "send_libs");
    steps->test_exec = list_has_ignoring_case(settings->launch_parameters, "test_exec");
    steps->exclusive_allocation = list_has_ignoring_case(settings->launch_parameters, "srun_exclusive_allocation");
}
