/* The keys of slurm.conf that stand on their own. */
#include "conf/keys.h"

#define SET(name, type, member, ...)                                                                                   \
    {                                                                                                                  \
        name, type, offsetof(struct settings, member), __VA_ARGS__                                                     \
    }
#define NOT_DONE(name, harmless, instead)                                                                              \
    {                                                                                                                  \
        name, KEY_UNUSED, 0, harmless, instead                                                                         \
    }
#define PLUMBING(name)                                                                                                 \
    {                                                                                                                  \
        name, KEY_NOTED                                                                                                \
    }
#define OBSOLETE(name)                                                                                                 \
    {                                                                                                                  \
        name, KEY_OBSOLETE                                                                                             \
    }

#define NO_HOOKS "the program is not run"
#define NO_WEIGHTS "jobs start in order of partition tier, nice value and submission"

// clang-format off
static const struct key rows[] = {
    SET("AccountingStorageTRES", KEY_TEXT, tracked_tres, NULL),
    SET("ClusterName", KEY_TEXT, name, "berth"),
    SET("DefCpuPerGPU", KEY_SHARE, defaults.cpus_per_gpu, NULL),
    SET("DefMemPerCPU", KEY_MEGABYTES, defaults.mem_per_cpu, NULL),
    SET("DefMemPerGPU", KEY_MEGABYTES, defaults.mem_per_gpu, NULL),
    SET("DefMemPerNode", KEY_MEGABYTES, defaults.mem_per_node, NULL),
    SET("DependencyParameters", KEY_TEXT, dependency_parameters, NULL),
    SET("DisableRootJobs", KEY_YES_NO, no_root_jobs, "NO"),
    SET("EnforcePartLimits", KEY_CHOICE, enforce_limits, "NO", "NO,ANY,ALL,YES,TRUE,FALSE,1,0"),
    SET("FirstJobId", KEY_NUMBER, first_job_id, "1"),
    SET("GpuFreqDef", KEY_FREQ, gpu_freq, NULL),
    SET("GpuLinksDef", KEY_LINKS, defaults.gpu_links, "prefer"),
    SET("GpuStrays", KEY_CHOICE, gpu_strays, "avoid", "avoid,report"),
    SET("GresTypes", KEY_TEXT, gres_types, NULL),
    SET("InteractiveStepOptions", KEY_TEXT, interactive_options, "--interactive --preserve-env --pty $SHELL"),
    SET("JobFileAppend", KEY_YES_NO, append, "NO"),
    SET("JobRequeue", KEY_YES_NO, requeue, "YES"),
    SET("KillOnBadExit", KEY_YES_NO, kill_on_bad_exit, "NO"),
    SET("KillWait", KEY_SECONDS, kill_wait_s, "30"),
    SET("LaunchParameters", KEY_TEXT, launch_parameters, NULL),
    SET("Licenses", KEY_TEXT, licenses, NULL),
    SET("MaxArraySize", KEY_NUMBER, max_array_size, "1001"),
    SET("MaxJobCount", KEY_NUMBER, max_job_count, "1000000"),
    SET("MaxMemPerCPU", KEY_MEGABYTES, defaults.max_mem_per_cpu, NULL),
    SET("MaxMemPerNode", KEY_MEGABYTES, defaults.max_mem_per_node, NULL),
    SET("MaxStepCount", KEY_NUMBER, max_step_count, "40000"),
    SET("MaxTasksPerNode", KEY_NUMBER, max_tasks_per_node, "512"),
    SET("MessageTimeout", KEY_SECONDS, message_timeout_s, "10"),
    SET("MinJobAge", KEY_SECONDS, min_job_age_s, "300"),
    SET("OverTimeLimit", KEY_NUMBER, over_time_min, NULL),
    SET("PropagateResourceLimits", KEY_TEXT, propagate, "ALL"),
    SET("PropagateResourceLimitsExcept", KEY_TEXT, propagate_except, NULL),
    SET("SchedulerParameters", KEY_TEXT, scheduler_parameters, NULL),
    SET("SchedulerType", KEY_CHOICE, scheduler_type, "sched/backfill", "sched/backfill,sched/builtin,backfill,builtin"),
    SET("SelectType", KEY_CHOICE, select_type, "select/cons_tres", "select/cons_tres,select/cons_res,select/linear,select/serial,cons_tres,cons_res,linear"),
    SET("SelectTypeParameters", KEY_TEXT, select_parameters, "CR_Core_Memory"),
    SET("SlurmUser", KEY_TEXT, slurm_user, "root"),
    SET("TaskPlugin", KEY_TEXT, task_plugin, NULL),
    SET("TaskPluginParam", KEY_TEXT, task_parameters, NULL),
    SET("WaitTime", KEY_SECONDS, wait_time_s, "0"),

    NOT_DONE("AccountingStorageEnforce", "0,none,no", "accounts, QOS and their limits are not enforced"),
    NOT_DONE("AllowSpecResourcesUsage", "0,no", "jobs cannot use specialized cores"),
    NOT_DONE("BurstBufferType", NULL, "there are no burst buffers"),
    NOT_DONE("CliFilterPlugins", NULL, "commands are not filtered"),
    NOT_DONE("CpuFreqDef", NULL, "CPU clocks are left alone"),
    NOT_DONE("Epilog", NULL, NO_HOOKS),
    NOT_DONE("EpilogSlurmctld", NULL, NO_HOOKS),
    NOT_DONE("FederationParameters", NULL, "the cluster stands alone"),
    NOT_DONE("HealthCheckProgram", NULL, NO_HOOKS),
    NOT_DONE("InactiveLimit", "0", "an allocation ends when its srun or salloc does"),
    NOT_DONE("JobContainerType", "job_container/none", "jobs share the node's /tmp"),
    NOT_DONE("JobSubmitPlugins", NULL, "jobs are not filtered"),
    NOT_DONE("MailProg", NULL, "no mail is sent"),
    NOT_DONE("MCSPlugin", "mcs/none", "jobs of different groups may share a node"),
    NOT_DONE("NamespaceType", "namespace/none", "jobs share the node's /tmp"),
    NOT_DONE("NodeFeaturesPlugins", NULL, "a node's features are fixed"),
    NOT_DONE("PreemptType", "preempt/none", "no job is preempted"),
    NOT_DONE("PriorityType", "priority/basic", NO_WEIGHTS),
    NOT_DONE("PrivateData", "none", "every user can list every job"),
    NOT_DONE("Prolog", NULL, NO_HOOKS),
    NOT_DONE("PrologSlurmctld", NULL, NO_HOOKS),
    NOT_DONE("RequeueExit", NULL, "no exit code requeues a job"),
    NOT_DONE("RequeueExitHold", NULL, "no exit code requeues a job"),
    NOT_DONE("ResumeProgram", NULL, "nodes are not powered up or down"),
    NOT_DONE("ResvEpilog", NULL, NO_HOOKS),
    NOT_DONE("ResvProlog", NULL, NO_HOOKS),
    NOT_DONE("SrunEpilog", NULL, NO_HOOKS),
    NOT_DONE("SrunProlog", NULL, NO_HOOKS),
    NOT_DONE("SuspendProgram", NULL, "nodes are not powered up or down"),
    NOT_DONE("TaskEpilog", NULL, NO_HOOKS),
    NOT_DONE("TaskProlog", NULL, NO_HOOKS),
    NOT_DONE("TopologyPlugin", "topology/none,topology/default,topology/flat", "nodes are chosen without regard to switches"),
    NOT_DONE("UsePAM", "0,no", "PAM's limits are not applied to jobs"),
    NOT_DONE("VSizeFactor", "0", "virtual memory is not limited"),

    /* These tune a feature whose own key is above, and so is reported once. */
    PLUMBING("FairShareDampeningFactor"), PLUMBING("HealthCheckInterval"), PLUMBING("HealthCheckNodeState"),
    PLUMBING("MailDomain"), PLUMBING("MCSParameters"), PLUMBING("PreemptExemptTime"), PLUMBING("PreemptMode"),
    PLUMBING("PreemptParameters"), PLUMBING("PriorityCalcPeriod"), PLUMBING("PriorityDecayHalfLife"),
    PLUMBING("PriorityFavorSmall"), PLUMBING("PriorityFlags"), PLUMBING("PriorityMaxAge"),
    PLUMBING("PriorityParameters"), PLUMBING("PrioritySiteFactorParameters"), PLUMBING("PrioritySiteFactorPlugin"),
    PLUMBING("PriorityUsageResetPeriod"), PLUMBING("PriorityWeightAge"), PLUMBING("PriorityWeightAssoc"),
    PLUMBING("PriorityWeightFairshare"), PLUMBING("PriorityWeightJobSize"), PLUMBING("PriorityWeightPartition"),
    PLUMBING("PriorityWeightQOS"), PLUMBING("PriorityWeightTRES"), PLUMBING("PrologEpilogTimeout"),
    PLUMBING("PrologTimeout"), PLUMBING("EpilogTimeout"), PLUMBING("PrologFlags"), PLUMBING("ResumeFailProgram"),
    PLUMBING("ResumeRate"), PLUMBING("ResumeTimeout"), PLUMBING("ResvOverRun"), PLUMBING("SchedulerTimeSlice"),
    PLUMBING("SuspendExcNodes"), PLUMBING("SuspendExcParts"), PLUMBING("SuspendExcStates"), PLUMBING("SuspendRate"),
    PLUMBING("SuspendTime"), PLUMBING("SuspendTimeout"), PLUMBING("TopologyParam"),

    {"AccountingStoragePass", KEY_SECRET}, {"JobCompPass", KEY_SECRET}, {"DefaultStoragePass", KEY_SECRET},
    PLUMBING("AccountingStorageBackupHost"), PLUMBING("AccountingStorageExternalHost"),
    PLUMBING("AccountingStorageHost"), PLUMBING("AccountingStorageParameters"), PLUMBING("AccountingStoragePort"),
    PLUMBING("AccountingStorageType"), PLUMBING("AccountingStorageUser"), PLUMBING("AccountingStoreFlags"),
    PLUMBING("AcctGatherEnergyType"), PLUMBING("AcctGatherFilesystemType"), PLUMBING("AcctGatherInterconnectType"),
    PLUMBING("AcctGatherNodeFreq"), PLUMBING("AcctGatherProfileType"), PLUMBING("AuthAltParameters"),
    PLUMBING("AuthAltTypes"), PLUMBING("AuthInfo"), PLUMBING("AuthType"), PLUMBING("BackupAddr"),
    PLUMBING("BackupController"), PLUMBING("BatchStartTimeout"), PLUMBING("BcastExclude"), PLUMBING("BcastParameters"),
    PLUMBING("CertgenParameters"), PLUMBING("CertgenType"), PLUMBING("CertmgrParameters"), PLUMBING("CertmgrType"),
    PLUMBING("CliFilterParameters"), PLUMBING("CommunicationParameters"), PLUMBING("CompleteWait"),
    PLUMBING("ControlAddr"), PLUMBING("ControlMachine"), PLUMBING("CoreSpecPlugin"), PLUMBING("CpuFreqGovernors"),
    PLUMBING("CredType"), PLUMBING("DataParserParameters"), PLUMBING("DebugFlags"), PLUMBING("EioTimeout"),
    PLUMBING("EpilogMsgTime"), PLUMBING("GetEnvTimeout"), PLUMBING("GroupUpdateForce"), PLUMBING("GroupUpdateTime"),
    PLUMBING("HashPlugin"), PLUMBING("HttpParserType"), PLUMBING("JobAcctGatherFrequency"),
    PLUMBING("JobAcctGatherParams"), PLUMBING("JobAcctGatherType"), PLUMBING("JobCompHost"), PLUMBING("JobCompLoc"),
    PLUMBING("JobCompParams"), PLUMBING("JobCompPort"), PLUMBING("JobCompType"), PLUMBING("JobCompUser"),
    PLUMBING("KeepAliveTime"), PLUMBING("LaunchType"), PLUMBING("LogTimeFormat"), PLUMBING("MaxBatchRequeue"),
    PLUMBING("MaxDBDMsgs"), PLUMBING("MaxJobId"), PLUMBING("MaxNodeCount"),
    PLUMBING("MetricsType"), PLUMBING("MpiDefault"), PLUMBING("MpiParams"), PLUMBING("PluginDir"),
    PLUMBING("PlugStackConfig"), PLUMBING("PrEpParameters"), PLUMBING("PrEpPlugins"), PLUMBING("ProctrackType"),
    PLUMBING("PropagatePrioProcess"), PLUMBING("RebootProgram"), PLUMBING("ReconfigFlags"),
    PLUMBING("ReturnToService"), PLUMBING("RoutePlugin"), PLUMBING("ScronParameters"), PLUMBING("SlurmctldAddr"),
    PLUMBING("SlurmctldDebug"), PLUMBING("SlurmctldHost"), PLUMBING("SlurmctldLogFile"),
    PLUMBING("SlurmctldParameters"), PLUMBING("SlurmctldPidFile"), PLUMBING("SlurmctldPlugstack"),
    PLUMBING("SlurmctldPort"), PLUMBING("SlurmctldPrimaryOffProg"), PLUMBING("SlurmctldPrimaryOnProg"),
    PLUMBING("SlurmctldSyslogDebug"), PLUMBING("SlurmctldTimeout"), PLUMBING("SlurmdDebug"), PLUMBING("SlurmdLogFile"),
    PLUMBING("SlurmdParameters"), PLUMBING("SlurmdPidFile"), PLUMBING("SlurmdPort"), PLUMBING("SlurmdSpoolDir"),
    PLUMBING("SlurmdSyslogDebug"), PLUMBING("SlurmdTimeout"), PLUMBING("SlurmdUser"), PLUMBING("SlurmSchedLogFile"),
    PLUMBING("SlurmSchedLogLevel"), PLUMBING("SrunPortRange"), PLUMBING("StateSaveLocation"),
    PLUMBING("SwitchParameters"), PLUMBING("SwitchType"), PLUMBING("TCPTimeout"), PLUMBING("TLSParameters"),
    PLUMBING("TLSType"), PLUMBING("TmpFS"), PLUMBING("TrackWCKey"), PLUMBING("TreeWidth"),
    PLUMBING("UnkillableStepProgram"), PLUMBING("UnkillableStepTimeout"), PLUMBING("UrlParserType"),
    PLUMBING("X11Parameters"),

    OBSOLETE("AccountingStorageLoc"), OBSOLETE("AccountingStoreJobComment"), OBSOLETE("AcctGatherInfinibandType"),
    OBSOLETE("CacheGroups"), OBSOLETE("CheckpointType"), OBSOLETE("ChosLoc"), OBSOLETE("CryptoType"),
    OBSOLETE("DefaultStorageHost"), OBSOLETE("DefaultStorageLoc"), OBSOLETE("DefaultStoragePort"),
    OBSOLETE("DefaultStorageType"), OBSOLETE("DefaultStorageUser"), OBSOLETE("DynAllocPort"),
    OBSOLETE("ExtSensorsFreq"), OBSOLETE("ExtSensorsType"), OBSOLETE("FastSchedule"), OBSOLETE("JobCheckpointDir"),
    OBSOLETE("JobCredentialPrivateKey"), OBSOLETE("JobCredentialPublicCertificate"), OBSOLETE("Layouts"),
    OBSOLETE("MemLimitEnforce"), OBSOLETE("MsgAggregationParams"), OBSOLETE("PowerParameters"),
    OBSOLETE("PowerPlugin"), OBSOLETE("SallocDefaultCommand"), OBSOLETE("SbcastParameters"),
    OBSOLETE("SchedulerAuth"), OBSOLETE("SchedulerPort"), OBSOLETE("SchedulerRootFilter"),
    OBSOLETE("SlurmdPlugstack"),
};
// clang-format on

const struct key_table site_keys = {"outside a node or partition line", rows, COUNT(rows)};
