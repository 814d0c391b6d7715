#include "daemon/supervisor/confine/unoffered.h"

#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"

/* The files of all cards are in one list. */
struct card_file {
    uint32_t card;
    const char *path;
};

struct cards {
    VEC(struct card_file) files;
    uint32_t count;
};

static void cards_done(struct cards *cards)
{
    VEC_FREE(&cards->files);
}

/* The driver makes a card's file only when something first asks for it, and numbers them from 0. */
static void add_nvidia(struct arena *arena, struct cards *cards)
{
    SCOPED(words, addresses);
    SCOPED(words, names);
    uint32_t minor;
    dir_list(arena, sysfs_path(arena, "/proc/driver/nvidia/gpus"), &addresses);
    for (size_t i = 0; i < addresses.count; i++)
        VEC_PUSH(&cards->files, (struct card_file){cards->count++, sysfs_path(arena, "/dev/nvidia%zu", i)});
    dir_list(arena, sysfs_path(arena, "/dev"), &names);
    VEC_EACH (name, &names)
        if (parse_u32(text_or(text_after(*name, "nvidia"), ""), &minor) && minor >= addresses.count)
            VEC_PUSH(&cards->files, (struct card_file){cards->count++, sysfs_path(arena, "/dev/%s", *name)});
}

static void add_amd(struct arena *arena, struct cards *cards)
{
    SCOPED(words, nodes);
    const char *topology = sysfs_path(arena, "/sys/class/kfd/kfd/topology/nodes");
    dir_list(arena, topology, &nodes);
    VEC_EACH (node, &nodes) {
        SCOPED(words, names);
        uint32_t minor;
        const char *properties = sysfs_text(arena, path_join(arena, topology, *node), "properties");
        if (!parse_u32(text_field(arena, properties, "drm_render_minor "), &minor) || !minor) /* it is a CPU */
            continue;
        VEC_PUSH(&cards->files, (struct card_file){cards->count, sysfs_path(arena, "/dev/dri/renderD%u", minor)});
        dir_list(arena, sysfs_path(arena, "/sys/class/drm/renderD%u/device/drm", minor), &names);
        VEC_EACH (name, &names)
            if (text_after(*name, "card"))
                VEC_PUSH(&cards->files, (struct card_file){cards->count, sysfs_path(arena, "/dev/dri/%s", *name)});
        cards->count++;
    }
}

/* A config may name a link, as in /dev/dri/by-path. */
static bool is_same_device(const char *first, const char *second)
{
    struct stat a, b;
    if (streq(first, second))
        return true;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISCHR(a.st_mode) && S_ISCHR(b.st_mode) &&
           a.st_rdev == b.st_rdev;
}

/* Marks the cards that have one of the device's files, and returns whether there is any. */
static bool mark_offered(const struct cards *cards, const Device *device, bool *offered)
{
    bool found = false;
    VEC_EACH (file, &cards->files) {
        for (size_t i = 0; i < device->n_files; i++) {
            if (is_same_device(file->path, device->files[i])) {
                offered[file->card] = true;
                found = true;
            }
        }
    }
    return found;
}

bool unoffered_list_files(const struct run *run, struct arena *arena, struct words *files)
{
    const Launch *launch = run->launch;
    SCOPED(cards, cards);
    for (size_t i = 0; i < launch->n_unoffered_files; i++)
        VEC_PUSH(files, launch->unoffered_files[i]);
    add_nvidia(arena, &cards);
    add_amd(arena, &cards);
    bool *offered = ARENA_NEW(arena, bool, cards.count + 1);
    /* Any card might be a GPU that has not been matched with one, which matters only to a job that has some. */
    bool has_gpus = run->node_alloc->n_gpus > 0;
    for (size_t i = 0; i < launch->n_devices; i++)
        if (!mark_offered(&cards, launch->devices[i], offered) && has_gpus)
            return launch->n_unoffered_files > 0;
    VEC_EACH (file, &cards.files)
        if (!offered[file->card])
            VEC_PUSH(files, file->path);
    return true;
}
