#include "lib/launch/pattern.h"

enum { WIDEST = 10 };

/* What Slurm prints for %a in a batch job that is no array. In a step's files it prints 0. */
#define NO_ARRAY_TASK 4294967294U

static bool expand_letter(struct buf *out, char letter, int width, const struct pattern_values *values)
{
    const Job *job = values->job;
    uint32_t no_task = values->step == STEP_BATCH ? NO_ARRAY_TASK : 0;
    uint32_t task = job->array_id ? job->array_task : no_task;
    const struct {
        char letter;
        uint32_t number;
    } numbers[] = {{'A', job->array_id ? job->array_id : job->id},
                   {'a', task},
                   {'b', task % 10},
                   {'j', job->id},
                   {'J', job->id},
                   {'n', values->node_index},
                   {'t', values->rank},
                   {'r', job->attempt},
                   {'s', values->step}};
    if (letter == 's' && values->step >= STEP_INTERACTIVE) {
        step_format_id(out, values->step);
        return true;
    }
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (numbers[i].letter != letter)
            continue;
        buf_printf(out, "%0*u", width, numbers[i].number);
        if (letter == 'J' && values->step < STEP_INTERACTIVE)
            buf_printf(out, ".%u", values->step);
        return true;
    }
    const char *text = letter == 'u'   ? values->spec->user
                       : letter == 'x' ? values->spec->name
                       : letter == '%' ? "%"
                                       : NULL;
    if (letter == 'N' && values->node)
        buf_add(out, values->node, strcspn(values->node, "."));
    else if (text)
        buf_puts(out, text);
    else
        return false;
    return true;
}

void pattern_expand(struct buf *out, const char *pattern, const struct pattern_values *values)
{
    bool literal = strchr(pattern, '\\'); /* a backslash anywhere turns every pattern off */
    /* Far past any path that can be opened. Without it, a megabyte of %x would come to half a gigabyte. */
    size_t most = out->size + (1 << 20);
    for (const char *at = pattern; *at && out->size < most; at++) {
        const char *letter = at + 1;
        uint64_t width = 0;
        if (*at == '%' && !literal) {
            if (!*letter) /* a % at the very end is dropped */
                break;
            scan_number(&letter, UINT32_MAX, &width);
            if (*letter && expand_letter(out, *letter, (int)MIN(width, WIDEST), values)) {
                at = letter;
                continue;
            }
        }
        if (*at != '\\')
            buf_add(out, at, 1);
    }
}

bool pattern_uses(const char *pattern, const char *letters)
{
    if (strchr(pattern, '\\'))
        return false;
    for (const char *at = pattern; (at = strchr(at, '%')); at++) {
        at += 1 + strspn(at + 1, "0123456789");
        if (!*at || strchr(letters, *at))
            return *at;
    }
    return false;
}

const char *pattern_of_batch_output(const Job *job, const JobSpec *spec)
{
    return text_or(spec->output, job->array_id ? "slurm-%A_%a.out" : "slurm-%j.out");
}
