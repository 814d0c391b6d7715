#include "cmd/control/scontrol_show.h"

#include <errno.h>
#include <inttypes.h>

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/json_output.h"
#include "cmd/common/listing.h"
#include "cmd/common/own_node.h"
#include "cmd/control/scontrol_assoc_mgr.h"
#include "cmd/control/scontrol_config.h"
#include "cmd/control/scontrol_daemons.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/format/jobs/job_record.h"
#include "lib/format/nodes/cluster_json.h"
#include "lib/format/nodes/license_record.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/format/nodes/node_record.h"
#include "lib/format/nodes/reservations.h"

enum { LARGEST_HOST_FILE = 16 << 20 };

/* `name` is NULL if none was given, and `cluster` is NULL unless the entity needs it. */
struct showing {
    struct scontrol *scontrol;
    const char *name;
    const char *const *words; /* after the entity, for one that takes several */
    size_t count;
    const ClusterInfo *cluster;
    struct buf text;
    struct json_list list; /* in `text`; its `out` is NULL without --json */
};

static void say_not_found(struct showing *showing, const char *kind, const char *name)
{
    if (showing->list.out)
        say_bare("%s %s not found", kind, name);
    else
        buf_printf(&showing->text, "%s %s not found\n", kind, name);
}

static bool list_jobs(struct showing *showing, bool steps, JobFilter *filter, struct job_listing *listing)
{
    struct client *client = &showing->scontrol->client;
    struct error err;
    ListJobs request = LIST_JOBS__INIT;
    request.filter = filter;
    request.steps = steps;
    request.plan = !steps;
    request.skip_hidden = !showing->scontrol->all && !showing->name;
    if (filter_build(&client->arena, &(struct filter_options){.jobs = showing->name}, filter, &err) &&
        client_list(client, MESSAGE(LIST_JOBS, list_jobs, &request), listing, &err)) {
        if (listing->jobs.count || !showing->name)
            return true;
        error_set_code(&err, ERR_INVALID_JOB_ID);
        if (filter->jobs[0]->component_case && !steps) {
            say_not_found(showing, "Job", showing->name);
            return false;
        }
    }
    say_call_failed("slurm_load_jobs", &err);
    return false;
}

static int show_jobs(struct showing *showing)
{
    SCOPED(job_listing, listing);
    SCOPED(job_rows, rows);
    JobFilter filter;
    if (!list_jobs(showing, false, &filter, &listing))
        return 1;
    VEC_EACH (info, &listing.jobs)
        VEC_PUSH(&rows, (struct job_row){.view = &listing.view, .job = (*info)->job, .spec = (*info)->spec});
    job_rows_fold(&rows, &filter, &showing->scontrol->client.arena);
    if (showing->scontrol->json)
        return print_queue_json(&showing->scontrol->client, &rows, false);
    VEC_EACH (row, &rows) {
        format_job_record(&showing->text, row, showing->scontrol->details, showing->scontrol->one_line);
        print_some(&showing->text);
    }
    if (!rows.count)
        print_line("No jobs in the system");
    return 0;
}

static int show_steps(struct showing *showing)
{
    SCOPED(job_listing, listing);
    SCOPED(job_rows, rows);
    struct client *client = &showing->scontrol->client;
    JobFilter filter;
    if (!list_jobs(showing, true, &filter, &listing))
        return 1;
    VEC_EACH (info, &listing.jobs)
        if (job_has_processes((*info)->job))
            filter_add_step_rows(&rows, &listing.view, *info, &filter, BATCH_STEP_FIRST, &client->arena);
    if (showing->scontrol->json)
        return print_queue_json(client, &rows, true) || (showing->name && !rows.count);
    VEC_EACH (row, &rows)
        format_step_record(&showing->text, row, showing->scontrol->one_line);
    if (!showing->text.size)
        print_line(showing->name ? "Job step %s not found" : "No job steps in the system", showing->name);
    return !showing->text.size && showing->name;
}

