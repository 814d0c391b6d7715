#include "lib/conf/slurm_conf/nodes.h"

#include <inttypes.h>

#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/conf/syntax/node_keys.h"

static struct key_target target_of(struct loader *loader, struct node *node)
{
    return loader_target(loader, &node_keys, node, &node->origins);
}

struct node nodes_defaults(struct loader *loader)
{
    struct node defaults = {0};
    struct key_target target = target_of(loader, &defaults);
    keys_set_defaults(&target);
    return defaults;
}

/* Fills in the counts that were left out. False if the node is too large. */
static bool settle_layout(struct loader *loader, struct node *node)
{
    uint64_t cpus = node->cpus ? node->cpus : node->procs;
    const uint64_t counts[] = {
        cpus, node->boards, node->sockets, node->sockets_per_board, node->cores_per_socket, node->threads_per_core};
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i] > NODE_MAX_CPUS)
            return false;
    node->boards = MAX(node->boards, 1);
    node->cores_per_socket = MAX(node->cores_per_socket, 1);
    node->threads_per_core = MAX(node->threads_per_core, 1);
    if (node->sockets_per_board)
        node->sockets = node->boards * node->sockets_per_board;
    if (!node->sockets)
        node->sockets = (uint32_t)MAX(node->boards, cpus / node->cores_per_socket / node->threads_per_core);
    uint64_t cores = (uint64_t)node->sockets * node->cores_per_socket;
    uint64_t threads = cores * node->threads_per_core;
    if (threads > NODE_MAX_CPUS)
        return false;
    if (cpus && cpus != threads && cpus != cores && cpus != node->sockets) {
        const struct origin *origin = origin_find(node->origins, node->cpus ? "CPUs" : "Procs");
        problem_warning(loader->problems, origin, "correct the counts, or remove this one",
                        "%u sockets of %u cores of %u threads make %u CPUs, and that is what the node gets",
                        node->sockets, node->cores_per_socket, node->threads_per_core, (uint32_t)threads);
        problem_name(loader->problems, "cpu-count-mismatch", NULL,
                     arena_printf(loader->arena, "%s=%u", origin->key, (uint32_t)threads));
        cpus = threads;
    }
    node->cpus = (uint32_t)(cpus ? cpus : threads);
    node->cpus_per_core = node->cpus == threads ? node->threads_per_core : 1;
    return true;
}

static void keep_cpus_for_system(struct loader *loader, struct node *node)
{
    SCOPED(numbers, kept);
    const char *key = "CoreSpecCount";
    bool ok = true;
    if (*node->cpu_spec_list) {
        key = "CpuSpecList";
        ok = ranges_parse(node->cpu_spec_list, node->cpus - 1, &kept);
    } else {
        uint64_t count = MIN((uint64_t)node->core_spec_count * node->cpus_per_core, node->cpus);
        for (uint32_t cpu = node->cpus - (uint32_t)count; cpu < node->cpus; cpu++)
            VEC_PUSH(&kept, cpu);
    }

    if (!ok || kept.count == node->cpus) {
        problem_error(loader->problems, origin_find(node->origins, key), "leave at least one core for jobs",
                      "the node has only CPUs 0-%u", node->cpus - 1);
    } else if (kept.count) {
        node->spec_cpus = arena_copy(loader->arena, kept.items, kept.count * sizeof(uint32_t));
        node->spec_cpu_count = kept.count;
    }
}

static void keep_for_system(struct loader *loader, struct node *node)
{
    keep_cpus_for_system(loader, node);
    if (node->mem_spec_mb && node->mem_spec_mb >= node->mem_mb) {
        problem_warning(loader->problems, origin_find(node->origins, "MemSpecLimit"),
                        "set RealMemory to the node's memory", "this leaves jobs no memory, so it is ignored");
        node->mem_spec_mb = 0;
    }
}

