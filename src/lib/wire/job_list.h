/* Writing a long list of jobs as a run of JobList messages, with a Done after the last.
 *
 * Each job is packed as it comes, and the pieces stay far below the limit on a message however many steps a job has. A
 * spec is sent once for the jobs that follow each other with it. */
#pragma once

#include "lib/base/vec.h"
#include "lib/wire/channel.h"

/* Set `frames`, `cluster` and the reader, and zero the rest. */
struct job_list {
    struct buf *frames;
    const char *cluster;
    struct buf piece;     /* a packed JobList of the entries that are in no frame yet */
    int64_t last_spec_id; /* of the last job that was sent, perhaps in an earlier page */
    /* A command line may hold a script or variables, so it goes only to its owner and to operators. */
    uint32_t reader;
    bool reads_all;
};

void job_list_done(struct job_list *list);

/* Says where the next page begins. The sooner it is sent, the sooner that page is asked for. */
void job_list_mark(struct job_list *list, uint32_t job_id, int64_t spec_id, uint32_t last_id);
/* The records need not outlast the call. */
void job_list_add(struct job_list *list, const Job *job, const JobSpec *spec, int64_t spec_id, Step *const *steps,
                  size_t step_count);
/* Writes what is left, and a Done. */
void job_list_end(struct job_list *list);
