/* A growable run of bytes, always followed by a NUL so that it can be read as text. Zeroed means empty. */
#pragma once

#include <stdarg.h>

#include "lib/base/util.h"

struct buf {
    char *data;
    size_t size, capacity;
};

void buf_done(struct buf *buf);

/* Makes room for `size` more bytes and returns where they go. buf_resize() then counts them in. */
char *buf_reserve(struct buf *buf, size_t size);
/* Sets the size, to less than it was or to what was reserved. */
void buf_resize(struct buf *buf, size_t size);
void buf_drop_front(struct buf *buf, size_t size);

void buf_add(struct buf *buf, const void *data, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_fill(struct buf *buf, char byte, size_t count);
void buf_number(struct buf *buf, uint64_t number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF(2, 0);

/* Adds `separator` unless the buffer is empty. */
void buf_separate(struct buf *buf, const char *separator);
/* How many bytes at the start of `text` make one character of valid UTF-8; 0 if none do. */
size_t utf8_character_size(const char *text);
/* Adds text with '?' for each byte of a control character or of invalid UTF-8, so that it cannot steer a terminal, fake
 * a line or stop a strict reader. */
void buf_puts_printable(struct buf *buf, const char *text);
/* The same for whole lines: line ends and tabs stay, and colour codes are dropped. */
void buf_add_plain(struct buf *out, const char *data, size_t size);

static inline const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}