static bool expand(struct loader *loader, const struct origin *entry, struct words *names)
{
    struct error err;
    if (loader_expand(loader, entry->text, names, &err))
        return true;
    problem_error(loader->problems, entry, text_or(err.hint, "write a list such as gpu[01-04],login"), "%s", err.text);
    return false;
}

/* NodeHostname and NodeAddr give one value for each node, or one for all. */
static void expand_beside(struct loader *loader, const struct node *node, const char *key, size_t count,
                          struct words *values)
{
    const struct origin *origin = origin_find(node->origins, key);
    if (!origin || !expand(loader, origin, values) || values->count <= 1 || values->count >= count)
        return;
    const char *hint = "give one for each node";
    if (loader->cluster->emulated)
        problem_warning(loader->problems, origin, hint, "%zu values for %zu nodes", values->count, count);
    else
        problem_error(loader->problems, origin, hint, "%zu values for %zu nodes", values->count, count);
}

static const char *value_for(const struct words *values, size_t index, const char *otherwise)
{
    return values->count ? values->items[MIN(index, values->count - 1)] : otherwise;
}

/* A node's name is also the name of a directory. */
static bool are_plain(const struct words *names)
{
    VEC_EACH (name, names)
        if (**name == '.' || strpbrk(*name, "/=") || strcaseeq(*name, "ALL"))
            return false;
    return names->count > 0;
}

static void add_each(struct loader *loader, struct node *node, const struct origin *first)
{
    SCOPED(words, names);
    SCOPED(words, hostnames);
    SCOPED(words, addresses);
    if (!expand(loader, first, &names))
        return;
    if (!are_plain(&names) || names.count + loader->cluster->nodes.count > HOSTLIST_MAX_NAMES) {
        problem_error(loader->problems, first, "use host names, for up to 200000 nodes",
                      "these cannot be the names of nodes");
        return;
    }
    expand_beside(loader, node, "NodeHostname", names.count, &hostnames);
    expand_beside(loader, node, "NodeAddr", names.count, &addresses);
    for (size_t i = 0; i < names.count; i++) {
        node->name = names.items[i];
        node->hostname = value_for(&hostnames, i, node->name);
        node->address = value_for(&addresses, i, node->hostname);
        VEC_PUSH(&loader->cluster->nodes, *node);
    }
}

void nodes_add(struct loader *loader, struct node *defaults, const struct line *line)
{
    struct node node = *defaults;
    struct key_target target = target_of(loader, &node);
    keys_set_line(&target, line);
    node.at = line->entries->at;
    if (strcaseeq(node.name, "DEFAULT")) {
        *defaults = node;
        return;
    }
    if (settle_layout(loader, &node))
        keep_for_system(loader, &node);
    else
        problem_error(loader->problems, line->entries, "check Sockets, CoresPerSocket and ThreadsPerCore",
                      "a node can have at most %d CPUs", NODE_MAX_CPUS);
    add_each(loader, &node, line->entries);
}

static int by_name(const void *a, const void *b)
{
    const struct node *first = a, *second = b;
    int order = text_compare_natural(first->name, second->name);
    return order ? order : COMPARE(first->at.line, second->at.line);
}

void nodes_index(struct loader *loader)
{
    struct cluster *cluster = loader->cluster;
    VEC_SORT(&cluster->nodes, by_name);
    VEC_EACH (node, &cluster->nodes) {
        const struct node *twin = map_get_text(&cluster->nodes_by_name, node->name);
        if (twin)
            problem_error(loader->problems, origin_find(node->origins, "NodeName"), "define each node once",
                          "%s is also defined at %s:%u", node->name, twin->at.file, twin->at.line);
        else
            map_put_text(&cluster->nodes_by_name, node->name, node);
    }
}

void node_set_add(struct loader *loader, const struct line *line)
{
    struct node_set set = {.at = line->entries->at};
    struct key_target target = loader_target(loader, &set_keys, &set, NULL);
    keys_set_defaults(&target);
    keys_set_line(&target, line);
    VEC_PUSH(&loader->cluster->node_sets, set);
}

