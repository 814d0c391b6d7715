#include "cmd/doctor/host/nvidia.h"

#include <ctype.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "cmd/doctor/host/gpu_limits.h"
#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/model/gres.h"

#define SWITCHES "/proc/driver/nvidia-nvswitch/devices"

enum { LARGEST_VPD = 1 << 16 };

/* ---- The driver and its libraries ---- */

/* Such as 550.54.14 or 440.82. */
static bool is_version(const char *text)
{
    return isdigit((unsigned char)*text) && strchr(text, '.') && !text[strspn(text, "0123456789.")];
}

/* The open and the closed driver word their line differently, but in both it is the first such word. */
static const char *driver_version(const struct visit *visit)
{
    SCOPED(words, words);
    VEC_PUSH(&words, visit_read(visit, "/sys/module/nvidia/version"));
    text_split(visit->arena,
               text_field(visit->arena, visit_read(visit, "/proc/driver/nvidia/version"), "NVRM version:"), " ",
               &words);
    VEC_EACH (word, &words)
        if (is_version(*word))
            return *word;
    return NULL;
}

/* The file that a new program would load. None of its functions is called, so no driver is asked. */
static const char *find_library(const struct visit *visit, const char *name)
{
    char real[PATH_MAX];
    struct link_map *map = NULL;
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return NULL;
    bool is_found = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, real);
    dlclose(library);
    return is_found ? arena_strdup(visit->arena, real) : NULL;
}

/* The package cuda-compat has a later release's CUDA library for an earlier driver, in a folder of that name. */
static bool is_forward_compatible(const char *path, const char *version, const char *driver)
{
    return strstr(path, "compat/") && strverscmp(version, driver) > 0;
}

/* The driver's installers name the file after its version, and link NAME.so.1 to it. False if it has a finding. */
static bool check_library(const struct visit *visit, const char *name, const char *driver)
{
    const char *path = find_library(visit, arena_printf(visit->arena, "%s.1", name));
    if (!path) {
        visit_report(visit, "driver-library-missing", SEVERITY_WARNING,
                     (struct where){sysfs_path(visit->arena, "/proc/driver/nvidia/version")}, NULL,
                     "NVIDIA's driver %s is loaded, but %s.1 cannot be. Install the libraries of that version "
                     "(libnvidia-compute on Ubuntu, nvidia-driver-cuda-libs on Rocky), and run ldconfig.",
                     driver, name);
        return false;
    }
    const char *version = text_after(text_base_name(path), arena_printf(visit->arena, "%s.", name));
    if (!version || !is_version(version) || streq(version, driver) || is_forward_compatible(path, version, driver))
        return true;
    visit_report(visit, "driver-mismatch", SEVERITY_WARNING, (struct where){path}, NULL,
                 "NVIDIA's driver in the kernel is %s and this library is %s, so new GPU programs fail with "
                 "\"Driver/library version mismatch\". After an update, drain the node and reboot it. If that has been "
                 "done, remove the library that is left from the other version, and run ldconfig.",
                 driver, version);
    return false;
}

/* ---- Fabric Manager ---- */

/* From B200 on, the switches are not on the PCI bus. They are reached through a ConnectX bridge, which is marked so in
 * its product data. Only root can read that. */
static const char *find_switch_bridge(const struct visit *visit)
{
    static const char mark[] = "SMDL=SW_MNG";
    SCOPED(words, names);
    const char *devices = sysfs_path(visit->arena, "/sys/class/infiniband");
    dir_list(visit->arena, devices, &names);
    VEC_EACH (name, &names) {
        SCOPED(buf, data);
        const char *path = arena_printf(visit->arena, "%s/%s/device/vpd", devices, *name);
        file_read(path, LARGEST_VPD, &data);
        if (memmem(buf_text(&data), data.size, mark, strlen(mark)))
            return path;
    }
    return NULL;
}

