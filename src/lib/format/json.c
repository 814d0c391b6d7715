#include "lib/format/json.h"

json_t *json_text(const char *text)
{
    SCOPED(buf, mended);
    json_t *whole = json_string(text);
    if (whole)
        return whole;
    for (size_t size; *text; text += MAX(size, 1)) {
        size = utf8_character_size(text);
        if (size)
            buf_add(&mended, text, size);
        else
            buf_puts(&mended, "\xEF\xBF\xBD");
    }
    return json_string(buf_text(&mended));
}

json_t *json_text_or_null(const char *text)
{
    return *text ? json_text(text) : json_null();
}

json_t *json_count_if(bool known, uint64_t count)
{
    return known ? json_integer((json_int_t)count) : json_null();
}

static int append(const char *bytes, size_t size, void *out)
{
    buf_add(out, bytes, size);
    return 0;
}

void format_json(struct buf *out, json_t *value)
{
    json_dump_callback(value, append, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(value);
    buf_puts(out, "\n");
}
