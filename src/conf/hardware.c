/* Finding the file that stands in for an emulated node's hardware. */
#include <unistd.h>

#include "base/files.h"
#include "conf/loader.h"
#include "model/record.h"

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

const Hardware *hardware_find(struct loader *loader, const struct node *node, bool has_gpus)
{
    SCOPED(arena, arena);
    const char *folder = path_join(&arena, path_parent(&arena, loader->cluster->path), "hardware");
    /* The default is about the GPU nodes. */
    const char *const names[][2] = {{node->name, "xml"}, {node->name, "txt"}, {"default", "xml"}, {"default", "txt"}};
    for (size_t i = 0; loader->source->emulated && loader->source->read_wiring && i < (has_gpus ? 4U : 2U); i++) {
        const char *path = arena_printf(&arena, "%s/%s.%s", folder, names[i][0], names[i][1]);
        if (access(path, F_OK) == 0)
            return read_file(loader, path);
    }
    return NULL;
}
