#include "daemon/pmix/server.h"

#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/wire/pmix.h"

/* A fence, or a question about one rank of another node, and what has come for it so far. */
struct gathering {
    char *key;
    struct buf data;
    uint32_t heard;
    pmix_modex_cbfunc_t done; /* NULL until this node has joined in */
    void *context;
};

static struct {
    const Step *step;
    uint32_t node_index;
    uint32_t *node_alloc_of; /* each rank */
    struct arena arena;
    pthread_mutex_t lock; /* of the rest */
    VEC(struct gathering) gatherings;
    uint64_t questions;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void node_alloc(Exchange__Kind kind, const char *key, uint32_t number, const char *data, size_t size)
{
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = kind;
    exchange.key = (char *)key;
    *(kind == EXCHANGE__KIND__FENCE ? &exchange.nodes : &exchange.rank) = number;
    exchange.data = (ProtobufCBinaryData){size, (uint8_t *)data};
    tell_supervisor(MESSAGE(EXCHANGE, exchange, &exchange));
}

static struct gathering *find(const char *key, bool makes)
{
    VEC_EACH (gathering, &server.gatherings)
        if (streq(gathering->key, key))
            return gathering;
    if (makes)
        VEC_PUSH(&server.gatherings, (struct gathering){xstrdup(key)});
    return makes ? &server.gatherings.items[server.gatherings.count - 1] : NULL;
}

static void expect(const char *key, pmix_modex_cbfunc_t done, void *context)
{
    pthread_mutex_lock(&server.lock);
    struct gathering *gathering = find(key, true);
    gathering->done = done;
    gathering->context = context;
    pthread_mutex_unlock(&server.lock);
}

/* A fence is known by its ranks. srun passes all on in one order, so the next among them cannot overtake it. */
static pmix_status_t on_fence(const pmix_proc_t procs[], size_t count, UNUSED const pmix_info_t info[],
                              UNUSED size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *context)
{
    SCOPED(buf, key);
    SCOPED(numbers, ranks);
    SCOPED(numbers, node_allocs);
    bool everyone = !count;
    for (size_t i = 0; i < count; i++) {
        everyone |= procs[i].rank >= server.step->tasks;
        VEC_PUSH(&ranks, procs[i].rank);
        VEC_PUSH(&node_allocs, server.node_alloc_of[MIN(procs[i].rank, server.step->tasks - 1)]);
    }
    numbers_sort_unique(&ranks);
    numbers_sort_unique(&node_allocs);
    buf_puts(&key, "fence");
    for (size_t i = 0; !everyone && i < ranks.count; i++)
        buf_printf(&key, " %u", ranks.items[i]);
    expect(key.data, done, context);
    node_alloc(EXCHANGE__KIND__FENCE, key.data, (uint32_t)(everyone ? server.step->n_node_allocs : node_allocs.count),
               data, size);
    return PMIX_SUCCESS;
}

static pmix_status_t on_question(const pmix_proc_t *proc, UNUSED const pmix_info_t info[], UNUSED size_t count,
                                 pmix_modex_cbfunc_t done, void *context)
{
    SCOPED(arena, arena);
    if (proc->rank >= server.step->tasks || !streq(proc->nspace, pmix_name_of(&arena, server.step)))
        return PMIX_ERR_NOT_FOUND;
    const char *key = arena_printf(&arena, "%u asks %llu", server.node_index, (unsigned long long)++server.questions);
    expect(key, done, context);
    node_alloc(EXCHANGE__KIND__ASK, key, proc->rank, NULL, 0);
    return PMIX_SUCCESS;
}

static void on_answer(pmix_status_t status, char *data, size_t size, void *key)
{
    node_alloc(EXCHANGE__KIND__ANSWER, key, 0, data, status == PMIX_SUCCESS ? size : 0);
    free(key);
}

static pmix_status_t on_connected(UNUSED const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
                                  UNUSED void *context)
{
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
                                  UNUSED void *context)
{
    node_alloc(EXCHANGE__KIND__FINALIZED, "", proc->rank, NULL, 0);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *proc, UNUSED void *object, int status, UNUSED const char text[],
                              UNUSED pmix_proc_t procs[], UNUSED size_t count, pmix_op_cbfunc_t done, void *context)
{
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = EXCHANGE__KIND__ABORT;
    exchange.rank = proc->rank;
    exchange.status = status;
    tell_supervisor(MESSAGE(EXCHANGE, exchange, &exchange));
    if (done)
        done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

static pmix_proc_t proc_of(uint32_t rank)
{
    SCOPED(arena, arena);
    pmix_proc_t proc;
    PMIX_LOAD_PROCID(&proc, pmix_name_of(&arena, server.step), rank);
    return proc;
}

void server_take(const Exchange *exchange)
{
    bool is_fence = exchange->kind == EXCHANGE__KIND__FENCE;
    if (exchange->kind == EXCHANGE__KIND__ASK && exchange->rank < server.step->tasks &&
        server.node_alloc_of[exchange->rank] == server.node_index) {
        pmix_proc_t proc = proc_of(exchange->rank);
        char *key = xstrdup(exchange->key);
        if (PMIx_server_dmodex_request(&proc, on_answer, key) != PMIX_SUCCESS)
            on_answer(PMIX_ERROR, NULL, 0, key);
    }
    pthread_mutex_lock(&server.lock);
    struct gathering *found =
                         is_fence || exchange->kind == EXCHANGE__KIND__ANSWER ? find(exchange->key, is_fence) : NULL,
                     whole = {0};
    if (found && exchange->data.len)
        buf_add(&found->data, exchange->data.data, exchange->data.len);
    if (found && ++found->heard >= exchange->nodes) {
        whole = *found;
        VEC_SWAP_OUT(&server.gatherings, found - server.gatherings.items);
    }
    pthread_mutex_unlock(&server.lock);
    if (whole.done)
        whole.done(is_fence || whole.data.size ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, whole.data.data, whole.data.size,
                   whole.context, free, whole.data.data);
    else
        buf_done(&whole.data);
    free(whole.key);
}

enum { MAX_FACTS = 16 };

struct facts {
    pmix_info_t items[MAX_FACTS];
    size_t count;
};

static void add(struct facts *facts, const char *key, const void *value, pmix_data_type_t type)
{
    PMIx_Info_load(&facts->items[facts->count++], key, value, type);
}

/* The library works out from these which ranks are neighbours. */
static void add_maps(struct facts *facts)
{
    SCOPED(buf, nodes);
    SCOPED(buf, ranks);
    char *node_map = NULL, *rank_map = NULL;
    for (size_t i = 0; i < server.step->n_node_allocs; i++) {
        const StepAlloc *part = server.step->node_allocs[i];
        buf_printf(&nodes, "%s%s", i ? "," : "", part->node);
        for (size_t j = 0; j < part->n_ranks; j++)
            buf_printf(&ranks, "%s%u", j ? "," : i ? ";" : "", part->ranks[j]);
    }
    if (PMIx_generate_regex(buf_text(&nodes), &node_map) == PMIX_SUCCESS)
        add(facts, PMIX_NODE_MAP, node_map, PMIX_REGEX);
    if (PMIx_generate_ppn(buf_text(&ranks), &rank_map) == PMIX_SUCCESS)
        add(facts, PMIX_PROC_MAP, rank_map, PMIX_REGEX);
}

static bool succeeded(pmix_status_t status, struct error *err)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED ||
           FAIL(err, "OpenPMIx says %s", PMIx_Error_string(status));
}

static bool register_step(const char *dir, struct error *err)
{
    const StepAlloc *own = server.step->node_allocs[server.node_index];
    struct facts facts = {0};
    pmix_proc_t proc = proc_of(0);
    add(&facts, PMIX_JOB_SIZE, &server.step->tasks, PMIX_UINT32);
    add(&facts, PMIX_UNIV_SIZE, &server.step->tasks, PMIX_UINT32);
    add(&facts, PMIX_MAX_PROCS, &server.step->tasks, PMIX_UINT32);
    add(&facts, PMIX_APPNUM, &(uint32_t){0}, PMIX_UINT32);
    add(&facts, PMIX_JOBID, proc.nspace, PMIX_STRING);
    add(&facts, PMIX_TMPDIR, dir, PMIX_STRING);
    add(&facts, PMIX_NSDIR, dir, PMIX_STRING);
    add(&facts, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    add_maps(&facts);
    bool ok = succeeded(
        PMIx_server_register_nspace(proc.nspace, (int)own->n_ranks, facts.items, facts.count, NULL, NULL), err);
    for (size_t i = 0; ok && i < own->n_ranks; i++) {
        proc.rank = own->ranks[i];
        ok = succeeded(PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL), err);
    }
    return ok;
}

/* It is told only in the variables that the library would give a task. */
static uint32_t find_port(struct error *err)
{
    char **variables = NULL;
    uint32_t port = 0;
    pmix_proc_t proc = proc_of(server.step->node_allocs[server.node_index]->ranks[0]);
    if (!succeeded(PMIx_server_setup_fork(&proc, &variables), err))
        return 0;
    for (char **variable = variables; variable && *variable; variable++)
        if (text_after(*variable, "PMIX_SERVER_URI") && strstr(*variable, "tcp4://127.0.0.1:"))
            parse_u32(strrchr(*variable, ':') + 1, &port);
    error_set(err, "OpenPMIx does not listen on 127.0.0.1");
    return port;
}

uint32_t server_start(const MpiSetup *setup, const char *dir, struct error *err)
{
    static pmix_server_module_t module = {.client_connected = on_connected,
                                          .client_finalized = on_finalized,
                                          .abort = on_abort,
                                          .fence_nb = on_fence,
                                          .direct_modex = on_question};
    struct facts facts = {0};
    server.step = setup->step;
    server.node_index = setup->node_index;
    server.node_alloc_of = ARENA_NEW(&server.arena, uint32_t, server.step->tasks);
    for (uint32_t i = 0; i < server.step->n_node_allocs; i++)
        for (size_t j = 0; j < server.step->node_allocs[i]->n_ranks; j++)
            server.node_alloc_of[MIN(server.step->node_allocs[i]->ranks[j], server.step->tasks - 1)] = i;
    add(&facts, PMIX_SERVER_TMPDIR, dir, PMIX_STRING);
    add(&facts, PMIX_SYSTEM_TMPDIR, dir, PMIX_STRING);
    add(&facts, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
    add(&facts, PMIX_SERVER_RANK, &server.node_index, PMIX_PROC_RANK);
    add(&facts, PMIX_HOSTNAME, server.step->node_allocs[server.node_index]->node, PMIX_STRING);
    return succeeded(PMIx_server_init(&module, facts.items, facts.count), err) && register_step(dir, err)
               ? find_port(err)
               : 0;
}
