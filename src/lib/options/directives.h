/* directives: the #SBATCH lines at the top of a batch script.
 *
 * As in Slurm, they end at the first line that is neither blank nor a comment, and variables are not expanded. */
#pragma once

#include "lib/options/job_options.h"

/* How far a script has been read. */
struct directives {
    const char *rest;
    bool ignore_pbs;
    unsigned lines_read;
    bool has_own, has_foreign;
    bool has_more; /* "#SBATCH hetjob" was read last, so another component follows */
};

/* Reads those of one component into the parser's job options. A complaint names the line. */
bool job_options_read_script(struct parser *parser, struct directives *script);
