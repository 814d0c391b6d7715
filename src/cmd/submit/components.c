#include "cmd/submit/components.h"

#include "cmd/submit/cli_filter.h"

#define CARRIED_OPTIONS                                                                                                \
    "account,acctg-freq,begin,chdir,clusters,comment,deadline,delay-boot,dependency,distribution,epilog,error,"        \
    "exclude,export,export-file,get-user-env,hold,ignore-pbs,immediate,input,job-name,kill-on-bad-exit,label,"         \
    "mcs-label,mem,msg-timeout,nice,no-kill,no-requeue,open-mode,output,parsable,priority,profile,prolog,propagate,"   \
    "pty,qos,quiet,quit-on-interrupt,reboot,requeue,reservation,signal,slurmd-debug,task-epilog,task-prolog,"          \
    "test-only,time,time-min,unbuffered,verbose,wait,wait-all-nodes,wckey"

void components_done(struct components *components)
{
    VEC_EACH (component, components) {
        parser_done(&(*component)->parser);
        free(*component);
    }
    VEC_FREE(components);
}

void components_add(struct components *components, const struct command_syntax *syntax)
{
    struct component *component = xcalloc(1, sizeof(*component));
    job_options_begin(&component->parser, syntax, &component->options);
    VEC_PUSH(components, component);
}

void components_continue(struct components *components, const struct command_syntax *syntax)
{
    const struct component *before = components_last(components);
    components_add(components, syntax);
    components_last(components)->words = before->words;
    components_last(components)->word_count = before->word_count;
}

static size_t find_colon(const char *const *words, size_t from, size_t count)
{
    while (from < count && !streq(words[from], ":"))
        from++;
    return from;
}

/* How many of the words belong to the first component. A colon may also be an option's value, or an argument of a
 * script or of salloc's command. Words that cannot be read stay together, and are refused when they are read again. */
static size_t measure_component(const struct command_syntax *syntax, const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    struct job_options unused;
    job_options_begin(&parser, syntax, &unused);
    if (find_colon(words, 0, count) == count || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return count;
    size_t first_operand = count - parser.operands.count;
    size_t colon = find_colon(words, first_operand, count);
    return syntax->command == SRUN || colon == first_operand ? colon : count;
}

void components_split(struct components *components, const struct command_syntax *syntax, const char *const *words,
                      size_t count)
{
    for (size_t at = 0; at <= count && components->count <= MAX_COMPONENTS;) {
        components_add(components, syntax);
        struct component *component = components_last(components);
        component->words = words + at;
        component->word_count = measure_component(syntax, words + at, count - at);
        at += component->word_count + 1;
    }
}

static bool carry_over(const struct parser *earlier, struct parser *parser)
{
    VEC_EACH (use, &earlier->journal) {
        const char *name = arena_copy(&parser->arena, use->row->names, (size_t)option_name_size(use->row));
        struct option_use carried = {.row = use->row, .value = use->value, .source = FROM_EARLIER_COMPONENT};
        if (list_has(CARRIED_OPTIONS, name) && !parser_apply(parser, &carried))
            return false;
    }
    return true;
}

bool components_start(struct components *components, size_t index)
{
    struct parser *parser = &components->items[index]->parser;
    if (components->count > MAX_COMPONENTS)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "A heterogeneous job can have at most %d components",
                               MAX_COMPONENTS);
    if (!filter_set_defaults(parser))
        return false;
    return !index || carry_over(&components->items[index - 1]->parser, parser);
}
