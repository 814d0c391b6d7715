/* What shapes share: the nodes that they may use, and the form by which one's failure speaks for others. */
#include "lib/policy/assoc_policy.h"
#include "lib/sched/internal.h"

void key_add_request(struct buf *key, const struct request *request)
{
    enum { WORDS = sizeof(*request) / sizeof(uint64_t) };
    uint64_t words[WORDS];
    char *out = buf_reserve(key, 1 + WORDS * (1 + sizeof(uint64_t)));
    size_t size = 0;
    memcpy(words, request, sizeof(words));
    for (size_t i = 0; i < WORDS; i++) { /* most are 0 */
        if (!words[i])
            continue;
        out[size++] = (char)(i + 1);
        memcpy(out + size, &words[i], sizeof(uint64_t));
        size += sizeof(uint64_t);
    }
    out[size++] = 0;
    buf_resize(key, key->size + size);
}

static bool is_reserved(const struct sched *sched, const struct sched_reservation *reserve, uint32_t node)
{
    VEC_EACH (tenant, &sched->booked.nodes[node])
        if (tenant->alloc == &reserve->alloc)
            return true;
    return false;
}

static void scope_free(struct scope *scope)
{
    demand_done(&scope->demand);
    free(scope->members);
    buf_done(&scope->key);
    free(scope);
}

static bool scope_prepare(const struct sched *sched, struct scope *scope, const struct sched_reservation *reserve,
                          const JobSpec *spec, struct error *err)
{
    if (!demand_find_nodes(&scope->demand, spec, err))
        return false;
    scope->members = xcalloc(sched->stock.words, sizeof(uint64_t));
    VEC_EACH (choice, &scope->demand.choices) {
        size_t kept = 0;
        VEC_EACH (node, &choice->nodes) {
            if (reserve && !reserve_lets_roam(reserve) && !is_reserved(sched, reserve, *node))
                continue;
            bits_add(scope->members, *node);
            choice->nodes.items[kept++] = *node;
        }
        choice->nodes.count = kept;
    }
    return true;
}

bool shape_take_scope(struct sched *sched, struct shape *shape, const JobSpec *spec, struct error *err)
{
    SCOPED(buf, key);
    struct demand *demand = &shape->demand;
    const struct request *request = &demand->request;
    const char *texts[] = {demand->partition->name, spec->constraint, spec->prefer,
                           spec->nodelist,          spec->exclude,    spec->reservation};
    const uint32_t counts[] = {request->arbitrary, request->max_nodes, request->tasks};
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_add(&key, texts[i], strlen(texts[i]) + 1);
    if (*spec->nodelist || request->arbitrary)
        buf_add(&key, counts, sizeof(counts));
    struct scope *scope = map_get(&sched->scopes, key.data, key.size);
    if (!scope) {
        scope = xcalloc(1, sizeof(*scope));
        scope->demand = *demand;
        if (!scope_prepare(sched, scope, shape->reservation, spec, err)) {
            scope_free(scope);
            return false;
        }
        buf_add(&scope->key, key.data, key.size);
        map_put(&sched->scopes, key.data, key.size, scope);
    }
    scope->users++;
    shape->scope = scope;
    demand->choices = scope->demand.choices;
    demand->required = scope->demand.required;
    demand->members = scope->members;
    return true;
}

void scope_put(struct sched *sched, struct scope *scope)
{
    if (!scope || --scope->users)
        return;
    map_take(&sched->scopes, scope->key.data, scope->key.size);
    scope_free(scope);
}

static struct bulk bulk_of(const struct request *request)
{
    bool takes_all = request->mem_basis == MEMORY_BASIS__PER_NODE && !request->mem_mb;
    return (struct bulk){(uint64_t)request->time_limit_min * 60 - request->spare_s,
                         takes_all ? UINT64_MAX - 1 : request->mem_mb};
}

static void add_form(struct buf *key, struct request request)
{
    request.time_limit_min = request.spare_s = 0;
    request.mem_mb = request.mem_mb != 0;
    key_add_request(key, &request);
}

void shape_take_form(struct sched *sched, struct shape *shape)
{
    SCOPED(buf, key);
    const struct assoc_policy *assoc_policy = shape->assoc_policy;
    /* Whom a job may displace depends on its QOS, and so then does what it must keep clear of. */
    const uint64_t facts[] = {(uintptr_t)shape->scope, shape->eased.request.max_nodes,
                              assoc_policy && assoc_policy->preempts_any ? (uintptr_t)assoc_policy->qos : 0,
                              assoc_policy && assoc_policy->reserves};
    buf_add(&key, facts, sizeof(facts));
    add_form(&key, shape->demand.request);
    struct form *form = map_get(&sched->forms, key.data, key.size);
    if (!form) {
        form = xcalloc(1, sizeof(*form));
        *form = (struct form){.sched = sched, .tier = sched_find_tier(sched, shape->demand.partition->tier)};
        buf_add(&form->key, key.data, key.size);
        map_put(&sched->forms, key.data, key.size, form);
    }
    shape->form = form;
    shelf_add(&form->shapes, &shape->place, bulk_of(&shape->demand.request));
}

void shape_leave_form(struct shape *shape)
{
    struct form *form = shape->form;
    if (!form)
        return;
    shelf_remove(&form->shapes, &shape->place);
    form_requeue(form);
    if (form->shapes.root)
        return;
    map_take(&form->sched->forms, form->key.data, form->key.size);
    buf_done(&form->key);
    VEC_FREE(&form->failures);
    VEC_FREE(&form->passed_over);
    free(form);
}

void form_requeue(struct form *form)
{
    bool prunes = form->sched->is_in_pass && form->tried_in == form->sched->passes;
    if (!prunes && form->frontier.has_begun)
        frontier_done(&form->frontier);
    struct shelved *first =
        prunes ? shelf_search(&form->shapes, &form->passed_over, &form->frontier) : shelf_first(&form->shapes);
    form->first = first ? CONTAINER_OF(first, struct shape, place) : NULL;
    if (first)
        heap_put(&form->tier->forms, &form->turn, first->turn);
    else
        heap_remove(&form->tier->forms, &form->turn);
}
