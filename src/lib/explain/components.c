#include "lib/explain/components.h"

#include "lib/explain/neighbours.h"
#include "lib/explain/origins.h"
#include "lib/explain/resources.h"
#include "lib/explain/rules.h"
#include "lib/sched/shape/het_fit.h"

/* Each costs as much as explaining a job does. The others' causes are told together. */
enum { MAX_STUDIED = 4 };

static bool fits_alone(const struct study *whole, const struct shape *member)
{
    return place(shape_demand_at(member, het_member_strictness(member, whole->strictness)), whole->free, whole->usable,
                 NULL);
}

/* The first of its shapes that has room; or NULL. */
static const struct shape *find_with_room(const struct study *whole, const struct het_component *component)
{
    for (size_t i = 0; i < component->count; i++)
        if (fits_alone(whole, component->shapes[i]))
            return component->shapes[i];
    return NULL;
}

/* Whether something that is not counted in the pools could still keep it waiting. */
static bool may_lack_more(const struct study *whole, const struct shape *member)
{
    return shape_request(member)->licenses[0].count || shape_reservation(member) ||
           sched_has_terms_for(whole->inquiry->sched, member);
}

/* Returns the shape that it has spoken of. */
static const struct shape *study_component(struct study *whole, uint32_t index)
{
    SCOPED(study, study);
    const struct het_component *component = &shape_het(whole->shape)->components.items[index];
    struct inquiry inquiry = *whole->inquiry;
    JobInfo info;
    inquiry.find_job(inquiry.context, inquiry.id + index, &info);
    inquiry.spec = info.spec;
    inquiry.shapes = component->shapes;
    inquiry.shape_count = component->count;
    Explanation *part = explanation_new(info.job, info.spec);
    study_begin_component(&study, whole, &inquiry, part);
    const struct license_want *licenses = study.demand->request.licenses;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && licenses[i].count; i++)
        study_license(&study, &licenses[i]);
    if (!index)
        study_channels(&study);
    unsigned resources = study_resources(&study);
    study_neighbours(&study);
    explain_origins(study.shape, info.spec, resources, part);
    explain_component(whole->explanation, part);
    record_free(part);
    VEC_EACH (id, &study.named)
        VEC_PUSH(&whole->named, *id);
    return study.shape;
}

static int by_end(const void *a, const void *b)
{
    const struct alloc *x = *(struct alloc *const *)a;
    const struct alloc *y = *(struct alloc *const *)b;
    return x->end != y->end ? COMPARE(x->end, y->end) : COMPARE(x->job_id, y->job_id);
}

/* The jobs on its nodes that have not been named, those that end first before the others. */
static void list_rivals(struct study *study, struct allocs *rivals)
{
    size_t running;
    const struct alloc *const *allocs = sched_allocs(study->inquiry->sched, &running);
    numbers_sort_unique(&study->named);
    for (size_t i = 0; i < running; i++) {
        bool is_rival = false;
        VEC_EACH (part, &allocs[i]->placement)
            is_rival |= study->eligible[part->node] && study->usable[part->node];
        if (is_rival && !numbers_has(&study->named, allocs[i]->job_id))
            VEC_PUSH(rivals, (struct alloc *)allocs[i]);
    }
    VEC_SORT(rivals, by_end);
}

/* Whether the job fits once the named jobs have gone, and the first so many rivals. */
static bool fits_without(const struct study *study, const struct allocs *rivals, size_t gone)
{
    SCOPED(numbers, without);
    VEC_EACH (id, &study->named)
        VEC_PUSH(&without, *id);
    for (size_t i = 0; i < gone; i++)
        VEC_PUSH(&without, rivals->items[i]->job_id);
    numbers_sort_unique(&without);
    struct het_ground ground = {.pools = study->serving, .usable = study->usable, .without = &without};
    return sched_het_fits(study->inquiry->sched, study->shape, study->strictness, ground);
}

static void study_together(struct study *study)
{
    SCOPED(allocs, rivals);
    SCOPED(shortfall, shortfall);
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    list_rivals(study, &rivals);
    if (!rivals.count || fits_without(study, &rivals, 0))
        return;
    size_t too_few = 0;
    size_t enough = rivals.count;
    while (enough - too_few > 1) {
        size_t middle = (too_few + enough) / 2;
        *(fits_without(study, &rivals, middle) ? &enough : &too_few) = middle;
    }
    shortfall.now = study->inquiry->now;
    for (size_t i = 0; i < enough; i++)
        VEC_PUSH(&shortfall.holders[RESOURCE_CPUS], holder_of(study->inquiry, rivals.items[i], &shortfall.arena));
    buf_printf(&text, "there is not room for all its components at once%s",
               shape_het(study->shape)->shares_nodes ? "" : ", each on nodes of its own");
    shortfall_format_holders(&text, &shortfall, RESOURCE_CPUS, "the rest");
    shortfall_list_holders(&shortfall, RESOURCE_CPUS, &ids);
    shortfall_list_holders(&shortfall, RESOURCE_CPUS, &study->named);
    explain_blocker(study->explanation, "components", &ids, "%s", text.data);
}

bool study_components(struct study *study)
{
    const struct het *het = shape_het(study->shape);
    const struct shape **chosen = ARENA_NEW(&study->arena, const struct shape *, het->components.count);
    size_t studied = 0;
    for (uint32_t i = 0; i < het->components.count; i++) {
        const struct het_component *component = &het->components.items[i];
        chosen[i] = find_with_room(study, component);
        if ((!i || !chosen[i] || may_lack_more(study, chosen[i])) && studied++ < MAX_STUDIED)
            chosen[i] = study_component(study, i);
        else if (!chosen[i])
            chosen[i] = component->shapes[0];
    }
    bool could_start =
        explain_het_limits(study->inquiry, chosen, het->components.count, &study->named, study->explanation);
    study_together(study);
    return could_start;
}
