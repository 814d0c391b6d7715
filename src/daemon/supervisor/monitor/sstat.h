/* Answering sstat: what the script and each step have used so far.
 *
 * The GPUs' figures come from the probe, so an answer may have to wait. All that wait share one round of questions, and
 * a hung probe delays them by two seconds and delays nothing else. */
#pragma once

#include "daemon/supervisor/core/phase.h"
#include "daemon/supervisor/monitor/gpu_claims.h"
#include "daemon/supervisor/procs/proc_tree.h"

struct sstat;

struct sstat *sstat_new(const struct phase_machine *phase, struct proc_tree *tree, struct gpu_claims *claims);
void sstat_free(struct sstat *sstat);

/* The caller is sent one Measured, now or later. It must not be waiting already. */
void sstat_ask(struct sstat *sstat, struct channel *caller);
bool sstat_is_waiting(const struct sstat *sstat, const struct channel *caller);
/* Call before any channel is closed. */
void sstat_drop_channel(struct sstat *sstat, const struct channel *caller);
/* Answers those that wait, if the probe's figures have come or are too late. */
void sstat_advance(struct sstat *sstat);
