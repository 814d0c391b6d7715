#include "lib/conf/syntax/partition_keys.h"

#define SET(name, type, member, ...) KEY_ROW(struct partition, name, type, member, __VA_ARGS__)

// clang-format off
static const struct key rows[] = {
    SET("PartitionName", KEY_TEXT, name, NULL),
    SET("AllocNodes", KEY_TEXT, alloc_nodes, "ALL"),
    SET("AllowAccounts", KEY_TEXT, allow_accounts, "ALL"),
    SET("AllowGroups", KEY_TEXT, allow_groups, "ALL"),
    SET("AllowQos", KEY_TEXT, allow_qos, "ALL"),
    SET("Alternate", KEY_TEXT, alternate, NULL),
    SET("Default", KEY_YES_NO, is_default, "NO"),
    SET("DefaultTime", KEY_TIME, default_time_min, NULL),
    SET("DefCpuPerGPU", KEY_NUMBER_OR_AUTO, defaults.cpus_per_gpu, NULL),
    SET("DefMemPerCPU", KEY_MEGABYTES, defaults.mem_per_cpu, NULL),
    SET("DefMemPerGPU", KEY_MEGABYTES, defaults.mem_per_gpu, NULL),
    SET("DefMemPerNode", KEY_MEGABYTES, defaults.mem_per_node, NULL),
    SET("DenyAccounts", KEY_TEXT, deny_accounts, NULL),
    SET("DenyQos", KEY_TEXT, deny_qos, NULL),
    SET("DisableRootJobs", KEY_YES_NO, no_root_jobs, NULL),
    SET("GpuLinksDef", KEY_LINKS, defaults.gpu_links, "", .differs = OWN_KEY),
    SET("GraceTime", KEY_NUMBER, grace_s, "0"),
    SET("Hidden", KEY_YES_NO, hidden, "NO"),
    SET("LLN", KEY_YES_NO, least_loaded, "NO"),
    SET("MaxCPUsPerNode", KEY_NUMBER, max_cpus_per_node, "UNLIMITED"),
    SET("MaxCPUsPerSocket", KEY_NUMBER, max_cpus_per_socket, "UNLIMITED"),
    SET("MaxMemPerCPU", KEY_MEGABYTES, defaults.max_mem_per_cpu, NULL),
    SET("MaxMemPerNode", KEY_MEGABYTES, defaults.max_mem_per_node, NULL),
    SET("MaxNodes", KEY_NUMBER, max_nodes, "UNLIMITED"),
    SET("MaxTime", KEY_TIME, max_time_min, "UNLIMITED"),
    SET("MinNodes", KEY_NUMBER, min_nodes, "0"),
    SET("Nodes", KEY_TEXT, node_list, NULL),
    SET("OverTimeLimit", KEY_NUMBER, over_time_min, NULL),
    SET("PreemptMode", KEY_TEXT, preempt_text, NULL),
    SET("Priority", KEY_NUMBER, tier, NULL),
    SET("PriorityJobFactor", KEY_NUMBER, job_factor, "1"),
    SET("PriorityTier", KEY_NUMBER, tier, "1"),
    SET("QOS", KEY_TEXT, qos, NULL),
    SET("ReqResv", KEY_YES_NO, needs_reservation, "NO"),
    SET("RootOnly", KEY_YES_NO, root_only, "NO"),
    SET("State", KEY_ENUM, state, "UP", .words = &partition_state_words),
    SET("TRESBillingWeights", KEY_TEXT, billing_text, NULL),
    SET("PowerDownOnIdle", KEY_YES_NO, powers_down_on_idle, "NO"),
    SET("ResumeTimeout", KEY_NUMBER, power.resume_timeout_s, NULL),
    SET("SuspendTime", KEY_NUMBER, power.suspend_time_s, NULL),
    SET("SuspendTimeout", KEY_NUMBER, power.suspend_timeout_s, NULL),
    READ_ELSEWHERE("Exclusive", "TOPO is refused"),
    READ_ELSEWHERE("ExclusiveUser", AS_IN_SLURM),
    READ_ELSEWHERE("OverSubscribe", "jobs that share a CPU run side by side, even with GANG; FORCE:1 shares none"),
    READ_ELSEWHERE("SelectTypeParameters", AS_IN_SLURM),
    ALIAS("Shared", "OverSubscribe"),

    REFUSED("ExclusiveTopo", "NO,FALSE,0", "jobs share switches"),
    PLUMBING("CpuBind"), NOT_DONE("Topology", NULL, "the default topology holds in every partition"),
};
// clang-format on

const struct key_table partition_keys = {.where = "on a PartitionName line", .rows = rows, .count = COUNT(rows)};
