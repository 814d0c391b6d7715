#include "base/buf.h"

#include <stdio.h>

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t size)
{
    if (!buf->data || buf->size + size >= buf->room) {
        buf->room = MAX(2 * buf->room, buf->size + size + 64);
        buf->data = xrealloc(buf->data, buf->room);
        buf->data[buf->size] = '\0';
    }
    return buf->data + buf->size;
}

void buf_resize(struct buf *buf, size_t size)
{
    buf->size = size;
    if (buf->data)
        buf->data[size] = '\0';
}

void buf_drop_front(struct buf *buf, size_t size)
{
    if (!size)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    buf_resize(buf, buf->size - size);
}

void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (!size)
        return;
    memcpy(buf_reserve(buf, size), data, size);
    buf_resize(buf, buf->size + size);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_fill(struct buf *buf, char byte, size_t count)
{
    memset(buf_reserve(buf, count), byte, count);
    buf_resize(buf, buf->size + count);
}

void buf_number(struct buf *buf, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    buf_add(buf, digits + first, sizeof(digits) - first);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *end = buf_reserve(buf, 0);
    int size = vsnprintf(end, buf->room - buf->size, format, args);
    if (size > 0 && (size_t)size >= buf->room - buf->size)
        vsnprintf(buf_reserve(buf, size), (size_t)size + 1, format, again);
    va_end(again);
    buf_resize(buf, buf->size + MAX(size, 0));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_separate(struct buf *buf, const char *separator)
{
    if (buf->size)
        buf_puts(buf, separator);
}

void buf_puts_printable(struct buf *buf, const char *text)
{
    size_t start = buf->size;
    buf_puts(buf, text);
    for (size_t i = start; i < buf->size; i++) {
        unsigned char *byte = (unsigned char *)buf->data + i;
        if (*byte < 0x20 || *byte == 0x7f)
            *byte = '?';
        else if (byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0) /* U+0080 to U+009F */
            byte[0] = byte[1] = '?';
    }
}

void buf_add_plain(struct buf *out, const char *data, size_t size)
{
    for (const char *at = data, *end = data + size; at < end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '\x1b' && at + 1 < end && at[1] == '[') {
            for (at += 2; at < end - 1 && *at >= ' ' && *at < '@';)
                at++;
        } else if (byte == 0xC2 && at + 1 < end && ((unsigned char)at[1] & 0xE0) == 0x80) {
            buf_puts(out, "?");
            at++;
        } else {
            buf_add(out, (byte < ' ' && !(byte && strchr("\n\r\t", byte))) || byte == '\x7f' ? "?" : at, 1);
        }
    }
}
