/* cluster: the nodes, partitions and settings that a config describes. Plain data, all in one arena.
 *
 * lib/conf fills it in, and only lib/conf/amend.h changes it afterwards. Each large struct keeps three kinds of field
 * apart:
 *
 * - As written: the value of one key, or its default. `origins` has the very text, and the file and line.
 * - Derived: worked out from the keys, once, when the config is read. Code decides by these, and not by searching text.
 * - From the hardware: worked out again each time that a node's hardware is reported. */
#pragma once

#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/config_words.h"
#include "lib/model/hardware.pb-c.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/launch_rules.h"
#include "lib/model/power_rules.h"
#include "lib/model/record_flags.h"

enum { NODE_MAX_CPUS = 2048, NODE_MAX_GPUS = 64, MAX_COUNTED_KINDS = 8, MAX_LICENSE_KINDS = 8 };

#define MEMORY_NOT_SET UINT64_MAX
#define NO_LEAF UINT32_MAX
#define SHARE_OF_CORES (UINT32_MAX - 1)

struct where {
    const char *file;
    unsigned line;
};

/* One Key=value as it was written. Lists run from the latest to the earliest, through any DEFAULT lines. */
struct origin {
    const char *key, *text;
    struct where at;
    const struct origin *earlier;
};

/* The names of a detected model: see gpu_names.h and former_types.h. */
enum { SHORT_TYPE, LONG_TYPE, FORMER_TYPE, FOUND_TYPES };

/* One of a node's GPUs. It joins a line of gres.conf with what was detected, and either may be lacking. */
struct gpu {
    /* As written. */
    uint32_t type;                /* index into cluster.gpu_types */
    const struct origin *origins; /* of its line in gres.conf */

    /* Derived, from the hardware where that is known. */
    uint32_t visible;         /* the number of its device */
    uint32_t shown;           /* the number that jobs are told; that of a MIG slice's device means nothing to them */
    uint32_t rank;            /* in its vendor's runtime */
    uint32_t units;           /* of the node's shard or mps */
    uint64_t mem_mb;          /* as it is sold, or as it reports if that is more; 0 if unknown */
    uint64_t bookable_mb;     /* what its parts can add up to; 0 if unknown */
    const char *variable;     /* the environment variables that name it to a job, as a list */
    const char *file;         /* its device */
    const char *const *files; /* all that a job needs for it */
    size_t file_count;

    /* From the hardware. */
    bool found, missing;
    GpuLimit limit;                    /* see gpu_limit_of() */
    uint32_t found_at;                 /* its index in the node's Hardware, if `found` */
    uint32_t found_types[FOUND_TYPES]; /* where the config gives no type, its model's names serve */
    const char *model, *uuid, *pci;
    const char *card; /* the UUID of the card that it is, or is a slice of */
    bool by_uuid;     /* jobs are told its UUID and not its number */
};

/* The units in which jobs can ask for part of a GPU. The last, a fraction or an amount of memory, needs no config. */
enum sharing { SHARING_NONE, SHARING_SHARD, SHARING_MPS, SHARING_PART };

struct node {
    /* As written. Counts that were left out are filled in from the others. */
    const char *name, *hostname, *address, *features, *reason, *cpu_spec_list;
    enum configured_state state;
    uint32_t boards, sockets, sockets_per_board, cores_per_socket, threads_per_core;
    uint32_t procs, core_spec_count, cores_kept_per_gpu, weight;
    uint64_t mem_mb, mem_spec_mb, tmp_mb;
    const char *gres_as_written;
    enum default_binding binding;
    const JobNamespace *job_namespace; /* or NULL */
    const char *detect;                /* its AutoDetect, or "" */
    const struct gres_line *const *gres_lines;
    size_t gres_line_count;
    struct where at;
    const struct origin *origins;

    /* Derived. */
    uint32_t cpus, cpus_per_core; /* what is handed out; cpus_per_core is 1 where a site counts cores, not threads */
    const uint32_t *spec_cpus;    /* kept for the system */
    size_t spec_cpu_count;
    enum auto_detect auto_detect;
    uint32_t leaf;            /* index into cluster.domains, or NO_LEAF */
    struct power_times power; /* its own, or else its partitions', or else the site's */
    bool is_cloud;

