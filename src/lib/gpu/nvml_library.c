#include "lib/gpu/nvml_library.h"

#include <dlfcn.h>
#include <unistd.h>

struct nvml nvml;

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
    static void *library;
    if (!library)
        library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return FAIL(err, "%s", dlerror());
#define FIND(name, ...) *(void **)&nvml.name = dlsym(library, "nvml" #name);
    NVML_CALLS(FIND)
    FIND(ErrorString)
#undef FIND
    return true;
}
