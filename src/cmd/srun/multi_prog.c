#include "cmd/srun/multi_prog.h"

#include <errno.h>

#include "lib/base/ranges.h"
#include "lib/base/textfile.h"
#include "lib/model/request.h"

enum { LARGEST_FILE = 16 << 20 };

static Command *read_line(struct arena *arena, const struct words *words, const struct words *operands)
{
    SCOPED(numbers, ranks);
    SCOPED(words, arguments);
    if (words->count < 2 || (!streq(words->items[0], "*") && !ranges_parse(words->items[0], MAX_TASKS, &ranks)))
        return NULL;
    for (size_t i = 1; i < words->count; i++)
        VEC_PUSH(&arguments, words->items[i]);
    for (size_t i = 1; i < operands->count; i++)
        VEC_PUSH(&arguments, operands->items[i]);
    Command *command = ARENA_NEW(arena, Command, 1);
    command__init(command);
    command->arguments = arena_copy(arena, arguments.items, arguments.count * sizeof(char *));
    command->n_arguments = arguments.count;
    command->ranks = arena_copy(arena, ranks.items, ranks.count * sizeof(uint32_t));
    command->n_ranks = ranks.count;
    return command;
}

bool multi_prog_read(struct arena *arena, const struct words *operands, StepLaunch *launch, struct error *err)
{
    SCOPED(buf, text);
    SCOPED(words, lines);
    const char *path = operands->items[0];
    if (!textfile_read(path, LARGEST_FILE, &text))
        return FAIL(err, "Could not open multi_prog config file %s: %s", path, strerror(errno));
    for (char *join = text.data; join && (join = strstr(join, "\\\n"));)
        memset(join, ' ', 2);
    text_split(arena, buf_text(&text), "\n", &lines);
    launch->multi_prog = true;
    launch->commands = ARENA_NEW(arena, Command *, lines.count);
    VEC_EACH (line, &lines) {
        SCOPED(words, words);
        bool closed = text_split_shell(arena, *line, &words);
        if (closed && !words.count)
            continue;
        Command *command = closed ? read_line(arena, &words, operands) : NULL;
        if (!command)
            return FAIL(err, "%s: \"%s\" is not a list of ranks and a command", path, *line);
        launch->commands[launch->n_commands++] = command;
    }
    if (!launch->n_commands)
        return FAIL(err, "%s has no commands", path);
    return true;
}