    /* From the hardware, or from the config alone until the hardware is known. */
    const char *gres; /* with gpu:auto filled in */
    struct gpu *gpus;
    uint32_t gpu_count;
    uint64_t mig_gpus;                   /* those that are MIG slices */
    uint64_t unconsumed_gpus;            /* those that any number of jobs may have at once (no_consume) */
    uint64_t divisible_gpus;             /* those that can be had by a fraction or by memory */
    enum sharing sharing;                /* of its Gres= */
    bool shares_one_gpu;                 /* at a time */
    uint64_t counted[MAX_COUNTED_KINDS]; /* by index into cluster.counted_kinds */
    const struct topology *topology;
};

/* Set for the site, and overridden by a partition. */
struct job_defaults {
    uint64_t mem_per_cpu, mem_per_node, mem_per_gpu, max_mem_per_cpu, max_mem_per_node; /* or MEMORY_NOT_SET */
    uint32_t cpus_per_gpu;                                                              /* or SHARE_OF_CORES */
    const char *gpu_links;                                                              /* "" if it is not set */
    enum gpu_sharing gpu_sharing;
};

enum { TRES_NAME_SIZE = 88 };

/* An amount of one resource: see model/tres.h. */
struct tres {
    char name[TRES_NAME_SIZE]; /* in lower case */
    double count;              /* memory is in megabytes */
};

struct weights {
    const struct tres *items;
    size_t count;
};

enum cpu_unit { UNIT_THREAD, UNIT_CORE, UNIT_SOCKET, UNIT_NODE };

/* Which of a partition's jobs share CPUs: none, those with --oversubscribe, or all. */
enum oversubscription { OVERSUBSCRIBE_NO, OVERSUBSCRIBE_YES, OVERSUBSCRIBE_FORCE };

struct partition {
    /* As written. */
    const char *name, *node_list, *allow_groups;
    const char *allow_accounts, *deny_accounts, *allow_qos, *deny_qos, *qos;
    const char *preempt_text, *billing_text; /* only to be shown */
    const char *alloc_nodes, *alternate;
    uint32_t max_cpus_per_node, max_cpus_per_socket; /* or UNLIMITED */
    enum partition_state state;
    enum default_binding binding;
    bool is_default, hidden, root_only, least_loaded, no_root_jobs, needs_reservation;
    uint32_t max_time_min, default_time_min, over_time_min; /* a default of 0 means none */
    uint32_t min_nodes, max_nodes, tier, job_factor, grace_s;
    struct job_defaults defaults;
    struct power_times power; /* only those that `origins` has */
    bool powers_down_on_idle;
    struct where at;
    const struct origin *origins;

    /* Derived. */
    const uint32_t *nodes; /* ascending indexes into cluster.nodes */
    size_t node_count;
    const char *const *submit_hosts; /* NULL if any machine will do */
    size_t submit_host_count;
    enum oversubscription oversubscription;
    uint32_t jobs_per_cpu;          /* of those that share; at least 1 */
    bool is_exclusive;              /* each job has its nodes to itself */
    bool is_exclusive_to_user;      /* each job keeps other users off its nodes */
    enum cpu_unit cpu_unit;         /* its own, or else the site's */
    bool track_memory;              /* likewise */
    enum preempt_mode preempt_mode; /* its own, or else the site's */
    struct weights billing;
};

struct counted_kind {
    const char *name, *type;
    bool consumed;
};

struct license {
    const char *name;
    uint64_t count;
    uint64_t withheld; /* of those, since they are in use outside the cluster */
    bool is_remote;    /* sacctmgr declares it; these come last */
};

/* cgroup.conf */
struct confinement {
    const char *plugin;
    bool no_cgroups, devices, device_memory, cores, ram, swap, signal_children;
    double ram_percent, swap_percent, max_ram_percent, max_swap_percent;
    uint64_t least_ram_mb;
    uint32_t swappiness; /* or UNLIMITED */
    const struct origin *origins;
};

struct priority_rules {
    const char *type, *tres_text;
    uint32_t flags; /* of enum priority_flag */
    enum usage_reset reset_period;
    uint32_t age, assoc, fair_share, size, partition, qos; /* weights */
    struct weights tres;
    uint32_t half_life_min, max_age_min, period_min, dampening;
    bool favor_small, multifactor;
    bool by_gpu_time; /* since the config says nothing of priorities */
};

