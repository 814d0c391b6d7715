/* The keys about several machines, and the nodes that have joined without a line of their own. */
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/conf/loader.h"

/* Of a range, the first. */
static uint32_t read_port(struct loader *loader, const char *key, const char *text)
{
    uint64_t port = 0;
    if (!scan_number(&text, UINT16_MAX, &port) || !port || (*text && *text != '-'))
        problem_error(loader->problems, origin_find(loader->cluster->settings.origins, key),
                      "write a number up to 65535", "the value is not valid");
    return (uint32_t)port;
}

/* Each is "NAME" or "NAME(ADDRESS)". */
static const char *list_controllers(struct loader *loader, bool by_address)
{
    const struct origin *all = loader->cluster->settings.origins;
    const char *hosts = "";
    for (const struct origin *origin = all; origin; origin = origin->earlier) {
        if (!list_has("SlurmctldHost,SlurmctldAddr,ControlMachine,ControlAddr,BackupController,BackupAddr",
                      origin->key))
            continue;
        SCOPED(words, entries);
        text_split(loader->arena, origin->text, ",", &entries);
        for (size_t i = entries.count; i--;) {
            const char *open = strchr(entries.items[i], '(');
            const char *host = open && by_address ? open + 1 : entries.items[i];
            hosts = arena_printf(loader->arena, "%.*s,%s", (int)strcspn(host, "()"), host, hosts);
        }
    }
    return hosts;
}

static bool shows_password(const struct origin *store)
{
    struct stat facts;
    const char *user = strstr(store->text, "://");
    size_t length = user ? strcspn(user + 3, "@/?") : 0;
    bool has_one =
        strstr(store->text, "password=") || (user && user[3 + length] == '@' && memchr(user + 3, ':', length));
    return has_one && stat(store->at.file, &facts) == 0 && facts.st_mode & S_IROTH;
}

void network_settle(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    struct network_rules *rules = &settings->network;
    const struct origin *store = origin_find(settings->origins, "StateStore");
    bool emulated = loader->cluster->emulated;
    rules->port = emulated ? DEFAULT_CONTROLLER_PORT : read_port(loader, "SlurmctldPort", rules->port_text);
    rules->tunnel_port =
        emulated ? DEFAULT_CONTROLLER_PORT + 1 : read_port(loader, "SlurmdPort", rules->tunnel_port_text);
    rules->controllers = emulated ? "" : list_controllers(loader, true);
    rules->controller_names = list_controllers(loader, false);
    if (!store)
        return;
    struct origin discreet = {.key = store->key, .text = "...", .at = store->at}; /* it may hold a password */
    if (emulated) {
        problem_warning(loader->problems, &discreet, "", "skipped in emulation: the state stays in the state folder");
        problem_name(loader->problems, "skipped-hook", NULL, NULL);
    } else if (*store->text && !text_after(store->text, "postgresql://") && !text_after(store->text, "postgres://")) {
        problem_error(loader->problems, &discreet, "write postgresql://USER@HOST/DATABASE, or leave it out for SQLite",
                      "the value is not valid");
    }
    if (shows_password(store)) {
        problem_warning(loader->problems, &discreet, "put it in ~/.pgpass, or include the line from a private file",
                        "every user can read this password, and with it run anything on any node");
    }
}

static void add_joined(struct loader *loader, const JoinedNode *node)
{
    struct arena *arena = loader->arena;
    const struct where at = {"berth join", 0};
    const struct origin entries[] = {{"NodeName", arena_strdup(arena, node->name), at},
                                     {"Sockets", arena_printf(arena, "%u", node->sockets), at},
                                     {"CoresPerSocket", arena_printf(arena, "%u", node->cores_per_socket), at},
                                     {"ThreadsPerCore", arena_printf(arena, "%u", node->threads_per_core), at},
                                     {"RealMemory", arena_printf(arena, "%" PRIu64, node->mem_mb), at},
                                     {"Gres", loader->cluster->emulated ? "" : "gpu:auto", at}};
    nodes_add(loader, &(struct line){entries, COUNT(entries)});
}

void nodes_add_joined(struct loader *loader)
{
    SCOPED(map, declared);
    const Network *network = loader->source->network;
    const char **types = &loader->cluster->settings.gres_types;
    if (!network || !network->n_nodes)
        return;
    VEC_EACH (node, &loader->cluster->nodes)
        map_put_text(&declared, node->name, loader);
    if (!list_has_ignoring_case(*types, "gpu"))
        *types = arena_printf(loader->arena, "gpu%s%s", **types ? "," : "", *types);
    loader->node_default = (struct node){0};
    nodes_begin(loader);
    for (size_t i = 0; i < network->n_nodes; i++)
        if (!map_get_text(&declared, network->nodes[i]->name))
            add_joined(loader, network->nodes[i]);
}

const char *conf_find_store(struct arena *arena, const char *path, bool emulated)
{
    SCOPED(problems, problems);
    SCOPED(lines, lines);
    const char *url = "";
    lines_read(
        &(struct line_reader){
            .arena = arena, .problems = &problems, .dir = path_parent(arena, path), .confined = emulated},
        path, &lines);
    VEC_EACH (line, &lines)
        for (size_t i = 0; i < line->count && !emulated; i++)
            if (strcaseeq(line->entries[i].key, "StateStore"))
                url = line->entries[i].text;
    url = text_or(getenv("BERTH_STORE"), url);
    return problems.errors || (*url && !text_after(url, "postgres")) ? NULL : url;
}
