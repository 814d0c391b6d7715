#include "lib/conf/namespaces/namespaces.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/conf/namespaces/namespace_yaml.h"
#include "lib/conf/slurm_conf/hooks.h"

#define SHARED_TMP "all users' jobs share the node's /tmp and /dev/shm"

enum { LONGEST_PATH = 1024 };

/* ---- job_container.conf ---- */

static bool is_for_nodes(const struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (strcaseeq(line->entries[i].key, "NodeName"))
            return true;
    return false;
}

/* A line for all nodes counts wherever it stands. */
static void read_conf(struct loader *loader, struct line_reader *reader, const char *path, struct namespace_file *file)
{
    SCOPED(lines, lines);
    struct key_target all = loader_target(loader, &job_container_keys, &file->defaults, &file->defaults.origins);
    keys_set_defaults(&all);
    file->defaults.clone_flags = "";
    lines_read(reader, path, &lines);
    VEC_EACH (line, &lines)
        if (!is_for_nodes(line))
            keys_set_line(&all, line);
    VEC_EACH (line, &lines) {
        if (!is_for_nodes(line))
            continue;
        struct namespace_options options = file->defaults;
        struct key_target some = loader_target(loader, &job_container_keys, &options, &options.origins);
        keys_set_line(&some, line);
        VEC_PUSH(&file->for_nodes, options);
    }
}

/* ---- What the options mean ---- */

/* The doctor uses nothing, and must see what a real cluster would use. */
static bool is_emulated(const struct loader *loader)
{
    return loader->cluster->emulated && !loader->source->examiner;
}

/* `letters` may follow a %. */
static bool check_path(struct loader *loader, const struct origin *origin, const char *path, const char *letters)
{
    const char *framed = arena_printf(loader->arena, "%.*s/", LONGEST_PATH, path);
    if (*path != '/' || !path[strspn(path, "/.")] || strlen(path) > LONGEST_PATH || strstr(framed, "/../")) {
        problem_error(loader->problems, origin, "write the whole path of a folder below /, with no ..",
                      "\"%.80s\" cannot be used", path);
        return false;
    }
    for (const char *at = path; (at = strchr(at, '%')); at++) {
        if (at[1] && strchr(letters, at[1]))
            continue;
        const char *hint = arena_printf(loader->arena, "it knows %%%c and %%%c", letters[0], letters[1]);
        problem_error(loader->problems, origin, hint, "Berth cannot fill in %.2s here", at);
        return false;
    }
    return true;
}

static char *settle_base_path(struct loader *loader, const struct origin *origin)
{
    if (!origin || !*origin->text || !check_path(loader, origin, origin->text, "hn"))
        return "";
    if (!is_emulated(loader))
        return (char *)origin->text;
    const char *there = origin->text;
    while (access(there, F_OK) != 0 && !streq(there, "/"))
        there = path_parent(loader->arena, there);
    return hooks_may_use(loader, there) ? (char *)origin->text : "";
}

static char *settle_script(struct loader *loader, const struct namespace_options *options, const char *key)
{
    const struct origin *origin = namespace_origin(options, key);
    if (origin && *origin->text == '/' && !is_emulated(loader))
        return (char *)origin->text;
    return origin ? (char *)hooks_settle_path(loader, origin) : "";
}

static void add_dir(struct loader *loader, JobNamespace *space, const struct dir_options *options,
                    const struct origin *origin)
{
    if (!origin || !check_path(loader, origin, options->path, "ju"))
        return;
    PrivateDir *dir = space->dirs[space->n_dirs++] = ARENA_NEW(loader->arena, PrivateDir, 1);
    private_dir__init(dir);
    dir->path = (char *)options->path;
    dir->options = (char *)text_or(options->options, "");
    dir->base_path = settle_base_path(loader, origin_find(options->origins, "base_path"));
    dir->is_tmpfs = options->is_tmpfs || (list_has("/dev/shm,/dev/shm/", dir->path) && !*dir->base_path);
}

static void add_dirs(struct loader *loader, JobNamespace *space, const struct namespace_options *options)
{
    SCOPED(words, paths);
    const struct origin *listed = namespace_origin(options, "Dirs");
    if (!options->dir_conf_count)
        text_split(loader->arena, options->dirs, ", ", &paths);
    if (paths.count > MAX_PRIVATE_DIRS) {
        problem_error(loader->problems, listed, "", "there can be %d folders", MAX_PRIVATE_DIRS);
        return;
    }
    space->dirs = ARENA_NEW(loader->arena, PrivateDir *, paths.count + options->dir_conf_count);
    VEC_EACH (path, &paths)
        add_dir(loader, space, &(struct dir_options){.path = *path}, listed ? listed : &(struct origin){0});
    for (const struct dir_options *dir = options->dir_confs; dir < options->dir_confs + options->dir_conf_count; dir++)
        add_dir(loader, space, dir, origin_find(dir->origins, "path"));
}

