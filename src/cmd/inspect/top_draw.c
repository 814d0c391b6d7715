#include "cmd/inspect/top_draw.h"

#include <curses.h>
#include <wchar.h>

#include "lib/base/dates.h"
#include "lib/format/explanation.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/jobs/queue_fields.h"

enum { GOOD = 1, WARY, BAD };
enum { ROOMY = 14, GPU_WIDTH = 96, WIDE = 160, BAR = 10 };

struct area {
    int top, left, height, width;
};

void screen_begin(struct screen *screen, bool colour)
{
    screen->colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (!screen->colour)
        return;
    init_pair(GOOD, COLOR_GREEN, -1);
    init_pair(WARY, COLOR_YELLOW, -1);
    init_pair(BAD, COLOR_RED, -1);
}

/* How many bytes of the text fill at most that many columns. */
static size_t measure(const char *text, int *columns)
{
    size_t size = 0;
    for (mbstate_t state = {0}; text[size] && text[size] != '\n';) {
        wchar_t character;
        size_t bytes = mbrtowc(&character, text + size, MB_CUR_MAX, &state);
        bool valid = bytes <= MB_CUR_MAX;
        int width = valid && wcwidth(character) >= 0 ? wcwidth(character) : (int)strlen("M-^?");
        if (width > *columns)
            break;
        if (!valid)
            state = (mbstate_t){0};
        *columns -= width;
        size += valid ? bytes : 1;
    }
    return size;
}

/* Writes one row, cut or padded to the area's width. */
static void put(struct area area, int row, attr_t look, const char *text)
{
    int columns_left = area.width;
    if (row >= area.height)
        return;
    attrset(look);
    mvaddnstr(area.top + row, area.left, text, (int)measure(text, &columns_left));
    while (columns_left-- > 0)
        addch(' ');
    attrset(A_NORMAL);
}

/* Breaks each line at spaces. */
static void put_wrapped(struct area area, int row, const char *text)
{
    SCOPED(arena, arena);
    for (int indent = 0; *text && row < area.height;) {
        int columns_left = area.width - indent;
        size_t size = measure(text, &columns_left);
        const char *space = text[size] && text[size] != '\n' ? memrchr(text, ' ', size) : NULL;
        if (space && space > text)
            size = (size_t)(space - text);
        if (size)
            put(area, row++, A_NORMAL, arena_printf(&arena, "%*s%.*s", indent, "", (int)size, text));
        text += size;
        indent = *text == '\n' ? 0 : 4;
        text += *text == '\n' || *text == ' ' || (!size && *text);
    }
}

static void add_bar(struct buf *out, bool known, uint64_t part, uint64_t whole)
{
    size_t filled = known && whole ? (size_t)MIN(divide_up(part * BAR, whole), BAR) : 0;
    buf_puts(out, " [");
    buf_fill(out, '#', filled);
    buf_fill(out, known ? '.' : ' ', BAR - filled);
    if (known && whole)
        buf_printf(out, "]%4u%%", (unsigned)MIN(part * 100 / whole, 100));
    else
        buf_puts(out, "]    -");
}

static void add_holders(struct buf *line, const GpuInfo *gpu, bool is_narrow)
{
    if (!gpu_is_divided(gpu)) {
        for (size_t i = 0; i < gpu->n_holders; i++)
            buf_printf(line, "%s %s %s", i ? "," : " ", gpu->holders[i]->job, gpu->holders[i]->user);
        return;
    }
    buf_printf(line, "  %zu job%s ", gpu->n_holders, gpu->n_holders == 1 ? "" : "s");
    struct gpu_booking booking = gpu_booking(gpu);
    if (is_narrow && booking.mb)
        format_gpu_memory(line, booking.mb);
    else
        format_booking(line, booking);
    buf_printf(line, " %s", gpu_enforcement_name(gpu));
}

