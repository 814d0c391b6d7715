/* Facts that follow from a job's record: its state, name, times and totals. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/record.h"
#include "lib/model/usage.h"

/* Step ids that are not numbered. */
#define STEP_BATCH 0xfffffffbU
#define STEP_INTERACTIVE 0xfffffffaU

#define LARGEST_ARRAY_INDEX 4000000U

enum { MAX_COMPONENTS = 128 }; /* of a heterogeneous job or step */

const char *state_name(JobState state);
const char *state_code(JobState state);
/* Appends the states that a list of names or codes stands for; "all" stands for every one.
 * Returns the first word that is no state, or NULL. */
const char *states_parse(struct arena *arena, const char *list, struct numbers *states);
const char *reason_name(Reason reason);
const char *job_reason_name(const Job *job);

/* Running or suspended. */
bool job_is_active(const Job *job);
/* It holds resources: active, or completing. */
bool job_has_processes(const Job *job);
/* It has ended for good, though it may still be completing. */
bool job_has_ended(const Job *job);
JobState job_shown_state(const Job *job);

/* The id of its array or its heterogeneous job, or 0 if it is part of neither. */
uint32_t job_first_id(const Job *job);
/* Whether it is a component of a heterogeneous job, and not the first. */
bool job_is_follower(const Job *job);
/* Whether it runs a batch script, as only the first component of a heterogeneous job does. */
bool job_runs_script(const Job *job, const JobSpec *spec);

/* "12", "12_3" for a task of an array, or "12+1" for a component of a heterogeneous job. */
void job_format_id(struct buf *out, const Job *job);
void step_format_id(struct buf *out, uint32_t step);
bool job_ref_parse(struct arena *arena, const char *text, JobRef *ref);

/* What was chosen, or else the site's default. */
bool choice_or(Choice choice, bool otherwise);

const char *job_partition(const Job *job, const JobSpec *spec);
/* With those that pay for memory over MaxMemPerCPU. */
uint32_t job_cpus_per_task(const Job *job, const JobSpec *spec);
int64_t job_elapsed_s(const Job *job, int64_t now);
/* When it ended, or else when its time will be up; 0 if there is no telling. */
int64_t job_end_time(const Job *job);
/* When its --signal is due, if its time is up at `end_ms`. */
int64_t job_warning_ms(const Job *job, const JobSpec *spec, int64_t end_ms);

/* By which waits are counted. */
enum { WAIT_BOUNDS = 9 };
extern const uint32_t wait_bounds_s[WAIT_BOUNDS];

struct totals {
    uint32_t nodes, tasks, cpus, gpus; /* the last are whole ones */
    uint64_t mem_mb;
    double gpu_parts; /* in GPUs, without shards and MPS */
};

/* What it counts as gres/gpu. */
static inline double totals_gpus(struct totals totals)
{
    return totals.gpus + totals.gpu_parts;
}

struct totals job_asked(const Job *job);
struct totals job_given(const Job *job);
/* What it was given, or what it asked for if it has not started. */
struct totals job_totals(const Job *job);
void job_node_names(const Job *job, struct words *names);
void step_node_names(const Step *step, struct words *names);

/* The batch script as a step, for the commands that list it as one. Valid while `job` and `view` are. */
struct batch_step {
    Step step;
    StepAlloc node_alloc, *node_allocs[1];
};

const Step *job_batch_step(const Job *job, struct batch_step *view);

/* The worse of two wait statuses: a signal is worse than any exit code. */
uint32_t status_worse(uint32_t a, uint32_t b);
/* What a shell would report: the exit code, or 128 plus the signal. */
int status_as_exit_code(uint32_t status);
