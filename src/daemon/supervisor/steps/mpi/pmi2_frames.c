#include "daemon/supervisor/steps/mpi/pmi2_frames.h"

enum { LENGTH_SIZE = 6 };

size_t pmi2_frame_size(const struct buf *bytes)
{
    char digits[LENGTH_SIZE + 1] = "";
    uint64_t length;
    if (bytes->size < LENGTH_SIZE)
        return 0;
    memcpy(digits, bytes->data, LENGTH_SIZE);
    const char *at = digits + strspn(digits, " ");
    if (!scan_number(&at, UINT32_MAX, &length) || at[strspn(at, " ")])
        return SIZE_MAX;
    return bytes->size - LENGTH_SIZE < length ? 0 : LENGTH_SIZE + length;
}

void pmi2_frame_read(struct arena *arena, const char *frame, size_t size, struct words *fields)
{
    SCOPED(buf, field);
    for (size_t at = LENGTH_SIZE; at < size; at++) {
        bool is_doubled = frame[at] == ';' && at + 1 < size && frame[at + 1] == ';';
        if (frame[at] != ';' || is_doubled) {
            buf_add(&field, frame + at, 1);
            at += is_doubled;
        } else {
            VEC_PUSH(fields, arena_strdup(arena, buf_text(&field)));
            buf_resize(&field, 0);
        }
    }
}

void pmi2_frame_write(struct buf *out, const struct words *fields)
{
    SCOPED(buf, body);
    VEC_EACH (field, fields) {
        for (const char *at = *field; *at; at++)
            buf_add(&body, *at == ';' ? ";;" : at, *at == ';' ? 2 : 1);
        buf_puts(&body, ";");
    }
    buf_printf(out, "%-*zu%s", LENGTH_SIZE, body.size, buf_text(&body));
}
