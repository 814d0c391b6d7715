#include "proto/job_list.h"

enum { PIECE_SIZE = 256 << 10 };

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
    buf_done(&list->piece);
}

void job_list_mark(struct job_list *list, uint32_t job_id, int64_t spec_id)
{
    JobList head = JOB_LIST__INIT;
    Bookmark next = BOOKMARK__INIT;
    next.job_id = job_id;
    next.spec_id = spec_id;
    head.next = &next;
    frame_put(list->frames, MESSAGE(JOB_LIST, job_list, &head));
}

static void hide_command_lines(struct arena *arena, JobInfo *info)
{
    Step **steps = ARENA_NEW(arena, Step *, info->n_steps);
    for (size_t i = 0; i < info->n_steps; i++) {
        steps[i] = arena_copy(arena, info->steps[i], sizeof(Step));
        steps[i]->submit_line = "";
    }
    info->steps = steps;
    if (info->spec) {
        info->spec = arena_copy(arena, info->spec, sizeof(JobSpec));
        info->spec->submit_line = "";
    }
}

void job_list_add(struct job_list *list, const Job *job, const JobSpec *spec, int64_t spec_id, Step *const *steps,
                  size_t step_count)
{
    SCOPED(arena, arena);
    JobInfo info = JOB_INFO__INIT, *entry = &info;
    info.job = (Job *)job;
    info.spec = spec_id == list->last_spec_id ? NULL : (JobSpec *)spec;
    info.steps = (Step **)steps;
    info.n_steps = step_count;
    list->last_spec_id = spec_id;
    if (!list->reads_all && spec->uid != list->reader && (info.spec || step_count))
        hide_command_lines(&arena, &info);

    JobList one = JOB_LIST__INIT;
    one.jobs = &entry;
    one.n_jobs = 1;
    record_pack(&list->piece, &one);
    if (list->piece.size >= PIECE_SIZE)
        write_piece(list);
}

void job_list_end(struct job_list *list)
{
    write_piece(list);
    frame_put(list->frames, MESSAGE(DONE, done, &(Done)DONE__INIT));
}
