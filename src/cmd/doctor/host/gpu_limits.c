#include "cmd/doctor/host/gpu_limits.h"

#include "cmd/admin/systemd.h"
#include "lib/base/sysfs.h"

#define CGROUPS "/sys/fs/cgroup"
#define FIRST_DRIVER_WITH_LIMITS "615"

static void check_regions(const struct visit *visit, const char *capacity)
{
    for (size_t i = 0; visit->node && i < visit->node->gpu_count; i++) {
        const struct origin *key = origin_find(visit->node->gpus[i].origins, "DmemRegion");
        if (!key || strcaseeq(key->text, "off") ||
            *text_field(visit->arena, capacity, arena_printf(visit->arena, "%s ", key->text)))
            continue;
        visit_report(visit, "dmem-region-missing", SEVERITY_WARNING, key->at, NULL,
                     "The kernel has no such region, so it cannot limit a job's memory on this GPU. " CGROUPS
                     "/dmem.capacity lists those that it has.");
    }
}

/* systemd hands down only the controllers that it manages itself. */
static void check_controller(const struct visit *visit)
{
    const char *offered = visit_read(visit, CGROUPS "/cgroup.controllers");
    const char *controller = strstr(offered, "dmem") ? "dmem" : "misc";
    if (!systemd_is_running() || !strstr(offered, controller) ||
        strstr(visit_read(visit, CGROUPS "/system.slice/cgroup.subtree_control"), controller))
        return;
    const char *commands = arena_printf(visit->arena,
                                        "echo +%s | sudo tee " CGROUPS "/cgroup.subtree_control " CGROUPS
                                        "/system.slice/cgroup.subtree_control",
                                        controller);
    visit_report(
        visit, "gpu-limit-not-delegated", SEVERITY_NOTE,
        (struct where){sysfs_path(visit->arena, CGROUPS "/system.slice")}, commands,
        "The driver could refuse a job more than its part of a GPU, but needs the %s controller, which services "
        "have not been given. Until they are, at each boot, parts are only watched.",
        controller);
}

/* Shards, MPS and GpuSharing=all put several users on a card whether or not it has a limit. */
static bool users_share_regardless(const struct visit *visit)
{
    return visit->cluster && visit->node &&
           (visit->node->sharing || visit->cluster->settings.defaults.gpu_sharing == GPU_SHARING_ALL);
}

void check_gpu_limits(const struct visit *visit, const char *nvidia_driver)
{
    if (visit->cluster && !visit->cluster->settings.confinement.device_memory)
        return;
    const char *capacity = visit_read(visit, CGROUPS "/dmem.capacity");
    check_regions(visit, capacity);
    if (*capacity || (nvidia_driver && strverscmp(nvidia_driver, FIRST_DRIVER_WITH_LIMITS) >= 0))
        check_controller(visit);
    else if (nvidia_driver && users_share_regardless(visit))
        visit_report(
            visit, "gpu-limit-missing", SEVERITY_NOTE, visit->node->at, NULL,
            "Users can share this node's GPUs, and driver %s cannot refuse a job more than its part. One that takes "
            "more is ended within seconds, but its neighbour may fail first. Release " FIRST_DRIVER_WITH_LIMITS
            " can refuse it.",
            nvidia_driver);
}
