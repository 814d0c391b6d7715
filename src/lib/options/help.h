/* A command's table, as --help and as the source of its manual page. */
#pragma once

#include "lib/options/options.h"

/* Whether BERTH_HELP=table asks for what scripts/make-reference reads: lines of fields with tabs between. */
bool help_is_table(void);
void format_help(struct buf *out, const struct command_syntax *syntax);
/* The entry of `lacks` that the words begin with, or NULL. */
const char *syntax_find_lack(struct arena *arena, const struct command_syntax *syntax, const struct words *words);