struct preemption {
    /* As written. */
    const char *type, *mode_text, *exempt_text;

    /* Derived. */
    enum preempt_mode mode;
    bool by_partition, by_qos;
    uint32_t exempt_s;
};

/* AccountingStorageEnforce */
struct enforcement {
    const char *text;
    bool associations, limits, qos, safe;
};

/* Each path is "" unless it is to be run. */
struct hooks {
    const char *prolog, *epilog, *task_prolog, *task_epilog, *srun_prolog, *srun_epilog, *controller_prolog,
        *controller_epilog, *health_check, *unkillable, *mail, *job_submit, *cli_filter;
    const char *reservation_prolog, *reservation_epilog;
    const char *submit_plugins, *filter_plugins, *mail_domain;
    uint32_t health_states; /* of enum health_check_state */
    uint32_t health_timeout_s;
    uint32_t timeout_s, prolog_timeout_s, epilog_timeout_s, health_interval_s;
    bool requeue_on_prolog_failure;             /* even a job with --no-requeue */
    bool needs_time_limit, needs_it_before_lua; /* require_timelimit */
    bool serial;                                /* a node runs one prolog or epilog at a time */
};

enum { DEFAULT_CONTROLLER_PORT = 6817, DEFAULT_SWITCH_WAIT_S = 300 };

struct network_rules {
    const char *port_text, *tunnel_port_text, *last_host;
    const char *controllers, *controller_names; /* lists; the first has addresses where they are given */
    uint32_t port, tunnel_port, node_timeout_s, return_to_service, tree_width, max_node_count;
    const char *plugin, *parameters; /* of the topology */
    uint32_t switch_wait_s;
    bool blocks;     /* and not switches */
    bool on_request; /* TopoOptional */
};

/* What can be purged from the history, each by a key of its own. */
enum purge_kind {
    PURGE_JOBS,
    PURGE_STEPS,
    PURGE_EVENTS,
    PURGE_RESERVATIONS,
    PURGE_USAGE,
    PURGE_SCRIPTS,
    PURGE_ENVIRONMENTS,
    PURGE_TRANSACTIONS,
    PURGE_KINDS
};

/* Mostly slurmdbd.conf. */
struct history_rules {
    uint32_t private_data;               /* of enum private_data; bears only on the history and the accounts */
    const char *completion_log;          /* JobCompLoc; "" unless it is to be written */
    struct age purge_after[PURGE_KINDS]; /* zeroed for never */
    bool archives[PURGE_KINDS];
    bool no_coordinators, no_purge_command;
    bool keeps_scripts, keeps_environments; /* AccountingStoreFlags */
    const struct origin *origins;
};

/* Of what `scontrol update` has changed in partitions. */
enum kept_on_reconfigure { KEEP_NOTHING, KEEP_PARTITION_STATE, KEEP_PARTITION_INFO };

#define USUAL_BCAST_EXCLUDE "/lib,/usr/lib,/lib64,/usr/lib64"

/* For srun and sbcast. */
struct step_settings {
    const char *mpi_parameters, *bcast_parameters, *bcast_exclude; /* as written */
    const char *bcast_dir;
    uint32_t first_port, port_count;
    bool send_libs, test_exec, exclusive_allocation;
};

struct settings {
    /* As written. Each of the structs among these has derived fields of its own. */
    const char *name, *gres_types, *select_type, *select_parameters, *scheduler_type, *scheduler_parameters;
    const char *dependency_parameters, *launch_parameters, *interactive_options;
    const char *licenses, *propagate, *propagate_except, *slurm_user, *tracked_tres;
    const char *gpu_freq, *gpu_xids, *task_plugin, *task_parameters, *mpi_default;
    const char *storage_type, *ignored_keys, *requeue_exit, *requeue_exit_hold;
    struct step_settings steps;
    enum enforce_part_limits enforce_limits;
    enum gpu_strays gpu_strays;
    uint32_t private_data; /* of enum private_data */
    const char *cron_parameters;
    uint32_t overrun_min; /* past the end of a reservation */
    struct priority_rules priority;
    struct preemption preemption;
    struct enforcement enforce;
    struct hooks hooks;
    struct launch_rules launch;
    struct network_rules network;
    struct power_rules power;
    uint32_t kill_wait_s, unkillable_timeout_s, wait_time_s, min_job_age_s, over_time_min, message_timeout_s;
    uint32_t first_job_id, max_job_count, max_array_size, max_step_count, max_tasks_per_node;
    bool requeue, append, kill_on_bad_exit, no_root_jobs;
    bool allows_core_spec; /* AllowSpecResourcesUsage */
    struct job_defaults defaults;

