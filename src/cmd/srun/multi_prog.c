#include "cmd/srun/multi_prog.h"

#include <errno.h>

#include "lib/base/bits.h"
#include "lib/base/ranges.h"
#include "lib/base/textfile.h"
#include "lib/model/request.h"

enum { LARGEST_FILE = 16 << 20 };

#define BLANKS " \t\r"

struct reading {
    struct arena *arena;
    const struct words *operands;
    uint32_t given_tasks;  /* or 0 */
    uint32_t listed_tasks; /* one more than the highest rank so far */
    bool has_rest;         /* there has been a * */
    uint64_t *is_listed;
};

/* A % that is only text is doubled if what comes next would make it more. */
static void add_byte(struct buf *word, char byte, bool is_quoted, bool *follows_plain_percent)
{
    if (*follows_plain_percent && strchr("to%", byte))
        buf_puts(word, "%");
    buf_add(word, &byte, 1);
    *follows_plain_percent = byte == '%' && is_quoted;
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *scan_word(const char *at, struct buf *word)
{
    bool in_quotes = false, follows_plain_percent = false;
    for (; *at && (in_quotes || !strchr(BLANKS, *at)); at++) {
        if (*at == '\'')
            in_quotes = !in_quotes;
        else if (*at == '\\' && !in_quotes && at[1])
            add_byte(word, *++at, true, &follows_plain_percent);
        else
            add_byte(word, *at, in_quotes || (at[1] != 't' && at[1] != 'o'), &follows_plain_percent);
    }
    return in_quotes ? NULL : at;
}

static bool read_arguments(const struct reading *reading, const char *at, struct words *arguments)
{
    while (*(at += strspn(at, BLANKS))) {
        SCOPED(buf, word);
        if (!(at = scan_word(at, &word)))
            return false;
        VEC_PUSH(arguments, arena_strdup(reading->arena, buf_text(&word)));
    }
    if (!arguments->count)
        return false;
    for (size_t i = 1; i < reading->operands->count; i++) {
        SCOPED(buf, word);
        bool follows_plain_percent = false;
        for (at = reading->operands->items[i]; *at; at++)
            add_byte(&word, *at, true, &follows_plain_percent);
        VEC_PUSH(arguments, arena_strdup(reading->arena, buf_text(&word)));
    }
    return true;
}

/* They are kept in the order in which they are written, which gives %o. */
static bool read_ranks(struct reading *reading, const char *list, struct numbers *ranks, struct error *err)
{
    SCOPED(words, pieces);
    text_split(reading->arena, list, ",", &pieces);
    VEC_EACH (piece, &pieces) {
        SCOPED(numbers, range);
        if (!ranges_parse(*piece, MAX_TASKS - 1, &range))
            return FAIL(err, "Invalid task range, %s", *piece);
        uint32_t last = range.items[range.count - 1];
        if (reading->given_tasks && last >= reading->given_tasks)
            return FAIL(err, "Invalid task id, %u >= ntasks", last);
        reading->listed_tasks = MAX(reading->listed_tasks, last + 1);
        VEC_EACH (rank, &range) {
            if (bits_has(reading->is_listed, *rank))
                return FAIL(err, "Duplicate record for task %u", *rank);
            bits_add(reading->is_listed, *rank);
            VEC_PUSH(ranks, *rank);
        }
    }
    return ranks->count || FAIL(err, "Invalid task range, %s", list);
}

/* The error has no text if there is nothing more to say than that the line is wrong. */
static bool read_line(struct reading *reading, const char *line, Command *command, struct error *err)
{
    SCOPED(numbers, ranks);
    SCOPED(words, arguments);
    const char *list = arena_copy(reading->arena, line, strcspn(line, BLANKS));
    if (!read_arguments(reading, line + strlen(list), &arguments))
        return FAIL(err, "%s", "");
    if (reading->has_rest)
        return FAIL(err, "Task range specification with asterisk must be last");
    reading->has_rest = streq(list, "*");
    if (!reading->has_rest && !read_ranks(reading, list, &ranks, err))
        return false;
    command__init(command);
    command->arguments = arena_copy(reading->arena, arguments.items, arguments.count * sizeof(char *));
    command->n_arguments = arguments.count;
    command->ranks = arena_copy(reading->arena, ranks.items, ranks.count * sizeof(uint32_t));
    command->n_ranks = ranks.count;
    return true;
}

static bool read_lines(struct reading *reading, char *text, StepLaunch *launch, struct error *err)
{
    size_t most = 1;
    for (char *end = text; (end = strchr(end, '\n')); end++) {
        if (end > text && end[-1] == '\\')
            memset(end - 1, ' ', 2);
        else
            most++;
    }
    launch->commands = ARENA_NEW(reading->arena, Command *, most);
    for (size_t number = 1; text; number++) {
        struct error fault;
        const char *line = strsep(&text, "\n");
        line += strspn(line, BLANKS);
        if (!*line || *line == '#')
            continue;
        Command *command = launch->commands[launch->n_commands++] = ARENA_NEW(reading->arena, Command, 1);
        if (read_line(reading, line, command, &fault))
            continue;
        error_set(err, "Line %zu of configuration file %s invalid", number, reading->operands->items[0]);
        error_lead(err, "%s", fault.text);
        return false;
    }
    return true;
}

static bool counts_tasks(const JobSpec *spec)
{
    return spec->ntasks || spec->ntasks_per_node || spec->ntasks_per_gpu;
}

bool multi_prog_read(struct arena *arena, const struct words *operands, JobSpec *spec, StepLaunch *launch,
                     struct error *err)
{
    SCOPED(buf, text);
    const char *path = operands->items[0];
    if (!textfile_read(path, LARGEST_FILE, &text))
        return FAIL(err, "Could not open multi_prog config file %s: %s", path, strerror(errno));
    struct reading reading = {
        .arena = arena,
        .operands = operands,
        .given_tasks = spec->ntasks,
        .is_listed = ARENA_NEW(arena, uint64_t, MAX_TASKS / 64 + 1),
    };
    launch->multi_prog = true;
    if (!read_lines(&reading, arena_strdup(arena, buf_text(&text)), launch, err))
        return false;
    if (!launch->n_commands)
        return FAIL(err, "%s has no commands", path);
    if (!counts_tasks(spec) && reading.listed_tasks >= spec->min_nodes)
        spec->ntasks = reading.listed_tasks;
    for (uint32_t rank = 0; !reading.has_rest && rank < MIN(spec->ntasks, MAX_TASKS); rank++)
        if (!bits_has(reading.is_listed, rank))
            return FAIL(err, "Configuration file %s invalid, no record for task id %u", path, rank);
    return true;
}
