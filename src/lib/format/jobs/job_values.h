/* job_values: the facts about a job that squeue, sacct, scontrol and their JSON all show, each worked out in one place.
 *
 * A row_ function gives the value, and a write_ function is a field_writer that prints it as Slurm does. Each takes a
 * struct job_row, and answers for the step if the row is a step's. Users' text never comes out with control
 * characters. */
#pragma once

#include "lib/format/jobs/job_rows.h"

#define WRITER(name) void name(struct buf *out, UNUSED const struct field *field, const void *context)
#define ROW ((const struct job_row *)context)

#define SPEC_TEXT(member) write_spec_text, offsetof(JobSpec, member)
#define SPEC_NUMBER(member) write_spec_number, offsetof(JobSpec, member)
#define SPEC_DATE(member) write_spec_date, offsetof(JobSpec, member)
#define JOB_NUMBER(member) write_job_number, offsetof(Job, member)
#define JOB_DATE(member) write_job_date, offsetof(Job, member)
#define TOTAL(member) write_total, offsetof(struct totals, member)
#define ALWAYS(text) write_nothing, 0, text

/* A number of 0, like an empty text or a date that is not set, writes nothing. */
field_writer write_spec_text, write_spec_number, write_spec_date, write_job_number, write_job_date;
/* Of the step, or else what the job has or asks for. */
field_writer write_total;
/* As write_id, except that a component's step goes by that component's own id, as it does while it runs. */
field_writer write_live_id;
/* These add nothing for a job that is not heterogeneous. */
field_writer write_het_id, write_het_offset, write_het_ids;
void format_het_ids(struct buf *out, const Job *job);
field_writer write_id, write_raw_id, write_array_id, write_array_task, write_name, write_partition, write_cluster;
field_writer write_state, write_state_code, write_reason, write_failure, write_dependency, write_nodes,
    write_expected_nodes, write_batch_host;
field_writer write_start, write_end, write_eligible, write_time_min, write_exit_code, write_derived_exit_code;
field_writer write_exclusive, write_qos, write_specialized;
field_writer write_nice, write_requeue, write_batch_flag, write_sharing, write_least_cpus, write_least_memory,
    write_least_disk;
field_writer write_expected_end, write_held_licenses;
/* A batch job's files, with %j and the like filled in. Errors that go with the output have no file of their own. */
field_writer write_stdin, write_stdout, write_stderr;
/* The same as they were asked for, unless the view expands patterns. */
field_writer write_asked_stdin, write_asked_stdout, write_asked_stderr;

/* For a job that waits, the time that it is expected to start, if that is known. */
int64_t row_start_time(const struct job_row *row);
/* For a job that waits, that and its time limit. 0 if it is not known. */
int64_t row_expected_end(const struct job_row *row);
int64_t row_eligible_time(const struct job_row *row);
/* When it started, or ended without starting; or else now. */
int64_t row_wait_end(const struct job_row *row);
int64_t row_queued_s(const struct job_row *row);
/* As accounting has it. */
JobState row_recorded_state(const struct job_row *row);
bool row_has_exit_code(const struct job_row *row);
bool row_has_memory_per_node(const struct job_row *row);
/* The list that it gave, for as long as it waits. */
const char *row_qos(const struct job_row *row);
uint64_t row_least_cpus(const struct job_row *row);
int64_t row_elapsed_s(const struct job_row *row);
/* In minutes, or UNLIMITED. */
uint32_t row_time_limit(const struct job_row *row);
struct totals row_totals(const struct job_row *row);
void row_write_size(struct buf *out, const struct job_row *row, uint64_t mb);