    /* Derived. */
    bool uses_slurmdbd;
    bool use_interactive_step, binds_tasks, oom_kill_step, kill_invalid_depend, holds_on_prolog_failure;
    bool whole_hetjob;
    enum cpu_unit cpu_unit;
    bool track_memory, one_task_per_core, least_loaded, pack_nodes, backfill;
    bool fill_sockets, enforce_binding, spread_slices, split_slices, one_task_per_shared_gpu;
    bool over_memory_kill;
    bool allows_user_triggers;
    bool explicit_gpus;          /* a job with whole nodes gets only the GPUs that it asks for */
    bool imex;                   /* SwitchType=switch/nvidia_imex */
    uint32_t imex_channel_count; /* with channel 0, which no job gets */
    uint32_t propagated_limits, sample_period_s;
    uint32_t plan_resolution_s; /* the least by which a planned start is brought forward */
    uint32_t plan_depth;        /* how many jobs of a partition have a start planned */
    uint32_t max_array_tasks, max_script_size, max_failed_launches;
    enum kept_on_reconfigure kept_on_reconfigure;
    struct history_rules history;
    struct confinement confinement;

    const struct origin *origins;
};

struct node_set {
    const char *name, *node_list, *feature;
    struct where at;
};

/* A switch and all below it; or a block, or a group of blocks. */
struct domain {
    const char *name, *node_list, *children;
    uint32_t level, link_speed;
    uint32_t size;          /* the nodes that a block is planned to hold */
    const uint32_t *leaves; /* ascending indexes of the domains of level 0 that it has */
    size_t leaf_count;
    const struct origin *origins;
};

struct domains {
    struct domain *items;
    size_t count, capacity;
};

struct cluster {
    struct arena arena;
    const char *path; /* of slurm.conf */
    bool emulated;
    struct settings settings;
    VEC(struct node) nodes; /* in natural order of name */
    VEC(struct partition) partitions;
    VEC(struct node_set) node_sets;
    VEC(struct counted_kind) counted_kinds;
    VEC(struct license) licenses;
    struct domains domains; /* in order of level */
    size_t leaf_count;
    struct words gpu_types;         /* the first is "", for no type */
    struct numbers former_meanings; /* by index into those; see former_types.h */
    struct map nodes_by_name, topologies;
    struct map texts; /* of the files that it was read from, by path */
    /* As they were before any `scontrol update`. */
    struct node *nodes_as_read;
    struct partition *partitions_as_read;
    size_t partitions_read;
};

void cluster_free(struct cluster *cluster);

/* An index, or -1. */
int cluster_find_node(const struct cluster *cluster, const char *name);
int cluster_find_gpu_type(const struct cluster *cluster, const char *type);
/* Returns its index, whether or not it is new. */
uint32_t cluster_add_gpu_type(struct cluster *cluster, const char *type);
int cluster_find_license(const struct cluster *cluster, const char *name);

/* NULL if there is none. An empty name finds the default partition. */
struct partition *cluster_find_partition(const struct cluster *cluster, const char *name);

/* NULL if no PowerAction line has that name. */
const struct power_action *cluster_find_power_action(const struct cluster *cluster, const char *name);

bool partitions_share_a_node(const struct partition *a, const struct partition *b);

/* The latest value given for a key, or NULL. */
const struct origin *origin_find(const struct origin *origins, const char *key);
/* Its text, or "". */
const char *origin_text(const struct origin *origins, const char *key);

/* SHARING_NONE for any name but "shard" and "mps". */
enum sharing sharing_named(const char *name);
const char *sharing_name(enum sharing sharing);

uint32_t node_usable_cpus(const struct node *node);
uint64_t node_usable_mem_mb(const struct node *node);
/* Bit i is the node's i-th GPU. Type 0 matches every GPU. */
uint64_t node_gpus_of_type(const struct node *node, uint32_t type);
/* The node's GPU that a job's record names, by UUID or else by device number; 0 if there is none. */
uint64_t node_gpu_bit(const struct node *node, const Gpu *gpu);
