#include "cmd/common/prompt.h"

#include <stdio.h>
#include <unistd.h>

#include "cmd/common/commands.h"

int prompt_for_commands(int (*run)(void *context, const struct words *words), void *context)
{
    char *line = NULL;
    size_t capacity = 0;
    int status = 0;
    for (bool more = true; more;) {
        SCOPED(arena, arena);
        SCOPED(words, words);
        if (isatty(STDIN_FILENO))
            dprintf(STDOUT_FILENO, "%s: ", command_name);
        more = getline(&line, &capacity, stdin) >= 0;
        if (more && !text_split_shell(&arena, arena_copy(&arena, line, strcspn(line, "\r\n")), &words)) {
            say("error: a quote is not closed");
            status = 1;
        } else if (more && words.count) {
            more = !list_has_ignoring_case("quit,exit", words.items[0]);
            status |= more && run(context, &words);
        }
    }
    free(line);
    return status;
}
