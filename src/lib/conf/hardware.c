#include "lib/conf/hardware.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/conf/loader.h"
#include "lib/conf/problems.h"
#include "lib/conf/source.h"
#include "lib/model/record.h"

/* Remembers a file that could not be read. */
static Hardware unreadable = HARDWARE__INIT;

static void release(void *hardware)
{
    if (hardware != &unreadable)
        record_free(hardware);
}

void hardware_forget(struct loader *loader)
{
    map_clear(&loader->hardware_files, release);
}

static const Hardware *read_file(struct loader *loader, const char *path)
{
    Hardware *hardware = map_get_text(&loader->hardware_files, path);
    if (hardware)
        return hardware == &unreadable ? NULL : hardware;

    struct origin about = {.at.file = path};
    struct error err;
    hardware = loader->source->read_wiring(path, &about.at.line, &err);
    if (!hardware)
        problem_warning(loader->problems, &about, "the file is ignored; save the command's whole output again", "%s",
                        err.text);
    map_put_text(&loader->hardware_files, path, hardware ? hardware : &unreadable);
    return hardware;
}

static const char *find_file(struct arena *arena, const char *dir, const char *name)
{
    static const char *const suffixes[] = {"xml", "txt"};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        const char *path = arena_printf(arena, "%s/%s.%s", dir, name, suffixes[i]);
        if (path_may_exist(path))
            return path;
    }
    return NULL;
}

/* The file called "default" stands only for nodes that have GPUs. */
const char *conf_hardware_path(struct arena *arena, const struct cluster *cluster, const struct node *node)
{
    const char *dir = path_join(arena, path_parent(arena, cluster->path), "hardware");
    const char *path = find_file(arena, dir, node->name);
    if (!path && strcasestr(text_or(node->gres_as_written, node->gres), "gpu"))
        path = find_file(arena, dir, "default");
    return path;
}

const Hardware *hardware_find(struct loader *loader, const struct node *node)
{
    SCOPED(arena, arena);
    const struct conf_source *source = loader->source;
    if (source->examiner)
        return source->examiner->find_hardware(source->examiner->context, loader->cluster, node);
    if (!source->emulated || !source->read_wiring || node->auto_detect == DETECT_OFF)
        return NULL;
    const char *path = conf_hardware_path(&arena, loader->cluster, node);
    return path ? read_file(loader, path) : NULL;
}
