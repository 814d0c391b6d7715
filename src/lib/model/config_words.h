/* The states and flags that the config files set, and Slurm's words for them. */
#pragma once

#include "lib/base/keywords.h"

enum partition_state {
    PARTITION_UP,
    PARTITION_DOWN,
    PARTITION_DRAIN,
    PARTITION_INACTIVE,
};
extern const struct keywords partition_state_words;

/* A node's State=. It counts until an administrator sets another. */
enum configured_state {
    CONFIGURED_UP,
    CONFIGURED_FUTURE,
    CONFIGURED_DOWN,
    CONFIGURED_DRAIN,
    CONFIGURED_FAIL,
};
extern const struct keywords configured_state_words;

/* In how many of its partitions a job must keep the limits, to be accepted. */
enum enforce_part_limits {
    ENFORCE_IN_NONE,
    ENFORCE_IN_ANY,
    ENFORCE_IN_ALL,
};
extern const struct keywords enforce_part_limits_words;

/* PriorityUsageResetPeriod */
enum usage_reset {
    RESET_NONE,
    RESET_NOW,
    RESET_DAILY,
    RESET_WEEKLY,
    RESET_MONTHLY,
    RESET_QUARTERLY,
    RESET_YEARLY,
};
extern const struct keywords usage_reset_words;

/* What is done about a GPU that a process outside any job uses. */
enum gpu_strays {
    STRAYS_AVOID,
    STRAYS_REPORT,
};
extern const struct keywords gpu_strays_words;

/* Whose jobs may share a GPU. */
enum gpu_sharing {
    GPU_SHARING_NOT_SET,
    GPU_SHARING_AUTO,
    GPU_SHARING_USER,
    GPU_SHARING_ALL,
    GPU_SHARING_NO,
};
extern const struct keywords gpu_sharing_words;

enum private_data {
    PRIVATE_ACCOUNTS = 1 << 0,
    PRIVATE_EVENTS = 1 << 1,
    PRIVATE_JOBS = 1 << 2,
    PRIVATE_NODES = 1 << 3,
    PRIVATE_PARTITIONS = 1 << 4,
    PRIVATE_RESERVATIONS = 1 << 5,
    PRIVATE_USAGE = 1 << 6,
    PRIVATE_USERS = 1 << 7,
};
extern const struct keywords private_data_words;

enum priority_flag {
    PRIORITY_ACCRUE_ALWAYS = 1 << 0,
    PRIORITY_NO_FAIR_TREE = 1 << 1,
    PRIORITY_MAX_TRES = 1 << 2,
    PRIORITY_MAX_TRES_GRES = 1 << 3,
    PRIORITY_SMALL_RELATIVE_TO_TIME = 1 << 4,
    PRIORITY_NO_NORMAL_ASSOC = 1 << 5,
    PRIORITY_NO_NORMAL_PART = 1 << 6,
    PRIORITY_NO_NORMAL_QOS = 1 << 7,
    PRIORITY_NO_NORMAL_TRES = 1 << 8,
};
extern const struct keywords priority_flag_words;

/* HealthCheckNodeState */
enum health_check_state {
    HEALTH_CHECK_IDLE = 1 << 0,
    HEALTH_CHECK_NONDRAINED_IDLE = 1 << 1,
    HEALTH_CHECK_MIXED = 1 << 2,
    HEALTH_CHECK_ALLOC = 1 << 3,
    HEALTH_CHECK_ANY = 1 << 4,
};
extern const struct keywords health_check_state_words;

/* AutoDetect in gres.conf. */
enum auto_detect {
    DETECT_NOT_SET,
    DETECT_OFF,
    DETECT_FULL,
    DETECT_NVML,
    DETECT_NVIDIA,
    DETECT_RSMI,
    DETECT_ONEAPI,  /* Berth does not detect by this */
    DETECT_UNKNOWN, /* nor by any other word */
};
enum auto_detect auto_detect_parse(const char *text);

/* Flags in gres.conf. */
enum gres_line_flag {
    GRES_LINE_NO_GPU_ENV = 1 << 0,
    GRES_LINE_NVIDIA_GPU_ENV = 1 << 1,
    GRES_LINE_AMD_GPU_ENV = 1 << 2,
    GRES_LINE_INTEL_GPU_ENV = 1 << 3,
    GRES_LINE_OPENCL_ENV = 1 << 4,
    GRES_LINE_ENV_UUID = 1 << 5,
    GRES_LINE_ONE_SHARING = 1 << 6,
    GRES_LINE_ALL_SHARING = 1 << 7,
    GRES_LINE_EXPLICIT = 1 << 8,
};
extern const struct keywords gres_line_flag_words;

/* What is done to a job that is preempted. */
enum preempt_mode { PREEMPT_OFF, PREEMPT_CANCEL, PREEMPT_REQUEUE, PREEMPT_SUSPEND };
/* "REQUEUE", or a list such as "SUSPEND,GANG". False unless every word is known, and at most one is a mode. */
bool preempt_mode_parse(const char *text, enum preempt_mode *mode);
