#include "lib/explain/inquiry.h"

#include "lib/explain/words.h"

struct whatif *inquiry_without_job(const struct inquiry *inquiry)
{
    SCOPED(whatif_omissions, without);
    whatif_omit_waiting(&without, inquiry->job);
    return whatif_new(inquiry->sched, &without);
}

bool inquiry_hides(const struct inquiry *inquiry, uint32_t id)
{
    return inquiry->is_private && inquiry->is_private(inquiry->context, id);
}

bool format_known_jobs(struct buf *out, const struct inquiry *inquiry, const struct numbers *ids)
{
    SCOPED(numbers, known);
    VEC_EACH (id, ids)
        if (!inquiry_hides(inquiry, *id))
            VEC_PUSH(&known, *id);
    format_job_ids(out, &known);
    if (known.count < ids->count)
        buf_puts(out, known.count ? ", and other users' jobs," : "other users' jobs");
    return ids->count > 1 || !known.count;
}

struct holder holder_of(const struct inquiry *inquiry, const struct alloc *alloc, struct arena *arena)
{
    SCOPED(buf, label);
    JobInfo info;
    if (inquiry_hides(inquiry, alloc->job_id))
        return (struct holder){.id = alloc->job_id, .label = "", .end = NEVER, .is_private = true};
    if (inquiry->find_job(inquiry->context, alloc->job_id, &info))
        job_format_id(&label, info.job);
    else
        buf_puts(&label, "?");
    return (struct holder){.id = alloc->job_id, .label = arena_strdup(arena, buf_text(&label)), .end = alloc->end};
}

void explain_hide_private(const struct inquiry *inquiry, Explanation *explanation)
{
    for (size_t i = 0; i < explanation->n_blockers; i++) {
        Blocker *blocker = explanation->blockers[i];
        size_t kept = 0;
        for (size_t j = 0; j < blocker->n_held_by; j++)
            if (!inquiry_hides(inquiry, blocker->held_by[j]))
                blocker->held_by[kept++] = blocker->held_by[j];
        blocker->n_held_by = kept;
    }
}
