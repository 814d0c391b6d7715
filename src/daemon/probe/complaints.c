#include "daemon/probe/complaints.h"

#include "lib/base/ranges.h"

void complaints_done(struct complaints *complaints)
{
    VEC_EACH (complaint, &complaints->list)
        numbers_done(&complaint->gpus);
    VEC_FREE(&complaints->list);
    arena_done(&complaints->arena);
}

void complaints_add(struct complaints *complaints, uint32_t gpu, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    size_t i = 0;
    if (!complaints)
        return;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    while (i < complaints->list.count && !streq(complaints->list.items[i].text, buf_text(&text)))
        i++;
    if (i == complaints->list.count)
        VEC_PUSH(&complaints->list, (struct complaint){arena_strdup(&complaints->arena, buf_text(&text))});
    VEC_PUSH(&complaints->list.items[i].gpus, gpu);
}

void complaints_format(struct buf *out, const struct complaints *complaints)
{
    VEC_EACH (complaint, &complaints->list) {
        buf_separate(out, "; ");
        buf_puts(out, complaint->gpus.count > 1 ? "GPUs " : "GPU ");
        VEC_SORT(&complaint->gpus, compare_u32);
        ranges_format(out, complaint->gpus.items, complaint->gpus.count);
        buf_printf(out, ": %s", complaint->text);
    }
}
