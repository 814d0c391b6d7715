#include "lib/format/jobs/cpu_freq_fields.h"

#include "lib/launch/cpu_freq.h"

WRITER(write_cpu_freq_line)
{
    SCOPED(buf, line);
    cpu_freq_describe(&line, ROW->step ? ROW->step->cpu_freq : ROW->spec->cpu_freq);
    const char *rest = text_after(buf_text(&line), field->title);
    if (rest)
        buf_puts(out, rest + strlen("="));
}

/* sacct has it only for a step. */
static struct cpu_freq freq_of(const struct job_row *row)
{
    struct cpu_freq freq = {0};
    if (row->step && *row->step->cpu_freq)
        cpu_freq_parse(row->step->cpu_freq, GOVERNOR_NOT_SET, &freq, &(struct error){0});
    return freq;
}

static const char *word_for_none(const struct job_row *row)
{
    return row->step && row->step->id == STEP_BATCH ? "0" : "Unknown";
}

static void write_level(struct buf *out, const struct job_row *row, uint32_t level)
{
    uint32_t unit = 1;
    const char *letter = "KMG";
    for (; letter[1] && level / unit >= 1000; letter++)
        unit *= 1000;
    if (!level)
        buf_puts(out, word_for_none(row));
    else if (level > CPU_FREQ_MOST_KHZ)
        cpu_freq_format_level(out, level);
    else
        buf_printf(out, "%.*f%c", level % unit ? 2 : 0, (double)level / unit, *letter);
}

WRITER(write_cpu_freq_least)
{
    write_level(out, ROW, freq_of(ROW).least);
}

WRITER(write_cpu_freq_most)
{
    write_level(out, ROW, freq_of(ROW).most);
}

WRITER(write_cpu_governor)
{
    enum cpu_governor governor = freq_of(ROW).governor;
    buf_puts(out, governor ? keyword_name(&cpu_governor_words, governor) : word_for_none(ROW));
}
