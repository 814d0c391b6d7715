#include "cmd/common/prompt.h"

#include <stdio.h>
#include <unistd.h>

#include "cmd/common/commands.h"

int prompt_for_commands(int (*run)(void *context, const struct words *words), void *context)
{
    char *line = NULL;
    size_t capacity = 0;
    int status = 0;
    SCOPED(buf, last);
    for (;;) {
        SCOPED(arena, arena);
        SCOPED(words, words);
        if (isatty(STDIN_FILENO))
            dprintf(STDOUT_FILENO, "%s: ", command_name);
        if (getline(&line, &capacity, stdin) < 0)
            break;
        const char *typed = arena_copy(&arena, line, strcspn(line, "\r\n"));
        if (*typed && !streq(typed, "!!")) { /* which repeats the last */
            buf_done(&last);
            buf_puts(&last, typed);
        }
        if (*typed && !text_split_shell(&arena, buf_text(&last), &words)) {
            say("error: a quote is not closed");
            status = 1;
            continue;
        }
        if (!words.count)
            continue;
        if (strcaseeq(words.items[0], "quit") || strcaseeq(words.items[0], "exit"))
            break;
        if (run(context, &words) != 0)
            status = 1;
    }
    free(line);
    return status;
}
