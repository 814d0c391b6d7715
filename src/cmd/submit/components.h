/* components: the parts of a heterogeneous job, as sbatch, salloc and srun read them.
 *
 * A lone ":" on the command line, or "#SBATCH hetjob" in a script, begins the next part. Each has a parser and options
 * of its own, and starts with those of the part before that Slurm carries over. An ordinary job has one part. */
#pragma once

#include "lib/options/job_options.h"

struct component {
    struct parser parser;
    struct job_options options;
    const char *const *words; /* its share of the command line */
    size_t word_count;
    uint32_t group; /* of an srun's: the component of the job that it is for */
};

struct components {
    struct component **items;
    size_t count, capacity;
};

void components_done(struct components *components);

/* Makes one for each part of the command line, with no option read yet. */
void components_split(struct components *components, const struct command_syntax *syntax, const char *const *words,
                      size_t count);
/* Adds one that has no share of the command line. */
void components_add(struct components *components, const struct command_syntax *syntax);
/* Adds one that only the script has. The last part of the command line holds for it too. */
void components_continue(struct components *components, const struct command_syntax *syntax);
/* Gives a component the site's defaults, and then what carries over from the one before, which must have been read.
 * False with a complaint in its parser. */
bool components_start(struct components *components, size_t index);

/* It has the options that are about the command and not about the job, such as --quiet, since those carry over. */
static inline struct component *components_last(const struct components *components)
{
    return components->items[components->count - 1];
}
