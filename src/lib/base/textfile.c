#include "lib/base/textfile.h"

#include <errno.h>
#include <iconv.h>

#include "lib/base/files.h"

static bool starts_with(const struct buf *buf, const char *mark)
{
    return buf->size >= strlen(mark) && memcmp(buf->data, mark, strlen(mark)) == 0;
}

static bool from_utf16(struct buf *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    struct buf converted = {0};
    size_t in_left = text->size;
    size_t out_left = 2 * text->size;
    char *in = text->data;
    char *out = buf_reserve(&converted, out_left);
    bool ok = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    buf_resize(&converted, (size_t)(out - converted.data));
    buf_done(text);
    *text = converted;
    return ok;
}

bool textfile_decode(const struct buf *bytes, struct buf *out)
{
    SCOPED(buf, raw);
    buf_add(&raw, buf_text(bytes), bytes->size);
    bool utf16 = starts_with(&raw, "\xff\xfe") || starts_with(&raw, "\xfe\xff");
    if ((utf16 && !from_utf16(&raw)) || strlen(buf_text(&raw)) != raw.size) {
        errno = EILSEQ;
        return false;
    }
    for (const char *at = buf_text(&raw); *at; at++) {
        if (strncmp(at, "\xef\xbb\xbf", 3) == 0) { /* anywhere, since such files get joined together */
            at += 2;
        } else if (strncmp(at, "\xc2\xa0", 2) == 0) {
            buf_puts(out, " ");
            at++;
        } else if (*at != '\r' || at[1] != '\n') {
            buf_add(out, *at == '\r' ? "\n" : at, 1);
        }
    }
    return true;
}

bool textfile_read(const char *path, size_t limit, struct buf *out)
{
    SCOPED(buf, raw);
    return file_read(path, limit, &raw) && textfile_decode(&raw, out);
}
