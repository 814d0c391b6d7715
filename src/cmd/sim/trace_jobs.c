#include "cmd/sim/trace_jobs.h"

#include <math.h>

#include "lib/model/gpu_parts.h"

const struct wording assumption_wordings[ASSUMPTIONS] = {
    [ASSUMED_LIMIT] = {"limit", "a blank limit is the duration"},
    [ASSUMED_CPUS] = {"cpus", "blank CPUs are one for each GPU, and at least one on each node"},
    [ASSUMED_NODES] = {"nodes", "a blank node count is the fewest nodes that hold the job"},
    [ASSUMED_MEMORY] = {"memory", "blank memory is the config's default"},
    [ASSUMED_WHOLE] = {"whole", "part of a CPU, or of a GPU beyond the first, is rounded up"},
    [ASSUMED_OVERRUN] = {"overrun", "a job that ran past its limit does so again"},
    [ASSUMED_UNFINISHED] = {"unfinished", "a job that had not ended runs for as long as it had"},
    [ASSUMED_STEPS] = {"steps", "a line about part of a job is no job"},
};

void omissions_done(struct omissions *omissions)
{
    VEC_EACH (omission, &omissions->list)
        numbers_done(&omission->rows);
    VEC_FREE(&omissions->list);
    arena_done(&omissions->arena);
}

void omissions_add(struct omissions *omissions, const struct traced *job, const char *cause, const char *example)
{
    size_t at = 0;
    while (at < omissions->list.count && !streq(omissions->list.items[at].cause, cause))
        at++;
    if (at == omissions->list.count)
        VEC_PUSH(&omissions->list, (struct omission){.cause = arena_strdup(&omissions->arena, cause),
                                                     .example = arena_printf(&omissions->arena, "%.300s", example),
                                                     .first_line = job->line});
    VEC_PUSH(&omissions->list.items[at].rows, job->row);
}

void trace_done(struct trace *trace)
{
    VEC_FREE(&trace->jobs);
    omissions_done(&trace->omitted);
    words_done(&trace->unread);
    map_done(&trace->names);
    arena_done(&trace->arena);
}

struct traced trace_begin_job(struct trace *trace, uint32_t line)
{
    return (struct traced){
        .row = ++trace->rows, .line = line, .user = "", .account = "", .qos = "", .partition = "", .gpu_type = ""};
}

bool traced_set_gpus(struct traced *job, double gpus)
{
    job->gpus = (uint32_t)ceil(gpus);
    job->gpu_billionths = 0;
    if (gpus <= 0 || gpus >= 1)
        return job->gpus != gpus;
    uint32_t billionths = (uint32_t)(gpus * WHOLE_GPU + 0.001); /* 0.29 is a little less than that in binary */
    job->gpu_billionths = MIN(MAX(billionths, SMALLEST_FRACTION), WHOLE_GPU - 1);
    return billionths < SMALLEST_FRACTION;
}

void trace_keep(struct trace *trace, const struct traced *job)
{
    trace->assumed[ASSUMED_LIMIT] += !job->limit_s && !job->has_default_limit;
    trace->assumed[ASSUMED_CPUS] += !job->cpus;
    trace->assumed[ASSUMED_NODES] += !job->nodes;
    trace->assumed[ASSUMED_MEMORY] += !job->mem_mb;
    trace->assumed[ASSUMED_OVERRUN] += job->limit_s && job->duration_s > job->limit_s;
    VEC_PUSH(&trace->jobs, *job);
}

bool trace_omit(struct trace *trace, const struct traced *job, const char *cause, const char *example)
{
    omissions_add(&trace->omitted, job, cause, example);
    return false;
}

const char *trace_name(struct trace *trace, const char *name)
{
    char *known = map_get_text(&trace->names, name);
    if (!known)
        map_put_text(&trace->names, name, known = arena_strdup(&trace->arena, name));
    return known;
}

bool trace_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789+-.eE")] && isfinite(*number);
}
