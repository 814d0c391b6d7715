#include "lib/launch/cpu_freq.h"

#include "lib/base/text.h"

#define GRAMMAR "write kilohertz, low, medium, highm1, high, a governor, or LEAST-MOST:GOVERNOR"

/* As in Slurm, a word is known by its start, and the first row that fits counts. */
// clang-format off
static const struct keyword level_starts[] = {
    {"lo", CPU_FREQ_LOW}, {"med", CPU_FREQ_MEDIUM}, {"him1", CPU_FREQ_HIGH_BUT_ONE}, {"highm1", CPU_FREQ_HIGH_BUT_ONE},
    {"hi", CPU_FREQ_HIGH}, {0}};
static const struct keyword governor_starts[] = {
    {"co", GOVERNOR_CONSERVATIVE}, {"onde", GOVERNOR_ON_DEMAND}, {"perf", GOVERNOR_PERFORMANCE},
    {"pow", GOVERNOR_POWER_SAVE}, {"sche", GOVERNOR_SCHED_UTIL}, {"user", GOVERNOR_USER_SPACE}, {0}};
static const struct keywords level_words = KEYWORDS(
    {"Low", CPU_FREQ_LOW}, {"Medium", CPU_FREQ_MEDIUM}, {"Highm1", CPU_FREQ_HIGH_BUT_ONE}, {"High", CPU_FREQ_HIGH});
// clang-format on

/* 0 if there is none. */
static uint32_t find_by_start(const struct keyword *rows, const char *word)
{
    while (rows->name && !text_after(word, rows->name))
        rows++;
    return rows->value;
}

static bool refuse_word(const char *word, struct error *err)
{
    bool is_number = !word[strspn(word, "0123456789")];
    if (is_number)
        error_set(err, "%s", "");
    else
        error_set(err, "unrecognized --cpu-freq argument \"%s\"", word);
    error_hint(err, GRAMMAR);
    return false;
}

static bool read_level(const char *word, uint32_t *level, struct error *err)
{
    *level = find_by_start(level_starts, word);
    return *level || (parse_u32(word, level) && *level && *level <= CPU_FREQ_MOST_KHZ) || refuse_word(word, err);
}

static bool read_range(const char *least, const char *most, struct cpu_freq *freq, struct error *err)
{
    if (!freq->governor)
        return FAIL(err, "You must explicitly choose a governor when defining a range. Please specify only one value "
                         "for the desired frequency (p1) or choose a specific governor (p3).");
    if (freq->governor == GOVERNOR_USER_SPACE)
        return FAIL(err, "userspace governor does not support a range. Please specify only one value for the desired "
                         "frequency (p1) or choose a different governor.");
    if (!read_level(least, &freq->least, err) || !read_level(most, &freq->most, err))
        return false;
    if (freq->least > freq->most && freq->least != CPU_FREQ_LOW)
        return FAIL(err, "min cpu-frec (%s) must be < max cpu-freq (%s)", least, most);
    return true;
}

/* Ends the text at the separator, and returns what follows; or NULL. */
static const char *cut_at(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

bool cpu_freq_parse(const char *text, enum cpu_governor by_default, struct cpu_freq *freq, struct error *err)
{
    SCOPED(arena, arena);
    char *first = arena_strdup(&arena, text);
    const char *governor = cut_at(first, ':');
    const char *most = cut_at(first, '-');
    *freq = (struct cpu_freq){.governor = find_by_start(governor_starts, first)};
    if (freq->governor && (governor || most))
        return FAIL(err, "governor cannot be specified twice %s{-}%s:%s in --cpu-freq", first, text_or(most, ""),
                    text_or(governor, ""));
    if (freq->governor)
        return true;

    freq->governor = governor ? find_by_start(governor_starts, governor) : by_default;
    if (governor && !freq->governor)
        return refuse_word(governor, err);
    if (most)
        return read_range(first, most, freq, err);
    if (!read_level(first, &freq->most, err))
        return false;
    if (governor && freq->governor != GOVERNOR_USER_SPACE)
        return FAIL(err, "gov on cpu-frec (%s) illegal without max", governor);
    freq->governor = GOVERNOR_USER_SPACE;
    return true;
}

bool cpu_freq_parse_allowed(const char *text, enum cpu_governor by_default, uint32_t allowed, struct cpu_freq *freq,
                            struct error *err)
{
    SCOPED(arena, arena);
    if (!cpu_freq_parse(text, by_default, freq, err))
        return false;
    if (freq->governor & allowed)
        return true;
    error_set(err, "governor of %s is not allowed in slurm.conf", text);
    error_hint(err, "it needs %s, and CpuFreqGovernors has %s", keyword_name(&cpu_governor_words, freq->governor),
               flags_text(&arena, &cpu_governor_words, allowed));
    return false;
}

void cpu_freq_format_level(struct buf *out, uint32_t level)
{
    if (level > CPU_FREQ_MOST_KHZ)
        buf_puts(out, keyword_name(&level_words, level));
    else if (level)
        buf_number(out, level);
}

void cpu_freq_format(struct buf *out, const struct cpu_freq *freq)
{
    cpu_freq_format_level(out, freq->least);
    buf_puts(out, freq->least ? "-" : "");
    cpu_freq_format_level(out, freq->most);
    if (freq->least || !freq->most)
        buf_printf(out, "%s%s", freq->most ? ":" : "", keyword_name(&cpu_governor_words, freq->governor));
}

static void describe_level(struct buf *out, const char *name, uint32_t level)
{
    if (!level)
        return;
    buf_printf(out, "%s=", name);
    cpu_freq_format_level(out, level);
    buf_puts(out, " ");
}

void cpu_freq_describe(struct buf *out, const char *text)
{
    struct cpu_freq freq;
    struct error ignored;
    if (!*text || !cpu_freq_parse(text, GOVERNOR_NOT_SET, &freq, &ignored))
        return;
    describe_level(out, "CPU_min_freq", freq.least);
    describe_level(out, "CPU_max_freq", freq.most);
    buf_printf(out, "Governor=%s", keyword_name(&cpu_governor_words, freq.governor));
}
