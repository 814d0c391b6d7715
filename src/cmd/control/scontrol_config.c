#include "cmd/control/scontrol_config.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>

#include "cmd/common/commands.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"

static int by_key(const void *a, const void *b)
{
    return strcasecmp((*(Setting *const *)a)->key, (*(Setting *const *)b)->key);
}

static Setting *make_setting(struct arena *arena, const char *key, const char *value)
{
    Setting *setting = ARENA_NEW(arena, Setting, 1);
    setting__init(setting);
    setting->key = (char *)key;
    setting->value = arena_strdup(arena, value);
    return setting;
}

static const char *find_value(const ClusterInfo *cluster, const char *key)
{
    for (size_t i = 0; i < cluster->n_settings; i++)
        if (streq(cluster->settings[i]->key, key))
            return cluster->settings[i]->value;
    return NULL;
}

static void format_line(struct buf *out, const Setting *setting)
{
    bool names_user = list_has("SlurmUser,SlurmdUser", setting->key);
    const struct passwd *user = names_user ? getpwnam(setting->value) : NULL;
    buf_printf(out, "%-23s = %s", streq(setting->key, "UsePAM") ? "UsePam" : setting->key, setting->value);
    if (user)
        buf_printf(out, "(%u)", user->pw_uid);
    buf_puts(out, "\n");
}

void config_format_controllers(struct buf *out, const ClusterInfo *cluster)
{
    buf_printf(out, "Slurmctld(primary) at %.*s is UP\n", (int)strcspn(cluster->leader, ":"), cluster->leader);
    for (size_t i = 0; i < cluster->n_standbys; i++) {
        buf_puts(out, "Slurmctld(backup");
        if (cluster->n_standbys > 1)
            buf_number(out, i + 1);
        buf_printf(out, ") at %.*s is UP\n", (int)strcspn(cluster->standbys[i], ":"), cluster->standbys[i]);
    }
}

void config_format(struct buf *out, const ClusterInfo *cluster, const char *key)
{
    SCOPED(arena, arena);
    SCOPED(buf, boot);
    VEC(Setting *) settings = {0};
    for (size_t i = 0; i < cluster->n_settings; i++)
        VEC_PUSH(&settings, cluster->settings[i]);
    format_date(&boot, cluster->boot_time, "");
    VEC_PUSH(&settings, make_setting(&arena, "BOOT_TIME", buf_text(&boot)));
    VEC_PUSH(&settings, make_setting(&arena, "NEXT_JOB_ID", arena_printf(&arena, "%u", cluster->next_job_id)));
    if (!find_value(cluster, "SlurmctldHost[0]"))
        VEC_PUSH(&settings, make_setting(&arena, "SlurmctldHost[0]",
                                         arena_copy(&arena, cluster->leader, strcspn(cluster->leader, ":"))));
    VEC_SORT(&settings, by_key);

    buf_puts(out, "Configuration data as of ");
    format_date(out, clock_wall_ms() / 1000, "");
    buf_puts(out, "\n");
    VEC_EACH (setting, &settings)
        if (!key || strcaseeq(key, arena_copy(&arena, (*setting)->key, strcspn((*setting)->key, "["))))
            format_line(out, *setting);
    VEC_FREE(&settings);
    if (!key) {
        buf_puts(out, "\n");
        config_format_controllers(out, cluster);
    }
}

/* ---- As a file ---- */

static void write_entry(struct buf *out, const char *before, const char *key, const char *value)
{
    const char *quote = strpbrk(value, " \t") ? "\"" : "";
    buf_printf(out, "%s%.*s=%s", before, (int)strcspn(key, "["), key, quote);
    for (const char *at = value; *at; at++)
        buf_printf(out, *at == '#' || *at == '\\' ? "\\%c" : "%c", *at);
    buf_puts(out, quote);
}

static void write_entries(struct buf *out, Setting *const *settings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_entry(out, " ", settings[i]->key, settings[i]->value);
}