static void mark_host(struct loader *loader, const struct origin *entry, const char *name, bool *marks)
{
    const struct cluster *cluster = loader->cluster;
    int index = cluster_find_node(cluster, name);
    if (strcaseeq(name, "ALL")) {
        memset(marks, true, cluster->nodes.count);
    } else if (index >= 0) {
        marks[index] = true;
    } else {
        problem_error(loader->problems, entry, "add a NodeName line for it, or take it out of this list",
                      "there is no node or node set %s", name);
        problem_name(loader->problems, "unknown-node", NULL, NULL);
    }
}

static bool mark_set(struct loader *loader, const char *name, bool *marks)
{
    const struct cluster *cluster = loader->cluster;
    VEC_EACH (set, &cluster->node_sets) {
        if (!streq(set->name, name))
            continue;
        SCOPED(words, hosts);
        struct origin entry = {.key = "Nodes", .text = set->node_list, .at = set->at, .earlier = NULL};
        expand(loader, &entry, &hosts);
        VEC_EACH (host, &hosts)
            mark_host(loader, &entry, *host, marks);
        for (size_t i = 0; *set->feature && i < cluster->nodes.count; i++)
            if (list_has(cluster->nodes.items[i].features, set->feature))
                marks[i] = true;
        return true;
    }
    return false;
}

void nodes_resolve(struct loader *loader, const struct origin *entry, struct numbers *indexes)
{
    SCOPED(words, names);
    bool *marks = xcalloc(loader->cluster->nodes.count, sizeof(bool));
    expand(loader, entry, &names);
    VEC_EACH (name, &names)
        if (!mark_set(loader, *name, marks))
            mark_host(loader, entry, *name, marks);
    for (uint32_t i = 0; i < loader->cluster->nodes.count; i++)
        if (marks[i])
            VEC_PUSH(indexes, i);
    free(marks);
}

void nodes_mark_down(struct loader *loader, const struct line *line)
{
    SCOPED(numbers, indexes);
    struct node down = {.state = CONFIGURED_DOWN, .reason = ""};
    struct key_target target = target_of(loader, &down);
    for (size_t i = 1; i < line->count; i++)
        keys_set(&target, &line->entries[i]);
    nodes_resolve(loader, line->entries, &indexes);
    VEC_EACH (index, &indexes) {
        loader->cluster->nodes.items[*index].state = down.state;
        loader->cluster->nodes.items[*index].reason = down.reason;
    }
}

static void add_joined(struct loader *loader, struct node *defaults, const JoinedNode *node)
{
    struct arena *arena = loader->arena;
    const struct where at = {"berth join", 0};
    const struct origin entries[] = {{"NodeName", arena_strdup(arena, node->name), at},
                                     {"Sockets", arena_printf(arena, "%u", node->sockets), at},
                                     {"CoresPerSocket", arena_printf(arena, "%u", node->cores_per_socket), at},
                                     {"ThreadsPerCore", arena_printf(arena, "%u", node->threads_per_core), at},
                                     {"RealMemory", arena_printf(arena, "%" PRIu64, node->mem_mb), at},
                                     {"Gres", loader->cluster->emulated ? "" : "gpu:auto", at}};
    nodes_add(loader, defaults, &(struct line){entries, COUNT(entries)});
}

void nodes_add_joined(struct loader *loader)
{
    const Network *network = loader->source->network;
    if (!network || !network->n_nodes)
        return;

    const char **types = &loader->cluster->settings.gres_types;
    if (!list_has_ignoring_case(*types, "gpu"))
        *types = arena_printf(loader->arena, "gpu%s%s", **types ? "," : "", *types);

    SCOPED(map, declared);
    VEC_EACH (node, &loader->cluster->nodes)
        map_put_text(&declared, node->name, loader);
    struct node defaults = nodes_defaults(loader);
    for (size_t i = 0; i < network->n_nodes; i++)
        if (!map_get_text(&declared, network->nodes[i]->name))
            add_joined(loader, &defaults, network->nodes[i]);
}
