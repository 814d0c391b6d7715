/* A job script, and after a form feed a command line, with a line for each word. */
#include "fuzz.h"
#include "lib/options/directives.h"
#include "lib/options/job_options.h"

static void parse(const struct command_syntax *syntax, const char *script, const struct words *words)
{
    SCOPED(parser, parser);
    struct job_options options;
    job_options_begin(&parser, syntax, &options);
    if (!(syntax == &sbatch_syntax ? job_options_read_script(&parser, &(struct directives){.rest = script}) : true) ||
        !parser_read(&parser, FROM_COMMAND_LINE, words->items, words->count) || !job_options_reconcile(&parser))
        return;
    if (syntax == &srun_syntax)
        job_options_inherit(&parser);
    bool names_a_file = options.node_file || strchr(options.spec.nodelist, '/') || strchr(options.spec.exclude, '/');
    if (!names_a_file && job_options_replay(&parser))
        job_options_finish(&parser);
}

void fuzz(struct arena *arena, const char *text, UNUSED size_t size)
{
    SCOPED(words, words);
    const char *script = take_part(arena, &text, '\f');
    while (*text)
        VEC_PUSH(&words, take_part(arena, &text, '\n'));
    parse(&sbatch_syntax, script, &words);
    parse(&srun_syntax, "", &words);
    parse(&salloc_syntax, "", &words);
}
