#include "lib/sched/books/change_log.h"

/* For a reader that is further behind than this, a fresh search costs less than reading. */
enum { MAX_OPENINGS_KEPT = 8192 };

struct change_log {
    uint64_t openings, closings, upheavals;
    uint64_t *last_closing; /* for each node */
    VEC(struct opening) kept;
    uint64_t first_position;     /* of those */
    int64_t latest_released_end; /* since the last pass */
};

struct change_log *change_log_new(size_t node_count)
{
    struct change_log *log = xcalloc(1, sizeof(*log));
    log->last_closing = xcalloc(node_count, sizeof(*log->last_closing));
    change_log_note_upheaval(log); /* so that a zeroed mark is behind */
    return log;
}

void change_log_free(struct change_log *log)
{
    VEC_FREE(&log->kept);
    free(log->last_closing);
    free(log);
}

static void keep_nodes_of(struct change_log *log, const struct alloc *alloc)
{
    VEC_EACH (part, &alloc->placement)
        VEC_PUSH(&log->kept, (struct opening){.node = part->node, .until = alloc->end});
}

void change_log_note_opening(struct change_log *log, const struct alloc *alloc)
{
    log->openings++;
    keep_nodes_of(log, alloc);
}

void change_log_note_closing(struct change_log *log, const struct alloc *alloc)
{
    log->closings++;
    VEC_EACH (part, &alloc->placement)
        log->last_closing[part->node] = log->closings;
}

void change_log_note_upheaval(struct change_log *log)
{
    log->openings++;
    log->upheavals++;
}

void change_log_note_release(struct change_log *log, const struct alloc *alloc)
{
    log->latest_released_end = MAX(log->latest_released_end, alloc->end);
    keep_nodes_of(log, alloc);
}

void change_log_begin_pass(struct change_log *log, int64_t now)
{
    if (log->latest_released_end > now)
        log->openings++;
    log->latest_released_end = 0;
}

static uint64_t end_position(const struct change_log *log)
{
    return log->first_position + log->kept.count;
}

struct change_mark change_log_mark(const struct change_log *log)
{
    return (struct change_mark){
        .openings = log->openings,
        .closings = log->closings,
        .upheavals = log->upheavals,
        .position = end_position(log),
    };
}

void change_log_skip_closings(const struct change_log *log, struct change_mark *mark)
{
    mark->closings = log->closings;
}

struct change_mark change_log_copy_mark(const struct change_log *log, const struct change_log *from,
                                        const struct change_mark *original)
{
    return (struct change_mark){.openings = change_log_has_opening(from, original) ? 0 : log->openings};
}

void change_log_copy_position(const struct change_log *log, struct change_mark *mark, const struct change_log *from,
                              const struct change_mark *original)
{
    if (original->upheavals == from->upheavals && original->position == end_position(from))
        mark->upheavals = log->upheavals;
}

bool change_log_has_opening(const struct change_log *log, const struct change_mark *since)
{
    return since->openings != log->openings;
}

bool change_log_has_closing(const struct change_log *log, const struct change_mark *since,
                            const struct placement *where)
{
    VEC_EACH (part, where)
        if (log->last_closing[part->node] > since->closings)
            return true;
    return since->upheavals != log->upheavals;
}

bool change_log_list_openings(const struct change_log *log, const struct change_mark *since,
                              const struct opening **openings, size_t *count)
{
    if (since->upheavals != log->upheavals || since->position < log->first_position)
        return false;
    *count = end_position(log) - since->position;
    *openings = *count ? &log->kept.items[since->position - log->first_position] : NULL;
    return true;
}

uint64_t change_log_first_needed(const struct change_log *log, const struct change_mark *mark)
{
    bool is_too_far_behind =
        mark->position < log->first_position || end_position(log) - mark->position > MAX_OPENINGS_KEPT;
    return is_too_far_behind ? end_position(log) : mark->position;
}

void change_log_forget_before(struct change_log *log, uint64_t position)
{
    size_t forgotten = MIN(position, end_position(log)) - log->first_position;
    log->kept.count -= forgotten;
    log->first_position += forgotten;
    if (forgotten && log->kept.count)
        memmove(log->kept.items, log->kept.items + forgotten, log->kept.count * sizeof(struct opening));
}
