#include "cmd/submit/launch_options.h"

#include <unistd.h>

#include "cmd/common/output.h"
#include "cmd/submit/x11_screen.h"
#include "lib/launch/cpu_freq.h"
#include "lib/launch/mem_bind.h"

static bool complain(struct parser *parser, const char *text, const char *hint)
{
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "%s", text);
    if (isatty(STDERR_FILENO))
        error_hint(&parser->err, "%s", hint);
    return false;
}

static void pass_to_steps(const struct parser *parser, const char *name, const char *value)
{
    if (parser->syntax->command != SRUN)
        setenv(name, value, true);
}

static bool settle_cpu_freq(struct parser *parser, const ClientHooks *site, JobSpec *spec)
{
    SCOPED(buf, text);
    struct cpu_freq freq;
    struct error err;
    uint32_t allowed = site->cpu_governors ? site->cpu_governors : DEFAULT_GOVERNORS;
    if (!cpu_freq_parse_allowed(spec->cpu_freq, site->cpu_governor, allowed, &freq, &err)) {
        if (*err.text)
            say("error: %s", err.text);
        return complain(parser, "Invalid --cpu-freq argument", err.hint);
    }
    cpu_freq_format(&text, &freq);
    spec->cpu_freq = arena_strdup(&parser->arena, buf_text(&text));
    pass_to_steps(parser, "SLURM_CPU_FREQ_REQ", spec->cpu_freq);
    return true;
}

static bool settle_mem_bind(struct parser *parser, const JobSpec *spec)
{
    SCOPED(mem_bind, bind);
    SCOPED(buf, text);
    struct error err;
    if (streq(spec->mem_bind, "help"))
        return parser_complain(parser, COMPLAINT_BARE, parser->syntax->usage_status,
                               "Memory bind options: " MEM_BIND_GRAMMAR);
    if (!mem_bind_parse(spec->mem_bind, &bind, &err))
        return complain(parser, err.text, "write " MEM_BIND_GRAMMAR);
    mem_bind_format(&text, &bind);
    pass_to_steps(parser, "SLURM_MEM_BIND", buf_text(&text));
    pass_to_steps(parser, "SLURM_MEM_BIND_VERBOSE", bind.verbose ? "verbose" : "quiet");
    return true;
}

static bool settle_x11(struct parser *parser, struct job_options *options)
{
    struct screen screen;
    struct error err;
    if (!screen_find(&screen, &err))
        return complain(parser, err.text, err.hint);
    if (options->job_id)
        say("error: Ignoring --x11 option for a job step within an existing job. Set x11 options at job allocation "
            "time.");
    else if (options->spec.no_shell)
        say("warning: --x11 has no effect with --no-shell, since salloc must stay to carry the display");
    if (options->job_id || options->spec.no_shell)
        options->spec.x11 = X11_NODES__NO_NODES;
    return true;
}

bool launch_options_settle(struct parser *parser, const ClientHooks *site)
{
    struct job_options *options = parser->record;
    JobSpec *spec = &options->spec;
    if (*spec->cpu_freq && !settle_cpu_freq(parser, site, spec))
        return false;
    if (*spec->mem_bind && !settle_mem_bind(parser, spec))
        return false;
    return !spec->x11 || settle_x11(parser, options);
}
