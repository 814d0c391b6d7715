#include "lib/base/buf.h"

#include <stdio.h>

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t size)
{
    if (!buf->data || buf->size + size >= buf->capacity) {
        buf->capacity = MAX(2 * buf->capacity, buf->size + size + 64);
        buf->data = xrealloc(buf->data, buf->capacity);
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
    int size = vsnprintf(end, buf->capacity - buf->size, format, args);
    if (size > 0 && (size_t)size >= buf->capacity - buf->size)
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

size_t utf8_character_size(const char *text)
{
    static const uint32_t least_of_size[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t size;
    if (bytes[0] >= 0xf0)
        size = 4;
    else if (bytes[0] >= 0xe0)
        size = 3;
    else
        size = 2;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least_of_size[size] || code > 0x10ffff || is_surrogate ? 0 : size;
}

static bool is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;
    return bytes[0] < 0x20 || bytes[0] == 0x7f ||
           (bytes[0] == 0xc2 && bytes[1] < 0xa0); /* the last: U+0080 to U+009F */
}

void buf_puts_printable(struct buf *buf, const char *text)
{
    size_t at = buf->size;
    buf_puts(buf, text);
    while (at < buf->size) {
        char *character = buf->data + at;
        size_t size = utf8_character_size(character);
        if (!size || is_control(character))
            memset(character, '?', MAX(size, 1));
        at += MAX(size, 1);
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
