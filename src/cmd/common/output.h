/* output: how a command speaks to its user.
 *
 * "say" goes to standard error and "print" to standard output. What is said has its control characters replaced, since
 * it may quote other users' text. Scripts read both streams, so the wording follows Slurm's. */
#pragma once

#include "lib/options/options.h"

extern const char *command_name;

/* "NAME: text" on standard error. */
void say(const char *format, ...) PRINTF(1, 2);
/* The same with no name in front. */
void say_bare(const char *format, ...) PRINTF(1, 2);
/* Each line of what the controller has to tell people. */
void say_notes(const char *notes);
/* Whole lines that the controller has already made fit to print, such as a config's problems. */
void say_verbatim(const char *lines);
/* A client_message_handler. */
void say_site_message(const char *line, bool is_error);
void say_hint(const struct error *err);
/* "NAME: error: CONTEXT: text", after any lead and before any hint. `context` may be NULL. Returns 1. */
int say_error(const char *context, const struct error *err);
/* "CONTEXT error: text", as Slurm's library words it. Returns 1. */
int say_call_failed(const char *context, const struct error *err);
/* Only on a terminal: programs that run these commands read standard error too. */
void advise(const char *format, ...) PRINTF(1, 2);

/* Prints why parsing stopped, or the help or the version, and returns the exit status. */
int say_complaint(const struct parser *parser);
/* Refuses one of Slurm's subcommands that Berth does not have, and returns whether it did. */
bool say_if_lacking(const struct command_syntax *syntax, const struct words *words);
int print_version(void);

/* Writes to standard output and empties the buffer. Exits if that fails. */
void print(struct buf *text);
/* The same, once there is enough to be worth a write. */
void print_some(struct buf *text);
void print_line(const char *format, ...) PRINTF(1, 2);
/* Standard output is a terminal, and NO_COLOR is not set. */
bool output_has_colour(void);
