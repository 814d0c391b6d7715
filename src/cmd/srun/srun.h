/* The parts of srun. */
#pragma once

#include "cmd/submit/submission.h"

/* Where the tasks' streams begin and end on srun's side. */
struct streams {
    int in;              /* -1 if there is nothing to send */
    int out[2];          /* for output and errors */
    int64_t only[2];     /* the one task whose output is wanted, or -1 */
    bool whole_lines;    /* so that tasks do not cut into each other's lines */
    int label_width;     /* 0 for no labels */
    struct buf *unended; /* two for each task */
    int *own_files;      /* two for each task, or 0 where it has none; only labelled output needs them here */
    uint32_t tasks;
    bool has_failed; /* some output could not be written */
};

void streams_done(struct streams *streams);

/* Opens the files that srun writes itself, and tells `launch` of those that the tasks open. */
bool streams_open(struct streams *streams, const struct job_options *options, const StepCreated *created,
                  StepLaunch *launch, struct error *err);
void streams_write(struct streams *streams, const Output *output);
/* Writes a task's last line if it had no end. */
void streams_flush(struct streams *streams, uint32_t rank);

/* Closes the files that streams_open() made. False if any output has been lost. */
bool streams_close(struct streams *streams);

/* srun for `berth shell`. In a job that exists, SLURM_JOB_NAME is then the step's name and not the job's. */
int srun_shell(const char *const *words, size_t count);

/* The commands of a --multi-prog file. */
bool multi_prog_read(struct arena *arena, const struct words *operands, StepLaunch *launch, struct error *err);

struct step_result {
    uint32_t status;
    bool interrupted; /* by srun's user */
};

/* Tells each node at once, so that the step does not keep its CPUs while it waits for an srun. */
void step_abandon(const char *state, const StepCreated *created);
/* Starts the tasks and stays with them until they have all ended. With no `launch`, it only joins them. */
bool step_run(const char *state, const struct job_options *options, const StepCreated *created, StepLaunch *launch,
              struct step_result *result, struct error *err);
