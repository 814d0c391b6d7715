#include "lib/cgroup/dmem.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/cgroup/control.h"

static bool lists(const char *dir, const char *file, const char *controller)
{
    SCOPED(arena, arena);
    return strstr(sysfs_text(&arena, dir, file), controller) != NULL;
}

/* Returns whether `dir` has the controller. */
static bool hand_down(const char *base, const char *dir, const char *controller)
{
    SCOPED(arena, arena);
    struct error ignored;
    if (!text_after(dir, base))
        return false;
    for (const char *slash = strchr(dir + strlen(base), '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *parent = arena_copy(&arena, dir, (size_t)(slash - dir));
        if (lists(parent, "cgroup.controllers", controller) && !lists(parent, "cgroup.subtree_control", controller))
            cgroup_write(parent, "cgroup.subtree_control", arena_printf(&arena, "+%s", controller), &ignored);
    }
    return lists(dir, "cgroup.controllers", controller);
}

static const char *root_of(struct arena *arena, const char *dir)
{
    while (!streq(dir, "/") && cgroup_is_v2(path_parent(arena, dir)))
        dir = path_parent(arena, dir);
    return dir;
}

/* Later kernels leave it out of /proc/cgroups unless version 1 can have it. */
static bool kernel_has_misc(void)
{
    SCOPED(arena, arena);
    return lists(sysfs_path(&arena, "/proc"), "cgroups", "\nmisc\t") ||
           lists(sysfs_path(&arena, "/sys/fs/cgroup"), "cgroup.controllers", "misc");
}

bool dmem_hand_down(const char *base, const char *dir)
{
    bool has_dmem = hand_down(base, dir, "dmem");
    bool has_misc = hand_down(base, dir, "misc");
    return has_dmem || has_misc || !kernel_has_misc();
}

/* Drivers write the domain with four digits or eight, in either case, and may leave out the function. */
static bool parse_address(const char *text, uint64_t *address)
{
    static const char separators[] = "::.";
    uint64_t parts[4] = {0};
    size_t count = 0;
    for (char *end; count < COUNT(parts) && isxdigit((unsigned char)*text); text = end + 1) {
        parts[count++] = strtoull(text, &end, 16);
        if (!*end || *end != separators[count - 1])
            break;
    }
    *address = parts[0] << 24 | parts[1] << 16 | parts[2] << 8 | parts[3];
    return count >= 3;
}

/* A line is like "drm/0000:79:00.0/vram 8589934592". */
const char *dmem_match_region(struct arena *arena, const char *capacity, const char *pci)
{
    SCOPED(words, lines);
    const char *best = "";
    uint64_t wanted, best_size = 0;
    if (!parse_address(pci, &wanted))
        return best;
    text_split(arena, capacity, "\n", &lines);
    VEC_EACH (line, &lines) {
        const char *slash = strchr(*line, '/'), *space = strchr(*line, ' ');
        uint64_t address, size = space ? strtoull(space, NULL, 10) : 0;
        if (slash && parse_address(slash + 1, &address) && address == wanted && size > best_size) {
            best = arena_copy(arena, *line, (size_t)(space - *line));
            best_size = size;
        }
    }
    return best;
}

const char *dmem_find_region(struct arena *arena, const char *dir, const char *pci)
{
    return dmem_match_region(arena, sysfs_text(arena, root_of(arena, dir), "dmem.capacity"), pci);
}

bool dmem_set_max(const char *dir, const char *region, uint64_t bytes, struct error *err)
{
    SCOPED(arena, arena);
    const char *key = arena_printf(&arena, "%s ", region);
    const char *value = bytes == DMEM_NO_LIMIT ? "max" : arena_printf(&arena, "%" PRIu64, bytes);
    if (!cgroup_write(dir, "dmem.max", arena_printf(&arena, "%s%s", key, value), err))
        return false;
    if (!streq(text_field(&arena, sysfs_text(&arena, dir, "dmem.max"), key), value))
        return FAIL(err, "%s/dmem.max does not keep what is written for %s", dir, region);
    return true;
}
