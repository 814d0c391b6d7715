#include "daemon/controller/jobs/namesakes.h"

#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"

struct expected {
    uint32_t id;
    struct buf key;
};

struct namesakes {
    struct map heaps; /* an owner and a name, to a struct heap that is not empty */
    enum { NO_INDEX, INDEXING, INDEXED } state;
    struct review_source indexing;
    uint32_t next_id; /* to be indexed */
    VEC(struct expected) expected;
    struct numbers untold; /* the jobs that have asked too early */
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
    VEC_FREE(&namesakes->expected);
    numbers_done(&namesakes->untold);
    free(namesakes);
}

static void make_key(const JobSpec *spec, struct buf *key)
{
    buf_add(key, &spec->uid, sizeof(spec->uid));
    buf_puts(key, spec->name);
}

static struct heap *heap_of(const struct controller *controller, const struct job *job)
{
    SCOPED(buf, key);
    make_key(job->spec->record, &key);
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
    make_key(job->spec->record, &key);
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
    if (controller->namesakes->state == NO_INDEX)
        return;
    if (job->among_namesakes.place && job->among_namesakes.key == rank_of(job) && !job_is_over(job->record))
        return;
    namesakes_leave(controller, job);
    if (job_is_over(job->record))
        return;
    make_key(job->spec->record, &key);
    struct heap *heap = map_get(&controller->namesakes->heaps, key.data, key.size);
    if (!heap) {
        heap = xcalloc(1, sizeof(*heap));
        map_put(&controller->namesakes->heaps, key.data, key.size, heap);
    }
    heap_put(heap, &job->among_namesakes, rank_of(job));
}

static void wake_untold(struct controller *controller)
{
    VEC_EACH (id, &controller->namesakes->untold) {
        struct job *job = job_find(controller, *id);
        if (job)
            job_review_soon(controller, job);
    }
    numbers_done(&controller->namesakes->untold);
}

void namesakes_expect(struct controller *controller, uint32_t id, const JobSpec *spec)
{
    struct expected array = {.id = id};
    make_key(spec, &array.key);
    VEC_PUSH(&controller->namesakes->expected, array);
}

void namesakes_stop_expecting(struct controller *controller, uint32_t id)
{
    struct namesakes *namesakes = controller->namesakes;
    struct expected *array = namesakes->expected.items;
    while (array->id != id)
        array++;
    buf_done(&array->key);
    *array = namesakes->expected.items[--namesakes->expected.count];
    wake_untold(controller);
}

static bool follows_expected(const struct namesakes *namesakes, const struct job *job)
{
    SCOPED(buf, key);
    make_key(job->spec->record, &key);
    VEC_EACH (array, &namesakes->expected)
        if (array->id < job->submission->id && array->key.size == key.size &&
            memcmp(array->key.data, key.data, key.size) == 0)
            return true;
    return false;
}

static bool index_next(struct controller *controller, UNUSED struct review_source *source)
{
    SCOPED(job_set, next);
    struct namesakes *namesakes = controller->namesakes;
    jobs_from(controller, namesakes->next_id, 1, &next);
    if (!next.count) {
        namesakes->state = INDEXED;
        wake_untold(controller);
        return false;
    }
    namesakes_place(controller, next.items[0]);
    namesakes->next_id = next.items[0]->record->id + 1;
    return true;
}

static void keep_source(UNUSED struct review_source *source)
{
}

bool namesakes_are_indexed(const struct controller *controller)
{
    return controller->namesakes->state == INDEXED;
}

bool namesakes_is_first(struct controller *controller, const struct job *job)
{
    struct namesakes *namesakes = controller->namesakes;
    if (namesakes->state == NO_INDEX) {
        namesakes->state = INDEXING;
        namesakes->indexing = (struct review_source){.step = index_next, .release = keep_source};
        reviews_add_source(controller, &namesakes->indexing);
    }
    if (namesakes->state == INDEXING || follows_expected(namesakes, job)) {
        VEC_PUSH(&namesakes->untold, job->record->id);
        return false;
    }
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
