/* srun_streams: srun's end of its tasks' input and output: --input, --output, --error and --label.
 *
 * With several tasks, output is written in whole lines, so that they do not cut into each other. The tasks go on if
 * their output cannot be written, but srun then fails. */
#pragma once

#include "cmd/srun/step_parts.h"

/* Where the streams of one part's tasks begin and end on srun's side. */
struct streams {
    int in;              /* -1 if there is nothing to send */
    int out[2];          /* for output and errors */
    int64_t only[2];     /* the one task whose output is wanted, or -1 */
    bool whole_lines;    /* so that tasks do not cut into each other's lines */
    int label_width;     /* 0 for no labels */
    struct buf *unended; /* two for each task */
    int *own_files;      /* two for each task, or 0 where it has none; only labelled output needs them here */
    uint32_t tasks, first_label;
    bool has_failed; /* some output could not be written */
};

void streams_done(struct streams *streams);
/* Opens the files that srun writes itself, and tells the part's launch of those that the tasks open. */
bool streams_open(struct streams *streams, const struct step_parts *parts, const struct step_part *part,
                  struct error *err);
void streams_write(struct streams *streams, const Output *output);
/* Writes a task's last line if it had no end. */
void streams_flush(struct streams *streams, uint32_t rank);
/* Closes the files that streams_open() made. False if any output has been lost. */
bool streams_close(struct streams *streams);