/* The part of the job under the cursor, on the first shared GPU that it has. Returns the rows that it took. */
static int draw_chosen_part(const struct screen *screen, struct area area)
{
    SCOPED(buf, line);
    const GpuList *list = screen->gpus;
    uint32_t id = screen->listing.jobs.count ? screen->listing.jobs.items[screen->chosen]->job->id : 0;
    for (size_t i = 0; i < list->n_gpus; i++) {
        const GpuInfo *gpu = list->gpus[i];
        for (size_t j = 0; gpu_is_divided(gpu) && j < gpu->n_holders; j++) {
            if (gpu->holders[j]->job_id != id)
                continue;
            buf_printf(&line, "Job %s on GPU %s:%u: ", gpu->holders[j]->job, gpu->node, gpu->index);
            format_holder_part(&line, gpu, j);
            put(area, 0, A_BOLD, line.data);
            return 1;
        }
    }
    return 0;
}

static void draw_gpu(const struct screen *screen, struct area area, int row, int name_width, const GpuInfo *gpu)
{
    SCOPED(buf, line);
    SCOPED(buf, plain);
    const GpuReading *reading = gpu->reading ? gpu->reading : &(GpuReading)GPU_READING__INIT;
    int64_t idle_s = gpu_idle_s(gpu, screen->listing.view.now);
    buf_printf(&line, "%-*s %2u %-8.8s", name_width, gpu->node, gpu->index, gpu->type);
    add_bar(&line, reading->timed_case, reading->percent, 100);
    add_bar(&line, reading->sized_case, reading->used_mb, gpu->mem_mb);
    add_holders(&line, gpu, area.width < GPU_WIDTH);
    if (!gpu->n_holders || *gpu->reason)
        buf_printf(&line, "  %s%s%s", gpu_state_name(gpu), *gpu->reason ? ": " : "", gpu->reason);
    if (idle_s > 0) {
        buf_puts(&line, ", idle ");
        format_seconds(&line, idle_s, SPAN_SHORT);
    }
    /* Last, since the edge of the screen cuts them off. */
    for (size_t i = 0; gpu_is_divided(gpu) && i < gpu->n_holders && line.size < (size_t)area.width; i++) {
        buf_printf(&line, "; %s %s ", gpu->holders[i]->job, gpu->holders[i]->user);
        format_holder_part(&line, gpu, i);
    }
    buf_puts_printable(&plain, line.data);
    int colour;
    if (*gpu->reason)
        colour = BAD;
    else if (idle_s > 0)
        colour = WARY;
    else if (gpu->n_holders)
        colour = 0;
    else
        colour = GOOD;
    put(area, row, screen->colour ? COLOR_PAIR(colour) : A_NORMAL, plain.data);
}

/* Returns the rows that it took. */
static int draw_gpus(struct screen *screen, struct area area)
{
    SCOPED(arena, arena);
    const GpuList *list = screen->gpus;
    size_t across = (size_t)MAX(area.width / GPU_WIDTH, 1);
    size_t rows = MIN(divide_up(list->n_gpus, across), (size_t)MAX(area.height - 1, 1));
    int name_width = (int)strlen("NODE");
    if (!rows)
        return 0;
    size_t pages = divide_up(list->n_gpus, rows * across);
    screen->gpu_page = MIN(screen->gpu_page, pages - 1);
    for (size_t i = 0; i < list->n_gpus; i++)
        name_width = MAX(name_width, (int)strlen(list->gpus[i]->node));
    for (size_t column = 0; column < across; column++) {
        struct area part = {
            .top = area.top,
            .left = (int)column * area.width / (int)across,
            .height = area.height,
            .width = area.width / (int)across,
        };
        size_t first = (screen->gpu_page * across + column) * rows;
        put(part, 0, A_REVERSE,
            arena_printf(&arena, "%-*s  # %-8s %-17s %-17s  JOB%s", name_width, "NODE", "TYPE", "USE", "MEMORY",
                         pages > 1 ? arena_printf(&arena, "    %zu/%zu [ ]", screen->gpu_page + 1, pages) : ""));
        for (size_t i = first; i < MIN(first + rows, list->n_gpus); i++)
            draw_gpu(screen, part, (int)(i - first) + 1, name_width, list->gpus[i]);
    }
    return (int)rows + 1;
}

