/* Finding the file that stands in for an emulated node's hardware. */
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/conf/loader.h"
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
    struct origin about = {.at = {path, 0}};
    struct error err;
    if (!hardware && !(hardware = loader->source->read_wiring(path, &about.at.line, &err))) {
        problem_warning(loader->problems, &about, "the file is ignored; save the command's whole output again", "%s",
                        err.text);
        hardware = &unreadable;
    }
    map_put_text(&loader->hardware_files, path, hardware);
    return hardware == &unreadable ? NULL : hardware;
}

/* The default is about the GPU nodes. */
const char *conf_hardware_path(struct arena *arena, const struct cluster *cluster, const struct node *node)
{
    const char *dir = path_join(arena, path_parent(arena, cluster->path), "hardware");
    const char *const names[][2] = {{node->name, "xml"}, {node->name, "txt"}, {"default", "xml"}, {"default", "txt"}};
    for (size_t i = 0; i < (strcasestr(text_or(node->gres_as_written, node->gres), "gpu") ? 4U : 2U); i++) {
        const char *path = arena_printf(arena, "%s/%s.%s", dir, names[i][0], names[i][1]);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

const Hardware *hardware_find(struct loader *loader, const struct node *node)
{
    SCOPED(arena, arena);
    const struct conf_source *source = loader->source;
    if (source->examiner)
        return source->examiner->find_hardware(source->examiner->context, loader->cluster, node);
    bool reads = source->emulated && source->read_wiring && !strcaseeq(node->detect, "off");
    const char *path = reads ? conf_hardware_path(&arena, loader->cluster, node) : NULL;
    return path ? read_file(loader, path) : NULL;
}