static int show_nodes(struct showing *showing)
{
    const ClusterInfo *cluster = showing->cluster;
    const struct scontrol *scontrol = showing->scontrol;
    SCOPED(words, names);
    SCOPED(map, nodes);
    struct error err;
    int status = 0;
    const char *list = own_node_substitute(&showing->scontrol->client, showing->name);
    if (list && !hostlist_expand(&showing->scontrol->client.arena, list, &names, &err))
        return say_error(NULL, &err);
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        map_put_text(&nodes, cluster->nodes[i]->status->name, &cluster->nodes[i]);
        if (!showing->name)
            VEC_PUSH(&names, cluster->nodes[i]->status->name);
    }
    VEC_EACH (name, &names) {
        NodeInfo **node = map_get_text(&nodes, *name);
        if (!node) {
            say_not_found(showing, "Node", *name);
            status = 1;
            continue;
        }
        size_t index = (size_t)(node - cluster->nodes);
        if (scontrol->json)
            json_list_add(&showing->list, node_json(cluster, index));
        else
            format_node_record(&showing->text, cluster, index, scontrol->details, scontrol->one_line);
    }
    return status;
}

static int show_partitions(struct showing *showing)
{
    size_t shown = 0;
    for (size_t i = 0; i < showing->cluster->n_partitions; i++) {
        const PartitionInfo *partition = showing->cluster->partitions[i];
        if (showing->name && !streq(showing->name, partition->name))
            continue;
        if (!showing->name && !showing->scontrol->all && listing_hides_partition(showing->cluster, partition))
            continue;
        shown++;
        if (showing->scontrol->json)
            json_list_add(&showing->list, partition_json(partition));
        else
            format_partition_record(&showing->text, partition, showing->scontrol->one_line);
    }
    if (!shown && showing->name)
        say_not_found(showing, "Partition", showing->name);
    else if (!shown && !showing->scontrol->json)
        print_line("No partitions in the system");
    return !shown && showing->name;
}

static int show_config(struct showing *showing)
{
    config_format(&showing->text, showing->cluster, showing->name);
    return 0;
}

static int show_licenses(struct showing *showing)
{
    size_t shown = 0;
    for (size_t i = 0; i < showing->cluster->n_licenses; i++) {
        const LicenseInfo *license = showing->cluster->licenses[i];
        if (showing->name && !streq(showing->name, license->name))
            continue;
        shown++;
        if (showing->scontrol->json)
            json_list_add(&showing->list, license_json(license));
        else
            format_license_record(&showing->text, license, showing->scontrol->one_line);
    }
    if (showing->name && showing->cluster->n_licenses && !shown) {
        say("error: query \"%s\" matched zero licenses.", showing->name);
        return 1;
    }
    if (!showing->cluster->n_licenses && !showing->scontrol->json)
        print_line("No licenses configured in Slurm.");
    return 0;
}

/* "switch=", "block=", "unit=" or "node=" before the name says which is meant. */
static bool is_or_has(const DomainInfo *domain, const char *given)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    struct error unused;
    const char *name = strchr(given, '=') ? strchr(given, '=') + 1 : given;
    bool means_node = text_after(given, "node=") != NULL;
    if (name != given && !means_node)
        return streq(domain->name, name);
    hostlist_expand(&arena, domain->nodes, &nodes, &unused);
    VEC_EACH (node, &nodes)
        if (streq(*node, name))
            return true;
    return !means_node && streq(domain->name, name);
}

static int show_topology(struct showing *showing)
{
    for (size_t i = 0; i < showing->cluster->n_domains; i++) {
        const DomainInfo *domain = showing->cluster->domains[i];
        if (showing->name && !is_or_has(domain, showing->name))
            continue;
        if (domain->block_size)
            buf_printf(&showing->text, "BlockName=%s BlockIndex=%zu Nodes=%s BlockSize=%u\n", domain->name, i,
                       domain->nodes, domain->block_size);
        else
            buf_printf(&showing->text, "SwitchName=%s Level=%u LinkSpeed=%u Nodes=%s%s%s\n", domain->name,
                       domain->level, domain->link_speed, domain->nodes, *domain->children ? " Switches=" : "",
                       domain->children);
    }
    if (showing->name && !showing->text.size)
        say("error: Topology information contains no switch or node named %s", showing->name);
    return showing->name && !showing->text.size;
}