static void check_clone_flags(struct loader *loader, const struct namespace_options *options)
{
    SCOPED(words, flags);
    const struct origin *origin = origin_find(options->origins, "clone_ns_flags");
    text_split(loader->arena, options->clone_flags, ", ", &flags);
    VEC_EACH (flag, &flags) {
        if (list_has_ignoring_case("CLONE_NEWPID,CLONE_NEWUSER", *flag))
            problem_unenforced(loader->problems, origin, "clone_ns_flags",
                               "jobs share the node's process ids and user ids");
        else if (!strcaseeq(*flag, "CLONE_NEWNS"))
            problem_error(loader->problems, origin, "write CLONE_NEWNS", "there is no flag %.80s", *flag);
    }
}

static bool lacks_base_path(const struct namespace_options *options)
{
    if (*options->base_path)
        return false;
    for (const struct dir_options *dir = options->dir_confs; dir < options->dir_confs + options->dir_conf_count; dir++)
        if (!dir->is_tmpfs && !*dir->base_path)
            return true;
    return !options->dir_conf_count;
}

/* NULL for nodes whose jobs get no namespace. */
static const JobNamespace *settle(struct loader *loader, const struct namespace_options *options)
{
    if (strcaseeq(options->base_path, "none") || lacks_base_path(options))
        return NULL;
    JobNamespace *space = ARENA_NEW(loader->arena, JobNamespace, 1);
    job_namespace__init(space);
    space->is_emulated = is_emulated(loader);
    space->base_path = settle_base_path(loader, namespace_origin(options, "BasePath"));
    space->makes_base_paths = options->makes_base_path || (space->is_emulated && !*space->base_path);
    space->is_shared = options->is_shared;
    space->init_script = settle_script(loader, options, "InitScript");
    space->clone_script = settle_script(loader, options, "CloneNSScript");
    space->clone_epilog = settle_script(loader, options, "CloneNSEpilog");
    space->clone_script_wait_s = options->clone_script_wait_s;
    space->clone_epilog_wait_s = options->clone_epilog_wait_s;
    add_dirs(loader, space, options);
    check_clone_flags(loader, options);
    return space;
}

/* ---- The nodes ---- */

/* One file often serves several clusters, so a node that this one lacks is no error. */
static void give_to_named(struct loader *loader, const struct namespace_options *options, bool *lacks)
{
    SCOPED(words, names);
    struct error err;
    const JobNamespace *space = settle(loader, options);
    if (!loader_expand(loader, options->nodes, &names, &err))
        problem_error(loader->problems, namespace_origin(options, "NodeName"), "write a list such as gpu[01-04]", "%s",
                      err.text);
    VEC_EACH (name, &names) {
        int index = cluster_find_node(loader->cluster, *name);
        if (index < 0)
            continue;
        loader->cluster->nodes.items[index].job_namespace = space;
        lacks[index] = lacks_base_path(options);
    }
}

static void give_to_nodes(struct loader *loader, const struct origin *type, const struct namespace_file *file)
{
    SCOPED(arena, arena);
    struct cluster *cluster = loader->cluster;
    bool *lacks = ARENA_NEW(&arena, bool, cluster->nodes.count);
    const JobNamespace *common = settle(loader, &file->defaults);
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        cluster->nodes.items[i].job_namespace = common;
        lacks[i] = lacks_base_path(&file->defaults);
    }
    VEC_EACH (options, &file->for_nodes)
        give_to_named(loader, options, lacks);
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        cluster->settings.launch.has_namespaces |= cluster->nodes.items[i].job_namespace != NULL;
        if (!lacks[i])
            continue;
        problem_warning(loader->problems, type, "give it a BasePath, or BasePath=none if that is meant",
                        "%s has no BasePath, so there " SHARED_TMP, cluster->nodes.items[i].name);
        problem_name(loader->problems, "no-base-path", NULL, NULL);
    }
}

static void report_unenforced(struct loader *loader, const struct origin *type, const char *cause)
{
    problem_unenforced(loader->problems, type, type->key, arena_printf(loader->arena, "%s, so " SHARED_TMP, cause));
}

void namespaces_read(struct loader *loader, struct line_reader *reader)
{
    SCOPED(namespace_file, file);
    SCOPED(buf, text);
    const struct origin *type = loader_site_key(loader, "NamespaceType");
    if (!type)
        type = loader_site_key(loader, "JobContainerType");
    if (!type)
        return;
    loader->cluster->settings.launch.namespace_type = type->text;
    const char *plugin = text_base_name(type->text);
    if (!*plugin || strcaseeq(plugin, "none"))
        return;
    bool is_yaml = strcaseeq(plugin, "linux");
    if (!is_yaml && !strcaseeq(plugin, "tmpfs")) {
        report_unenforced(loader, type, "it has no such plugin");
        return;
    }
    const char *name = is_yaml ? "namespace.yaml" : "job_container.conf";
    const char *path = path_join(loader->arena, reader->dir, name);
    if (!lines_read_text(reader, path, &text)) {
        report_unenforced(loader, type, arena_printf(loader->arena, "there is no %s to read", name));
        return;
    }
    if (is_yaml)
        namespace_yaml_read(loader, path, &text, &file);
    else
        read_conf(loader, reader, path, &file);
    give_to_nodes(loader, type, &file);
}
