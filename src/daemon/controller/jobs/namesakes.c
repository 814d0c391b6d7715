#include "daemon/controller/jobs/namesakes.h"

#include "daemon/controller/jobs/reviews.h"

struct namesakes {
    struct map heaps; /* an owner and a name, to a struct heap that is not empty */
};

static void free_heap(void *heap)
{
    heap_done(heap);
    free(heap);
}

struct namesakes *namesakes_new(void)
{
    return xcalloc(1, sizeof(struct namesakes));
}

void namesakes_free(struct namesakes *namesakes)
{
    map_clear(&namesakes->heaps, free_heap);
    free(namesakes);
}

static void make_key(const struct job *job, struct buf *key)
{
    const JobSpec *spec = job->spec->record;
    buf_add(key, &spec->uid, sizeof(spec->uid));
    buf_puts(key, spec->name);
}

static struct heap *heap_of(const struct controller *controller, const struct job *job)
{
    SCOPED(buf, key);
    make_key(job, &key);
    return map_get(&controller->namesakes->heaps, key.data, key.size);
}

static uint64_t rank_of(const struct job *job)
{
    return job->run ? 0 : job->record->id;
}

static struct job *job_of(struct heap_item *item)
{
    return CONTAINER_OF(item, struct job, among_namesakes);
}

static void wake_first(struct controller *controller, const struct heap *heap)
{
    struct job *first = job_of(heap_first(heap));
    if (!first->run && first->record->n_conditions)
        job_review_soon(controller, first);
}

void namesakes_leave(struct controller *controller, struct job *job)
{
    SCOPED(buf, key);
    if (!job->among_namesakes.place)
        return;
    make_key(job, &key);
    struct heap *heap = map_get(&controller->namesakes->heaps, key.data, key.size);
    bool was_first = heap_first(heap) == &job->among_namesakes;
    heap_remove(heap, &job->among_namesakes);
    if (!heap->count)
        free_heap(map_take(&controller->namesakes->heaps, key.data, key.size));
    else if (was_first)
        wake_first(controller, heap);
}

void namesakes_place(struct controller *controller, struct job *job)
{
    SCOPED(buf, key);
    if (job->among_namesakes.place && job->among_namesakes.key == rank_of(job) && !job_is_over(job->record))
        return;
    namesakes_leave(controller, job);
    if (job_is_over(job->record))
        return;
    make_key(job, &key);
    struct heap *heap = map_get(&controller->namesakes->heaps, key.data, key.size);
    if (!heap) {
        heap = xcalloc(1, sizeof(*heap));
        map_put(&controller->namesakes->heaps, key.data, key.size, heap);
    }
    heap_put(heap, &job->among_namesakes, rank_of(job));
}

bool namesakes_is_first(const struct controller *controller, const struct job *job)
{
    return heap_first(heap_of(controller, job)) == &job->among_namesakes;
}

void namesakes_list_ahead(const struct controller *controller, const struct job *job, struct numbers *ids)
{
    const struct heap *heap = heap_of(controller, job);
    for (size_t i = 0; heap && i < heap->count; i++)
        if (heap->items[i]->key < job->record->id)
            VEC_PUSH(ids, job_of(heap->items[i])->record->id);
    VEC_SORT(ids, compare_u32);
}