static int show_reservations(struct showing *showing)
{
    struct error err;
    if (showing->scontrol->json)
        return print_reservations_json(&showing->scontrol->client, showing->name);
    const Reservations *all = client_list_reservations(&showing->scontrol->client, &err);
    if (!all)
        return say_call_failed("slurm_load_reservations", &err);
    for (size_t i = 0; i < all->n_list; i++)
        if (!showing->name || streq(showing->name, all->list[i]->name))
            format_reservation_record(&showing->text, all->list[i], clock_wall_ms() / 1000,
                                      showing->scontrol->one_line);
    if (!showing->text.size)
        print_line(showing->name ? "Reservation %s not found" : "No reservations in the system", showing->name);
    return showing->name && !showing->text.size;
}

/* A list that starts with a slash is the path of a file that holds one, and "-" is standard input. */
static bool expand_hosts(struct arena *arena, const char *list, struct words *names, struct error *err)
{
    if (!*list)
        return FAIL(err, "host list is empty");
    if (streq(list, "-"))
        list = "/dev/stdin";
    if (*list != '/')
        return hostlist_expand(arena, list, names, err);
    SCOPED(buf, file);
    if (!file_read(list, LARGEST_HOST_FILE, &file))
        return FAIL(err, "cannot read %s: %s", list, strerror(errno));
    return hostlist_expand(arena, buf_text(&file), names, err);
}

static bool read_hosts(struct showing *showing, struct words *names)
{
    const char *list = showing->name;
    if (!list)
        list = text_or(getenv("SLURM_JOB_NODELIST"), text_or(getenv("SLURM_NODELIST"), ""));
    struct error err;
    if (expand_hosts(&showing->scontrol->client.arena, list, names, &err))
        return true;
    say_error(NULL, &err);
    return false;
}

static int show_hostnames(struct showing *showing)
{
    SCOPED(words, names);
    if (!read_hosts(showing, &names))
        return 1;
    VEC_EACH (name, &names)
        buf_printf(&showing->text, "%s\n", *name);
    return 0;
}

static int fold_hosts(struct showing *showing, bool sorted)
{
    SCOPED(words, names);
    if (!read_hosts(showing, &names))
        return 1;
    if (sorted)
        hostlist_sort(&names);
    hostlist_fold(&showing->text, names.items, names.count, FOLD_FOR_PROGRAMS);
    buf_puts(&showing->text, "\n");
    return 0;
}

static int show_hostlist(struct showing *showing)
{
    return fold_hosts(showing, false);
}

static int show_sorted_hostlist(struct showing *showing)
{
    return fold_hosts(showing, true);
}

static int show_aliases(struct showing *showing)
{
    return scontrol_show_aliases(showing->scontrol, showing->cluster, showing->name, &showing->text);
}

static int show_daemons(struct showing *showing)
{
    if (!has_arguments("show", showing->name != NULL, 0, 0))
        return 1;
    return scontrol_show_daemons(showing->scontrol, &showing->text);
}

static int show_agent(struct showing *showing)
{
    return scontrol_show_agent(showing->scontrol, showing->cluster, showing->name, &showing->text);
}

/* Slurm prints nothing for a cluster that is in none. */
static int show_federation(UNUSED struct showing *showing)
{
    advise("this cluster is in no federation; Berth has none");
    return 0;
}

static int show_limits(struct showing *showing)
{
    return scontrol_show_assoc_mgr(showing->scontrol, showing->words, showing->count);
}

