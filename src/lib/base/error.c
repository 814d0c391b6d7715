#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(array, format)                                                                                     \
    do {                                                                                                               \
        va_list args;                                                                                                  \
        va_start(args, format);                                                                                        \
        vsnprintf(array, sizeof(array), format, args);                                                                 \
        va_end(args);                                                                                                  \
    } while (0)

void error_set(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->text, format);
    err->code = ERR_OTHER;
    err->hint[0] = err->lead[0] = '\0';
}

void error_set_code(struct error *err, enum error_code code)
{
    error_set(err, "%s", error_code_words(code));
    err->code = code;
}

void error_hint(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->hint, format);
}

void error_lead(struct error *err, const char *format, ...)
{
    FORMAT_INTO(err->lead, format);
}

void error_prefix(struct error *err, const char *format, ...)
{
    char text[sizeof(err->text)];
    FORMAT_INTO(text, format);
    size_t used = strlen(text), kept = MIN(strlen(err->text), sizeof(text) - used - 1);
    memcpy(text + used, err->text, kept);
    text[used + kept] = '\0';
    memcpy(err->text, text, sizeof(text));
}
