/* directives: the #SBATCH lines at the top of a batch script.
 *
 * As in Slurm, they end at the first line that is neither blank nor a comment, and variables are not expanded. */
#pragma once

#include "lib/options/job_options.h"

/* Reads them into the parser's job options. A complaint names the line. */
bool job_options_read_script(struct parser *parser, const char *script, bool ignore_pbs);