static const struct entity {
    const char *name;
    size_t shortest;
    int (*show)(struct showing *showing);
    const char *call;   /* what Slurm names if the cluster cannot be described; NULL if that is not needed */
    const char *json;   /* the key of its list; "" if it prints a document itself; NULL if it has no JSON */
    uint32_t hidden_by; /* the PrivateData that can hide it from the description */
    enum support support;
    const char *note;
} entities[] = {
    {"jobs", 1, show_jobs, NULL, ""},
    {"jobid", 4, show_jobs, NULL, ""},
    {"steps", 1, show_steps, NULL, ""},
    {"nodes", 1, show_nodes, "slurm_load_node", "nodes", PRIVATE_NODES},
    {"nodename", 5, show_nodes, "slurm_load_node", "nodes", PRIVATE_NODES},
    {"partitions", 1, show_partitions, "slurm_load_partitions", "partitions", PRIVATE_PARTITIONS},
    {"partitionname", 10, show_partitions, "slurm_load_partitions", "partitions", PRIVATE_PARTITIONS},
    {"configuration", 1, show_config, "slurm_load_ctl_conf"},
    {"licenses", 1, show_licenses, "slurm_load_licenses", "licenses"},
    {"reservations", 1, show_reservations, NULL, ""},
    {"reservationname", 12, show_reservations, NULL, ""},
    {"topology", 1, show_topology, "slurm_load_topo", NULL, PRIVATE_NODES},
    {"hostnames", 5, show_hostnames},
    {"hostlist", 5, show_hostlist},
    {"hostlistsorted", 9, show_sorted_hostlist},
    {"assoc_mgr", 2, show_limits},
    {"cache", 2, show_limits},
    {"burstbuffer", 2, .support = WORD_MISSING},
    {"bbstat", 2, .support = WORD_MISSING},
    {"dwstat", 2, .support = WORD_MISSING},
    {"topoconf", 5, .support = WORD_MISSING, .note = "use show topology"},
    {"aliases", 1, show_aliases, "slurm_load_node", NULL, PRIVATE_NODES},
    {"daemons", 1, show_daemons},
    {"slurmd", 2, show_agent, "slurm_load_slurmd_status", NULL, PRIVATE_NODES,
     .note = "its CPUs and disk are the config's, and it has no debug level or last message"},
    {"federation", 1, show_federation, .note = "there is never one to show"},
};

void scontrol_print_entities(void)
{
    for (const struct entity *entity = entities; entity < entities + COUNT(entities); entity++)
        print_word_row("show", entity->name, entity->support, entity->note);
}

static int show(const struct entity *entity, struct showing *showing)
{
    struct error err;
    if (entity->support != WORD_SUPPORTED)
        return answer_unsupported("scontrol show", entity->name, entity->support, entity->note);
    if (showing->scontrol->json && !entity->json) {
        say("error: Berth does not support --json with scontrol show %s", entity->name);
        return 1;
    }
    if (entity->call)
        showing->cluster = client_describe_needing(&showing->scontrol->client, entity->hidden_by, &err);
    if (entity->call && !showing->cluster)
        return say_call_failed(entity->call, &err);
    if (showing->scontrol->json && showing->cluster)
        showing->list = json_list_begin(&showing->text, entity->json);
    int status = entity->show(showing);
    if (showing->list.out && showing->cluster)
        json_list_end(&showing->list, showing->cluster->name);
    print(&showing->text);
    buf_done(&showing->text);
    return status;
}

int scontrol_show(struct scontrol *scontrol, const char *const *words, size_t count)
{
    if (!has_arguments("show", count, 1, SIZE_MAX))
        return 1;
    struct showing showing = {.scontrol = scontrol, .words = words + 1, .count = count - 1};
    const char *equals = strchr(words[0], '=');
    if (equals)
        showing.name = equals + 1;
    else if (count > 1)
        showing.name = words[1];
    const char *typed = arena_copy(&scontrol->client.arena, words[0], strcspn(words[0], "="));
    for (const struct entity *entity = entities; entity < entities + COUNT(entities); entity++)
        if (text_abbreviates(typed, entity->name, entity->shortest))
            return entity->show == show_limits || has_arguments("show", count, 1, 2) ? show(entity, &showing) : 1;
    say_bare("invalid entity:%s for keyword:show", typed);
    say("scontrol --help lists what Berth can show");
    return 1;
}