static void write_node(struct buf *out, const NodeInfo *node)
{
    const char *name = node->status->name;
    write_entry(out, "", "NodeName", name);
    if (*node->hostname && !streq(node->hostname, name))
        write_entry(out, " ", "NodeHostname", node->hostname);
    if (*node->address && !streq(node->address, name))
        write_entry(out, " ", "NodeAddr", node->address);
    if (node->boards > 1 && node->sockets % node->boards == 0)
        buf_printf(out, " Boards=%u SocketsPerBoard=%u", node->boards, node->sockets / node->boards);
    else
        buf_printf(out, " Sockets=%u", node->sockets);
    buf_printf(out, " CoresPerSocket=%u ThreadsPerCore=%u CPUs=%u RealMemory=%" PRIu64, node->cores_per_socket,
               node->threads_per_core, node->cpus, node->mem_mb);
    write_entries(out, node->unshown, node->n_unshown);
    if (*node->cpu_bind)
        write_entry(out, " ", "CpuBind", node->cpu_bind);
    if (node->tmp_mb)
        buf_printf(out, " TmpDisk=%" PRIu64, node->tmp_mb);
    buf_printf(out, " Weight=%u", node->weight);
    if (*node->available_features || *node->features)
        write_entry(out, " ", "Features", text_or(node->available_features, node->features));
    buf_puts(out, *node->gres ? " Gres=" : "");
    for (const char *at = node->gres; *at; at++) { /* without the sockets that it shows in brackets */
        if (*at == '(')
            at += strcspn(at, ")");
        else
            buf_add(out, at, 1);
    }
    if (node->is_cloud || node->future)
        write_entry(out, " ", "State", node->is_cloud ? "CLOUD" : "FUTURE");
    buf_puts(out, "\n");
}

static void write_partition(struct buf *out, const PartitionInfo *partition)
{
    for (size_t i = 0; i < partition->n_settings; i++) {
        const Setting *setting = partition->settings[i];
        if (*setting->as_written) {
            write_entry(out, " ", setting->key, setting->as_written);
            continue;
        }
        bool is_unset = list_has("(null),N/A,NONE", setting->value) ||
                        (list_has("ALL,UNLIMITED", setting->value) && !list_has("Nodes,DefaultTime", setting->key));
        bool is_written_later = list_has("PowerDownOnIdle,ResumeTimeout,SuspendTime,SuspendTimeout", setting->key);
        if (i && (is_unset || is_written_later || list_has("TotalCPUs,TotalNodes,TRES", setting->key)))
            continue;
        if (!streq(setting->key, "JobDefaults")) {
            write_entry(out, i ? " " : "", setting->key, setting->value);
            continue;
        }
        buf_puts(out, " ");
        for (const char *at = setting->value; *at; at++)
            buf_add(out, *at == ',' ? " " : at, 1);
    }
    write_entries(out, partition->unshown, partition->n_unshown);
    buf_puts(out, "\n");
}

int config_write(struct client *client, const char *path)
{
    SCOPED(buf, text);
    SCOPED(buf, name);
    struct error err;
    const ClusterInfo *cluster = client_describe_needing(client, PRIVATE_NODES | PRIVATE_PARTITIONS, &err);
    if (!cluster)
        return say_call_failed("slurm_load_ctl_conf", &err);
    for (size_t i = 0; i < cluster->n_settings; i++) {
        if (*cluster->settings[i]->as_written) {
            write_entry(&text, "", cluster->settings[i]->key, cluster->settings[i]->as_written);
            buf_puts(&text, "\n");
        }
    }
    buf_puts(&text, "\n");
    for (size_t i = 0; i < cluster->n_nodes; i++)
        write_node(&text, cluster->nodes[i]);
    buf_puts(&text, "\n");
    for (size_t i = 0; i < cluster->n_partitions; i++)
        write_partition(&text, cluster->partitions[i]);

    buf_printf(&name, "%s.", text_or(path, text_or(getenv("SLURM_CONF_OUT"), find_value(cluster, "SLURM_CONF"))));
    format_date_iso(&name, clock_wall_ms() / 1000);
    if (!file_replace(name.data, text.data, 0644)) {
        say("error: cannot write %s: %s", name.data, strerror(errno));
        return 1;
    }
    print_line("Slurm config saved to %s", name.data);
    return 0;
}
