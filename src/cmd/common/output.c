#include "cmd/common/output.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/options/help.h"

const char *command_name = "berth";

PRINTF(2, 0) static void say_line(const char *name, const char *format, va_list args)
{
    SCOPED(buf, text);
    SCOPED(buf, line);
    buf_vprintf(&text, format, args);
    if (name)
        buf_printf(&line, "%s: ", name);
    buf_puts_printable(&line, buf_text(&text));
    buf_puts(&line, "\n");
    fd_write_all(STDERR_FILENO, line.data, line.size);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_line(command_name, format, args);
    va_end(args);
}

void say_bare(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_line(NULL, format, args);
    va_end(args);
}

void advise(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (isatty(STDERR_FILENO))
        say_line(command_name, format, args);
    va_end(args);
}

void say_notes(const char *notes)
{
    SCOPED(arena, arena);
    SCOPED(words, lines);
    text_split(&arena, notes, "\n", &lines);
    VEC_EACH (line, &lines)
        say_bare("%s", *line);
}

void say_verbatim(const char *lines)
{
    fd_write_all(STDERR_FILENO, lines, strlen(lines));
}

void say_site_message(const char *line, bool is_error)
{
    say("%s%s", is_error ? "error: " : "", line);
}

void say_hint(const struct error *err)
{
    if (*err->hint)
        say("%s", err->hint);
}

int say_error(const char *context, const struct error *err)
{
    if (!context && !*err->text) /* a daemon that could not start has said why itself */
        return 1;
    if (*err->lead)
        say("error: %s", err->lead);
    if (context)
        say("error: %s: %s", context, err->text);
    else
        say("error: %s", err->text);
    say_hint(err);
    return 1;
}

int say_call_failed(const char *context, const struct error *err)
{
    say_bare("%s error: %s", context, err->text);
    say_hint(err);
    return 1;
}

/* Launchers read the second word to learn which of Slurm's options they can use. */
int print_version(void)
{
    print_line("slurm " SLURM_VERSION " (berth " BERTH_VERSION ")");
    return 0;
}

int say_complaint(const struct parser *parser)
{
    SCOPED(buf, help);
    if (parser->complaint == WANTS_VERSION)
        return print_version();
    if (parser->complaint == WANTS_HELP) {
        format_help(&help, parser->syntax);
        print(&help);
        return 0;
    }
    if (parser->complaint == COMPLAINT_BARE)
        say_bare("%s", parser->err.text);
    else if (parser->complaint == COMPLAINT_FATAL)
        say("fatal: %s", parser->err.text);
    else if (parser->complaint == COMPLAINT_ERROR)
        say("error: %s", parser->err.text);
    else
        say("%s", parser->err.text);
    say_hint(&parser->err);
    return parser->status;
}

bool say_if_lacking(const struct command_syntax *syntax, const struct words *words)
{
    SCOPED(arena, arena);
    const char *lack = syntax_find_lack(&arena, syntax, words);
    if (lack)
        say("error: Berth does not support %s %s", syntax->name, lack);
    return lack != NULL;
}

void print(struct buf *text)
{
    if (!fd_write_all(STDOUT_FILENO, text->data, text->size)) {
        if (errno != EPIPE)
            say("error: cannot write the output: %s", strerror(errno));
        _exit(1);
    }
    buf_resize(text, 0);
}

void print_some(struct buf *text)
{
    enum { ENOUGH = 65536 };
    if (text->size >= ENOUGH)
        print(text);
}

void print_line(const char *format, ...)
{
    SCOPED(buf, line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_puts(&line, "\n");
    print(&line);
}

bool output_has_colour(void)
{
    return isatty(STDOUT_FILENO) && !*text_or(getenv("NO_COLOR"), "") &&
           !streq(text_or(getenv("TERM"), "dumb"), "dumb");
}
