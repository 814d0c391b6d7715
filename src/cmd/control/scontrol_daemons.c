#include "cmd/control/scontrol_daemons.h"

#include <inttypes.h>
#include <netdb.h>

#include "cmd/admin/daemons.h"
#include "cmd/admin/local_nodes.h"
#include "cmd/common/output.h"
#include "cmd/common/own_node.h"
#include "cmd/control/scontrol_processes.h"
#include "cmd/control/scontrol_words.h"
#include "lib/base/dates.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/base/pidfile.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

int scontrol_shutdown(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    struct error err;
    if (!has_arguments("shutdown", count, 0, 1))
        return 1;
    if (count && !list_has_ignoring_case("slurmctld,controller", words[0])) {
        say_bare("invalid shutdown argument:%s", words[0]);
        return 1;
    }
    const ClusterInfo *cluster = client_describe(&scontrol->client, &err);
    if (cluster && !leads_from(cluster, scontrol->client.state)) {
        (void)REFUSE(&err, ERR_ACCESS_DENIED, "run this on the controller's machine, %.*s",
                     (int)strcspn(cluster->leader, ":"), cluster->leader);
        cluster = NULL;
    }
    if (!cluster)
        return say_call_failed("slurm_shutdown", &err);
    const char *state = state_lock(arena, scontrol->client.state, &err);
    if (!state) {
        struct error cause = err;
        (void)REFUSE(&err, ERR_ACCESS_DENIED, "only the cluster's owner can stop it: %s", cause.text);
        return say_call_failed("slurm_shutdown", &err);
    }
    if (count)
        controller_stop(state);
    else
        daemons_pause(state);
    advise("the jobs go on, and `berth up` starts the daemons again");
    return 0;
}

/* An emulated node runs here, whatever address its config gives it. NULL if it is not known. */
static const char *find_address(struct arena *arena, const ClusterInfo *cluster, const NodeInfo *node)
{
    struct addrinfo *found;
    char host[NI_MAXHOST];
    if (cluster->emulated)
        return "127.0.0.1";
    if (getaddrinfo(node->address, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return NULL;
    bool has_number = getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof(host), NULL, 0, NI_NUMERICHOST) == 0;
    freeaddrinfo(found);
    return has_number ? arena_printf(arena, strchr(host, ':') ? "[%s]" : "%s", host) : NULL;
}

static const char *find_setting(const ClusterInfo *cluster, const char *key, const char *otherwise)
{
    for (size_t i = 0; i < cluster->n_settings; i++)
        if (strcaseeq(cluster->settings[i]->key, key))
            return cluster->settings[i]->value;
    return otherwise;
}

int scontrol_get_addresses(struct scontrol *scontrol, const char *const *words, size_t count)
{
    struct arena *arena = &scontrol->client.arena;
    SCOPED(words, names);
    SCOPED(map, nodes);
    struct error err;
    int status = 0;
    if (!has_arguments("getaddrs", count, 1, 1))
        return 1;
    const ClusterInfo *cluster = client_describe_needing(&scontrol->client, PRIVATE_NODES, &err);
    if (!cluster || !hostlist_expand(arena, words[0], &names, &err))
        return say_error(NULL, &err);
    for (size_t i = 0; i < cluster->n_nodes; i++)
        map_put_text(&nodes, cluster->nodes[i]->status->name, cluster->nodes[i]);
    VEC_EACH (name, &names) {
        const NodeInfo *node = map_get_text(&nodes, *name);
        const char *address = node ? find_address(arena, cluster, node) : NULL;
        if (address)
            print_line("%s: %s:%s", *name, address, find_setting(cluster, "SlurmdPort", "6818"));
        else if (node)
            say("error: the address of %s, %s, cannot be looked up", *name, node->address);
        status |= node && !address;
    }
    return status;
}

int scontrol_show_daemons(struct scontrol *scontrol, struct buf *out)
{
    struct arena *arena = &scontrol->client.arena;
    SCOPED(words, agents);
    const char *state = state_dir_to_use(arena);
    const Membership *membership = membership_read(state, arena);
    bool has_controller = cluster_is_started(state) && !(membership && membership->joined);
    agents_list_pid_files(arena, state, &agents);
    buf_printf(out, "%s%s%s\n", has_controller ? "slurmctld" : "", has_controller && agents.count ? " " : "",
               agents.count ? "slurmd" : "");
    return 0;
}

static void write_active_steps(struct scontrol *scontrol, const char *node, struct buf *out)
{
    SCOPED(local_jobs, jobs);
    SCOPED(buf, list);
    local_jobs_find(scontrol, node, &jobs);
    VEC_EACH (job, &jobs) {
        for (size_t i = 0; i < (*job)->n_groups; i++) {
            const char *step = (*job)->groups[i]->step;
            buf_separate(&list, ", ");
            buf_number(&list, (*job)->job_id);
            if (!streq(step, "batch"))
                buf_printf(&list, ".%s", step);
        }
    }
    buf_printf(out, "Active Steps             = %s\n", text_or(buf_text(&list), "NONE"));
}

int scontrol_show_agent(struct scontrol *scontrol, const ClusterInfo *cluster, const char *name, struct buf *out)
{
    struct arena *arena = &scontrol->client.arena;
    const NodeInfo *node = NULL;
    name = own_node_substitute(&scontrol->client, text_or(name, "localhost"));
    for (size_t i = 0; i < cluster->n_nodes; i++)
        if (streq(cluster->nodes[i]->status->name, name))
            node = cluster->nodes[i];
    const char *dir = state_node_dir(arena, scontrol->client.state, name);
    pid_t agent = node ? pidfile_holder(state_agent_pid_file(arena, dir)) : 0;
    if (!agent) {
        say("error: no agent of %s can be seen on this machine", name);
        return 1;
    }
    write_active_steps(scontrol, name, out);
    buf_printf(out, "Actual CPUs              = %u\n", node->cpus);
    buf_printf(out, "Actual Boards            = %u\n", node->boards);
    buf_printf(out, "Actual sockets           = %u\n", node->sockets);
    buf_printf(out, "Actual cores             = %u\n", node->cores_per_socket);
    buf_printf(out, "Actual threads per core  = %u\n", node->threads_per_core);
    buf_printf(out, "Actual real memory       = %" PRIu64 " MB\n",
               cluster->emulated ? node->mem_mb : machine_memory_mb());
    buf_printf(out, "Actual temp disk space   = %" PRIu64 " MB\n", node->tmp_mb);
    buf_puts(out, "Boot time                = ");
    format_date(out, node->agent_start_time, "NONE");
    buf_printf(out, "\nHostname                 = %s\n", node->hostname);
    buf_printf(out, "Slurmd PID               = %d\n", (int)agent);
    buf_printf(out, "Slurmd Logfile           = %s\n", state_agent_log(arena, dir));
    buf_puts(out, "Version                  = " SLURM_VERSION "\n");
    return 0;
}

int scontrol_show_aliases(struct scontrol *scontrol, const ClusterInfo *cluster, const char *host, struct buf *out)
{
    const char *own = machine_host_name(&scontrol->client.arena);
    bool is_here = !host || streq(host, "localhost") || hostnames_match(host, own);
    SCOPED(buf, names);
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const NodeInfo *node = cluster->nodes[i];
        if (!(is_here && cluster->emulated) && !hostnames_match(node->hostname, is_here ? own : host))
            continue;
        buf_separate(&names, " ");
        buf_puts(&names, node->status->name);
    }
    if (names.size)
        buf_printf(out, "%s\n", names.data);
    return 0;
}
