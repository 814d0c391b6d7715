#include "lib/gpu/nvml_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/sysfs.h"

struct nvml nvml;

static struct {
    void *handle;
    const char *path;     /* where the loader found it: a link to the file */
    char file[PATH_MAX];  /* whose name ends in the driver's version */
    struct stat identity; /* of that file */
} library;

bool nvml_is_unsupported(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_FUNCTION_NOT_FOUND ||
           result == NVML_ERROR_DEPRECATED;
}

bool nvml_check(nvmlReturn_t result, struct error *err)
{
    if (result == NVML_ERROR_NO_PERMISSION && geteuid() != 0)
        return FAIL(err, ONLY_ROOT);
    if (nvml_is_unsupported(result))
        return FAIL(err, "this card or its driver does not support it");
    if (result)
        return FAIL(err, "the driver says: %s", nvml.ErrorString ? nvml.ErrorString(result) : "error");
    return true;
}

/* The name with no version is the toolkit's stub. */
bool nvml_load(struct error *err)
{
    struct link_map *map;
    if (library.handle)
        return true;
    library.handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library.handle)
        return FAIL(err, "%s", dlerror());
    if (dlinfo(library.handle, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, library.file) &&
        stat(library.file, &library.identity) == 0)
        library.path = map->l_name;
#define FIND(name, ...) *(void **)&nvml.name = dlsym(library.handle, "nvml" #name);
    NVML_CALLS(FIND)
    NVML_LIMIT_CALLS(FIND)
    FIND(ErrorString)
#undef FIND
    /* NVIDIA's reference now has only the later names. They come second, as early 535 drivers give them a longer
     * struct. */
#define FIND_LATER(name)                                                                                               \
    if (!nvml.name##_v2)                                                                                               \
        *(void **)&nvml.name##_v2 = dlsym(library.handle, "nvml" #name "_v3");
    FIND_LATER(DeviceGetComputeRunningProcesses)
    FIND_LATER(DeviceGetGraphicsRunningProcesses)
    FIND_LATER(DeviceGetMPSComputeRunningProcesses)
#undef FIND_LATER
    return true;
}

enum library_change nvml_check_library(void)
{
    char file[PATH_MAX];
    struct stat now;
    if (!library.path)
        return LIBRARY_UNCHANGED;
    if (!realpath(library.path, file) || stat(file, &now) != 0 || !streq(file, library.file))
        return LIBRARY_UPDATED;
    bool is_same = now.st_dev == library.identity.st_dev && now.st_ino == library.identity.st_ino;
    return is_same ? LIBRARY_UNCHANGED : LIBRARY_REINSTALLED;
}

void nvml_describe_mismatch(struct error *err)
{
    SCOPED(arena, arena);
    const char *module = sysfs_text(&arena, sysfs_path(&arena, "/sys/module/nvidia"), "version");
    error_set(err, "the loaded driver%s%s does not match its library %s; reload the driver or restart the machine",
              *module ? " " : "", module, basename(library.file));
}

char *nvml_address(struct arena *arena, const nvmlPciInfo_t *pci)
{
    const char *function = memchr(pci->busId, '.', sizeof(pci->busId) - 1);
    return arena_printf(arena, "%04x:%02x:%02x.%c", pci->domain, pci->bus, pci->device, function ? function[1] : '0');
}