/* The driver makes the folder on every machine, and one in it for each switch. */
static const char *find_switches(const struct visit *visit)
{
    SCOPED(words, names);
    const char *dir = sysfs_path(visit->arena, SWITCHES);
    dir_list(visit->arena, dir, &names);
    return names.count ? dir : NULL;
}

/* The kernel keeps 15 bytes of a name. With hidepid, a user sees no process of root's, and cannot tell. */
static bool is_surely_stopped(const struct visit *visit, const char *program)
{
    SCOPED(words, names);
    const char *proc = sysfs_path(visit->arena, "/proc"), *kept = arena_printf(visit->arena, "%.15s", program);
    dir_list(visit->arena, proc, &names);
    VEC_EACH (name, &names)
        if (isdigit((unsigned char)**name) &&
            streq(sysfs_text(visit->arena, path_join(visit->arena, proc, *name), "comm"), kept))
            return false;
    return geteuid() == 0 || visit_has_file(visit, "/proc/1/comm");
}

static void check_fabric_manager(const struct visit *visit, const char *driver)
{
    const char *switches = find_switches(visit), *bridge = switches ? NULL : find_switch_bridge(visit);
    if ((!switches && !bridge) || !is_surely_stopped(visit, "nv-fabricmanager"))
        return;
    bool is_installed = visit_find_program(visit, "nv-fabricmanager") != NULL;
    visit_report(visit, "fabric-manager-stopped", SEVERITY_WARNING, (struct where){text_or(switches, bridge)},
                 "sudo systemctl enable --now nvidia-fabricmanager",
                 "The GPUs meet at NVSwitches and Fabric Manager is not running, so CUDA fails with error 802. %s the "
                 "driver's very version, %s.%s",
                 is_installed ? "It starts only if it has" : "First install nvidia-fabricmanager of", driver,
                 bridge ? " This board also needs nvlsm and the module ib_umad." : "");
}

/* ---- What the config asks for ---- */

static bool offers_mps(const struct visit *visit)
{
    SCOPED(gres_list, list);
    gres_parse(visit->arena, text_or(visit->node->gres_as_written, text_or(visit->node->gres, "")), NULL, &list);
    VEC_EACH (gres, &list)
        if (strcaseeq(gres->name, "mps"))
            return true;
    return false;
}

static void check_mps(const struct visit *visit)
{
    if (visit->node && offers_mps(visit) && !visit_find_program(visit, "nvidia-cuda-mps-control"))
        visit_report(
            visit, "mps-control-missing", SEVERITY_WARNING, visit->node->at, NULL,
            "This node offers mps, but nvidia-cuda-mps-control is not on PATH, so no job can be held to its "
            "share. Install it (nvidia-compute-utils on Ubuntu, nvidia-cuda-mps on Debian, nvidia-driver-cuda on "
            "Rocky), or offer shard instead.");
}

static void check_imex(const struct visit *visit)
{
    if (!visit->cluster || !visit->cluster->settings.imex ||
        strstr(visit_read(visit, "/proc/devices"), " nvidia-caps-imex-channels"))
        return;
    const struct origin *key = origin_find(visit->cluster->settings.origins, "SwitchType");
    visit_report(
        visit, "imex-channels-missing", SEVERITY_WARNING, key ? key->at : (struct where){visit->cluster->path}, NULL,
        "SwitchType gives each job an IMEX channel, but /proc/devices has no nvidia-caps-imex-channels. Load a "
        "driver of release 550 or later, without NVreg_ImexChannelCount=0 in /etc/modprobe.d.");
}

void check_nvidia(const struct visit *visit)
{
    check_mps(visit);
    if (!visit_has_nvidia_driver(visit) && !(visit->node && visit->node->gpu_count))
        return;
    check_imex(visit);
    const char *driver = driver_version(visit);
    check_gpu_limits(visit, driver);
    if (!driver)
        return;
    if (check_library(visit, "libnvidia-ml.so", driver))
        check_library(visit, "libcuda.so", driver);
    check_fabric_manager(visit, driver);
}