static int draw_queue(const struct screen *screen, struct area area)
{
    SCOPED(columns, columns);
    struct error unused;
    size_t count = screen->listing.jobs.count;
    size_t rows = MIN(count, (size_t)MAX(area.height - 1, 1));
    size_t first = MIN(screen->chosen - MIN(screen->chosen, rows / 2), count - rows);
    columns_parse_letters(&columns, &queue_fields,
                          area.width >= WIDE ? "%12i %12P %32j %12u %10T %.11M %.11l %.5C %.7m  %R"
                                             : "%10i %16j %9u %2t %.10M %.4C  %R",
                          &unused);
    for (size_t row = 0; row <= rows; row++) {
        SCOPED(buf, line);
        const JobInfo *info = row ? screen->listing.jobs.items[first + row - 1] : NULL;
        bool chosen = row && first + row - 1 == screen->chosen;
        buf_puts(&line, chosen ? "> " : "  ");
        columns_write(&line, &columns,
                      info ? &(struct job_row){.view = &screen->listing.view, .job = info->job, .spec = info->spec}
                           : NULL);
        put(area, (int)row, !row ? A_REVERSE : chosen ? A_BOLD : A_NORMAL, line.data);
    }
    return (int)rows + 1;
}

static void draw_details(const Explanation *explanation, struct area area)
{
    SCOPED(buf, text);
    SCOPED(buf, title);
    Explanation reason = *explanation;
    struct area log = area;
    if (explanation->n_log && area.width >= WIDE) {
        area.width = area.width / 2 - 1;
        log = (struct area){
            .top = area.top,
            .left = area.width + 1,
            .height = area.height,
            .width = log.width - area.width - 1,
        };
    } else if (explanation->n_log) {
        log.height = MIN(area.height / 2, (int)explanation->n_log + 1);
        log.top += area.height -= log.height;
    }
    reason.n_log = 0;
    if (reason.n_suggestions && area.height < ROOMY) /* so that the suggestions are seen */
        reason.n_details = 0;
    format_explanation(&text, &reason, false);
    put(area, 0, A_REVERSE, "WHY");
    put_wrapped(area, 1, buf_text(&text));
    if (!explanation->n_log || log.height < 2)
        return;
    buf_puts(&title, "LOG  ");
    buf_puts_printable(&title, explanation->log_file);
    put(log, 0, A_REVERSE, title.data);
    size_t shown = MIN(explanation->n_log, (size_t)log.height - 1);
    for (size_t i = 0; i < shown; i++)
        put(log, (int)i + 1, A_NORMAL, explanation->log[explanation->n_log - shown + i]);
}

static void draw_title(const struct screen *screen, struct area area)
{
    SCOPED(buf, title);
    size_t waiting = 0, free = 0;
    VEC_EACH (info, &screen->listing.jobs)
        waiting += (*info)->job->state == JOB_STATE__PENDING;
    for (size_t i = 0; i < screen->gpus->n_gpus; i++)
        free += screen->gpus->gpus[i]->state == GPU_INFO__STATE__free;
    buf_printf(&title, "%zu of %zu %sGPUs free, %zu running, %zu waiting    up/down: job  q: quit", free,
               screen->gpus->n_gpus, screen->gpus->emulated ? "emulated " : "", screen->listing.jobs.count - waiting,
               waiting);
    put(area, 0, A_BOLD, title.data);
}

void screen_draw(struct screen *screen)
{
    erase();
    if (screen->gpus) {
        int used = 1;
        draw_title(screen, (struct area){.top = 0, .left = 0, .height = 1, .width = COLS});
        used +=
            draw_gpus(screen, (struct area){.top = used, .left = 0, .height = (LINES - used) * 2 / 5, .width = COLS});
        used +=
            draw_queue(screen, (struct area){.top = used, .left = 0, .height = (LINES - used) * 2 / 5, .width = COLS});
        used += draw_chosen_part(screen, (struct area){.top = used, .left = 0, .height = LINES - used, .width = COLS});
        if (screen->explanation)
            draw_details(screen->explanation,
                         (struct area){.top = used, .left = 0, .height = LINES - used, .width = COLS});
    } else {
        put_wrapped((struct area){.top = 0, .left = 0, .height = LINES, .width = COLS}, 0, screen->err.text);
    }
    refresh();
}
