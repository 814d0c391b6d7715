/* job_resources: the writers of the fields that list a job's resources, in Slurm's spellings of TRES and GRES. */
#pragma once

#include "lib/format/jobs/job_rows.h"

field_writer write_tres_per_node, write_tres_per_job, write_tres_per_socket, write_tres_per_task, write_cpus_per_tres,
    write_mem_per_tres, write_tres_bind, write_cpus_per_task, write_max_nodes;
field_writer write_asked_tres, write_given_tres;

uint64_t row_billing(const struct job_row *row, bool asked);
/* "cpu=4,mem=8G,node=1,billing=4,gres/gpu=2", or as sacct orders it. */
void row_write_tres(struct buf *out, const struct job_row *row, bool asked, bool alphabetical);
/* "gpu:a100:2,gpu:t4:1" over those nodes, each type followed by its indexes if `indexes`. */
void format_node_alloc_gres(struct buf *out, NodeAlloc *const *node_allocs, size_t count, bool indexes);
/* "gres/gpumem:5G" for a job that asks for a GPU by its memory alone, so that it does not seem to ask for none. */
void format_gpu_memory_entry(struct buf *out, const JobSpec *spec);
