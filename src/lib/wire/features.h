/* What a release can do, by name, so that releases can be mixed.
 *
 * A receiver ignores the fields that it does not know. That is right for a field that only informs, and wrong for one
 * that must be obeyed: the order would be half carried out, and nobody would know. So each such field, or group of
 * them, is a feature. A sender lists in Message.needs the features that a message rests on, and a receiver that lacks
 * one refuses the whole message and names it.
 *
 * An agent also tells the controller what it has, so that no job is placed where its launch would be refused. Release
 * 0.1.0 has no features and does not read Message.needs; a frame's header makes it refuse such a message (channel.c).
 *
 * A feature's name never changes, and is never taken out. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"
#include "lib/wire/message.pb-c.h"

/* --core-spec and --thread-spec */
#define FEATURE_CORE_SPEC "core-spec"
/* JobSpec.cron */
#define FEATURE_CRON "cron"
/* a Step may lack its head_port; no message needs it */
#define FEATURE_EARLY_STEP "early-step"
/* emulated_load, emulated_xid and ChangeGpus.xid */
#define FEATURE_EMULATED_WORK "emulated-work"
/* the flags of lib/model/record_flags.h */
#define FEATURE_FLAG_BITS "flag-bits"
/* Launch.gpu_limits, where a job on a real node rests on a driver's limit */
#define FEATURE_GPU_LIMITS "gpu-limits"
/* a fraction in --gpus, --gpu-mem with no count, and --gpu-share, for the controller */
#define FEATURE_GPU_PARTS "gpu-parts"
/* Submit.components, JobRef.offset and Job.het_id */
#define FEATURE_HETEROGENEOUS "heterogeneous"
/* StepLaunch.world */
#define FEATURE_HET_STEPS "het-steps"
/* Launch.imex_channel_count and NodeAlloc.imex_channel */
#define FEATURE_IMEX "imex"
/* ChangeJobs 20 to 24, Amendment.verb; notices, a step's limit, and Step.job_variables */
#define FEATURE_LIVE_CHANGES "live-changes"
/* --container-name, -save and -entrypoint */
#define FEATURE_NAMED_CONTAINERS "named-containers"
/* a list in --nodes, --batch, --spread-segments and --consolidate-segments */
#define FEATURE_NODE_CHOICES "node-choices"
/* Launch.over_memory_kill */
#define FEATURE_OVER_MEMORY_KILL "over-memory-kill"
/* Launch.uses_pam */
#define FEATURE_PAM_SESSION "pam-session"
/* Launch.job_namespace */
#define FEATURE_PRIVATE_DIRS "private-dirs"
/* JobSpec.reboot, for the controller */
#define FEATURE_REBOOT "reboot"
/* Launch.serial_hooks */
#define FEATURE_SERIAL_HOOKS "serial-hooks"
/* --resv-ports, --wait-for-children, --send-libs and input_rank */
#define FEATURE_SRUN_EXTRAS "srun-extras"
/* Launch.vsize_percent */
#define FEATURE_VSIZE "vsize"
/* JobSpec.x11 in a Submit, and x11_offer */
#define FEATURE_X11 "x11"

/* A list of names, as messages hold them. It borrows them. */
struct features {
    char *const *names;
    size_t count;
};

/* All that this release has. */
struct features features_own(void);
bool features_have(struct features offered, const char *name);
/* Appends what a message's body rests on. frame_put() sends those as its needs, unless it is passing on a message that
 * came with its own. */
void features_list_needed(const Message *message, struct words *needed);
/* The first of the message's needs that is not among `offered`, or NULL. */
const char *features_find_lack(const Message *message, struct features offered);
/* Whether this release has all that the message needs. `receiver` is for the error: "the controller". */
bool features_check(const Message *message, const char *receiver, struct error *err);
