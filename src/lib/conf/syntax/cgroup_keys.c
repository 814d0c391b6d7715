#include "lib/conf/syntax/cgroup_keys.h"

#define SET(name, type, member, ...) KEY_ROW(struct confinement, name, type, member, __VA_ARGS__)

// clang-format off
static const struct key rows[] = {
    SET("AllowedRAMSpace", KEY_PERCENT, ram_percent, "100"),
    SET("AllowedSwapSpace", KEY_PERCENT, swap_percent, "0"),
    SET("CgroupPlugin", KEY_CHOICE, plugin, "autodetect", "autodetect,disabled,cgroup/v1,cgroup/v2"),
    SET("ConstrainCores", KEY_YES_NO, cores, "NO"),
    SET("ConstrainDeviceMemory", KEY_YES_NO, device_memory, "YES", .differs = "Slurm has it from 26.11, and off by default"),
    SET("ConstrainDevices", KEY_YES_NO, devices, "YES", .differs = "the default is yes"),
    SET("ConstrainRAMSpace", KEY_YES_NO, ram, "NO"),
    SET("ConstrainSwapSpace", KEY_YES_NO, swap, "NO"),
    SET("MaxRAMPercent", KEY_PERCENT, max_ram_percent, "100"),
    SET("MaxSwapPercent", KEY_PERCENT, max_swap_percent, "100"),
    SET("MemorySwappiness", KEY_NUMBER, swappiness, "UNLIMITED"),
    SET("MinRAMSpace", KEY_MEGABYTES, least_ram_mb, "30"),
    SET("SignalChildrenProcesses", KEY_YES_NO, signal_children, "NO"),
    PLUMBING("CgroupMountpoint"), PLUMBING("EnableControllers"), PLUMBING("EnableExtraControllers"),
    PLUMBING("IgnoreSystemd"), PLUMBING("IgnoreSystemdOnFailure"),
    PLUMBING("SystemdTimeout"), PLUMBING("CgroupSlice"), PLUMBING("CgroupJobIdPaths"),
    PLUMBING("CgroupAutomount"), PLUMBING("CgroupReleaseAgentDir"), PLUMBING("TaskAffinity"),
    OBSOLETE("AllowedDevicesFile"), OBSOLETE("AllowedKmemSpace"), OBSOLETE("MaxKmemPercent"),
    OBSOLETE("MinKmemSpace"), NOT_DONE("ConstrainKmemSpace", "no", "kernel memory counts as the job's"),
};
// clang-format on

const struct key_table cgroup_keys = {.where = "in cgroup.conf", .rows = rows, .count = COUNT(rows)};
