#include "lib/wire/job_list.h"

enum { PIECE_SIZE = 256 << 10, STEPS_IN_AN_ENTRY = 1024, LONGEST_STEP_TEXT = 4096 };

void job_list_done(struct job_list *list)
{
    buf_done(&list->piece);
}

/* Packed messages of one type, joined, read as one message with all their entries. So each job is packed as it comes,
 * and need not outlive the call. */
static void write_piece(struct job_list *list)
{
    JobList head = JOB_LIST__INIT;
    head.cluster = (char *)list->cluster;
    record_pack(&list->piece, &head);
    frame_put_packed(list->frames, MESSAGE__BODY_JOB_LIST, &list->piece);
    buf_resize(&list->piece, 0);
}

void job_list_mark(struct job_list *list, uint32_t job_id, int64_t spec_id, uint32_t last_id)
{
    JobList head = JOB_LIST__INIT;
    Bookmark next = BOOKMARK__INIT;
    next.job_id = job_id;
    next.spec_id = spec_id;
    next.last_id = last_id;
    head.next = &next;
    frame_put(list->frames, MESSAGE(JOB_LIST, job_list, &head));
}

static char *cut(struct arena *arena, char *text, size_t longest)
{
    return strnlen(text, longest + 1) > longest ? arena_copy(arena, text, longest) : text;
}

/* Release 0.1.0 stored steps of any size. */
static Step *show_step(struct arena *arena, const Step *step, bool hides_line)
{
    Step *shown = arena_copy(arena, step, sizeof(*step));
    shown->name = cut(arena, step->name, LONGEST_STEP_TEXT);
    shown->submit_line = hides_line ? "" : cut(arena, step->submit_line, LONGEST_STEP_TEXT);
    return shown;
}

static void add_entry(struct job_list *list, JobInfo *info)
{
    JobList one = JOB_LIST__INIT;
    one.jobs = &info;
    one.n_jobs = 1;
    record_pack(&list->piece, &one);
    if (list->piece.size >= PIECE_SIZE)
        write_piece(list);
}

void job_list_add(struct job_list *list, const Job *job, const JobSpec *spec, int64_t spec_id, Step *const *steps,
                  size_t step_count)
{
    bool hides_lines = !list->reads_all && spec->uid != list->reader;
    JobSpec shown_spec;
    JobInfo info = JOB_INFO__INIT;
    info.job = (Job *)job;
    if (spec_id != list->last_spec_id) {
        shown_spec = *spec;
        shown_spec.submit_line = hides_lines ? "" : spec->submit_line;
        info.spec = &shown_spec;
    }
    list->last_spec_id = spec_id;

    /* The steps of one job can be larger than any frame, so they go on in further entries. */
    size_t next = 0;
    do {
        SCOPED(arena, arena);
        Step *shown[STEPS_IN_AN_ENTRY];
        size_t size = 0;
        info.steps = shown;
        for (info.n_steps = 0; next < step_count && info.n_steps < COUNT(shown) && size < PIECE_SIZE; next++) {
            shown[info.n_steps] = show_step(&arena, steps[next], hides_lines);
            size += protobuf_c_message_get_packed_size(&shown[info.n_steps++]->base);
        }
        add_entry(list, &info);
        job_info__init(&info);
        info.continues = true;
    } while (next < step_count);
}

void job_list_end(struct job_list *list)
{
    write_piece(list);
    frame_put(list->frames, MESSAGE(DONE, done, &(Done)DONE__INIT));
}
