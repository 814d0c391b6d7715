#include "daemon/pmix/server.h"

#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <unistd.h>

#include "daemon/pmix/to_supervisor.h"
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
    const uint32_t *node_of_rank;
    struct arena arena;
    pthread_mutex_t lock; /* of the rest */
    VEC(struct gathering) gatherings;
    uint64_t questions;
} server = {.lock = PTHREAD_MUTEX_INITIALIZER};

static Exchange make_exchange(Exchange__Kind kind, const char *key, const char *data, size_t size)
{
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = kind;
    exchange.key = (char *)key;
    exchange.data = (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
    return exchange;
}

static void send_about_rank(Exchange__Kind kind, const char *key, uint32_t rank, int status)
{
    Exchange exchange = make_exchange(kind, key, NULL, 0);
    exchange.rank = rank;
    exchange.status = status;
    to_supervisor_send(&exchange);
}

/* These two need the lock. */
static struct gathering *find(const char *key)
{
    VEC_EACH (gathering, &server.gatherings)
        if (streq(gathering->key, key))
            return gathering;
    return NULL;
}

static struct gathering *find_or_add(const char *key)
{
    struct gathering *gathering = find(key);
    if (gathering)
        return gathering;
    VEC_PUSH(&server.gatherings, (struct gathering){.key = xstrdup(key)});
    return &server.gatherings.items[server.gatherings.count - 1];
}

static void expect(const char *key, pmix_modex_cbfunc_t done, void *context)
{
    pthread_mutex_lock(&server.lock);
    struct gathering *gathering = find_or_add(key);
    gathering->done = done;
    gathering->context = context;
    pthread_mutex_unlock(&server.lock);
}

/* A fence is known by its ranks. srun passes all on in one order, so the next among them cannot overtake it. */
static pmix_status_t on_fence(const pmix_proc_t procs[], size_t count, UNUSED const pmix_info_t info[],
                              UNUSED size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *context)
{
    SCOPED(numbers, ranks);
    SCOPED(numbers, nodes);
    bool is_for_everyone = count == 0;
    for (size_t i = 0; i < count; i++) {
        if (procs[i].rank >= server.step->tasks) { /* the wildcard */
            is_for_everyone = true;
            break;
        }
        VEC_PUSH(&ranks, procs[i].rank);
        VEC_PUSH(&nodes, server.node_of_rank[procs[i].rank]);
    }
    numbers_sort_unique(&ranks);
    numbers_sort_unique(&nodes);
    SCOPED(buf, key);
    buf_puts(&key, "fence");
    for (size_t i = 0; !is_for_everyone && i < ranks.count; i++)
        buf_printf(&key, " %u", ranks.items[i]);
    expect(key.data, done, context);

    Exchange exchange = make_exchange(EXCHANGE__KIND__FENCE, key.data, data, size);
    exchange.nodes = (uint32_t)(is_for_everyone ? server.step->n_node_allocs : nodes.count);
    to_supervisor_send(&exchange);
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
    send_about_rank(EXCHANGE__KIND__ASK, key, proc->rank, 0);
    return PMIX_SUCCESS;
}

static void on_answer(pmix_status_t status, char *data, size_t size, void *key)
{
    Exchange exchange = make_exchange(EXCHANGE__KIND__ANSWER, key, data, status == PMIX_SUCCESS ? size : 0);
    to_supervisor_send(&exchange);
    free(key);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
                                  UNUSED void *context)
{
    send_about_rank(EXCHANGE__KIND__BEGUN, "", proc->rank, 0);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, UNUSED void *object, UNUSED pmix_op_cbfunc_t done,
                                  UNUSED void *context)
{
    send_about_rank(EXCHANGE__KIND__FINALIZED, "", proc->rank, 0);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *proc, UNUSED void *object, int status, UNUSED const char text[],
                              UNUSED pmix_proc_t procs[], UNUSED size_t count, pmix_op_cbfunc_t done, void *context)
{
    send_about_rank(EXCHANGE__KIND__ABORT, "", proc->rank, status);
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

static void answer_if_own_rank(const Exchange *question)
{
    if (question->rank >= server.step->tasks || server.node_of_rank[question->rank] != server.node_index)
        return;
    pmix_proc_t proc = proc_of(question->rank);
    char *key = xstrdup(question->key);
    if (PMIx_server_dmodex_request(&proc, on_answer, key) != PMIX_SUCCESS)
        on_answer(PMIX_ERROR, NULL, 0, key);
}

/* True if that was the last part, and the gathering has been moved to `whole`. Another node may reach a fence before
 * this one does, but an answer that nobody here waits for is some other node's. */
static bool add_part(const Exchange *part, struct gathering *whole)
{
    pthread_mutex_lock(&server.lock);
    struct gathering *gathering = part->kind == EXCHANGE__KIND__FENCE ? find_or_add(part->key) : find(part->key);
    bool is_whole = false;
    if (gathering) {
        if (part->data.len)
            buf_add(&gathering->data, part->data.data, part->data.len);
        is_whole = ++gathering->heard >= part->nodes;
    }
    if (is_whole) {
        *whole = *gathering;
        VEC_SWAP_OUT(&server.gatherings, gathering - server.gatherings.items);
    }
    pthread_mutex_unlock(&server.lock);
    return is_whole;
}

static void gather(const Exchange *part)
{
    struct gathering whole;
    if (!add_part(part, &whole))
        return;
    free(whole.key);
    if (!whole.done) { /* it was a fence of other nodes only */
        buf_done(&whole.data);
        return;
    }
    bool is_found = part->kind == EXCHANGE__KIND__FENCE || whole.data.size;
    /* The library frees the data. */
    whole.done(is_found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, whole.data.data, whole.data.size, whole.context, free,
               whole.data.data);
}

void server_take(const Exchange *exchange)
{
    if (exchange->kind == EXCHANGE__KIND__ASK)
        answer_if_own_rank(exchange);
    else if (exchange->kind == EXCHANGE__KIND__FENCE || exchange->kind == EXCHANGE__KIND__ANSWER)
        gather(exchange);
}

enum { MAX_FACTS = 16 };

struct facts {
    pmix_info_t items[MAX_FACTS];
    size_t count;
};

static void add(struct facts *facts, const char *key, const void *value, pmix_data_type_t type)
{
    pmix_info_t *fact = &facts->items[facts->count++];
    PMIX_INFO_LOAD(fact, key, value, type); /* OpenPMIx has the function only from 4.2 */
}

/* The library works out from these which ranks are neighbours. */
static void add_maps(struct facts *facts)
{
    SCOPED(buf, nodes);
    SCOPED(buf, ranks);
    char *node_map = NULL, *rank_map = NULL;
    for (size_t i = 0; i < server.step->n_node_allocs; i++) {
        const StepAlloc *part = server.step->node_allocs[i];
        buf_separate(&nodes, ",");
        buf_puts(&nodes, pmix_host_of(&server.arena, part));
        for (size_t j = 0; j < part->n_ranks; j++) {
            buf_separate(&ranks, j == 0 ? ";" : ",");
            buf_number(&ranks, part->ranks[j]);
        }
    }
    if (PMIx_generate_regex(buf_text(&nodes), &node_map) == PMIX_SUCCESS)
        add(facts, PMIX_NODE_MAP, node_map, PMIX_REGEX);
    if (PMIx_generate_ppn(buf_text(&ranks), &rank_map) == PMIX_SUCCESS)
        add(facts, PMIX_PROC_MAP, rank_map, PMIX_REGEX);
}

static bool succeeded(pmix_status_t status, struct error *err)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        return FAIL(err, "OpenPMIx says %s", PMIx_Error_string(status));
    return true;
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

/* The port is told only in the variables that the library would give a task. */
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
    if (!setup->step || setup->node_index >= setup->step->n_node_allocs) {
        error_set(err, "the supervisor has named no step");
        return 0;
    }
    struct facts facts = {0};
    server.step = setup->step;
    server.node_index = setup->node_index;
    server.node_of_rank = pmix_list_nodes_of_ranks(&server.arena, server.step);
    add(&facts, PMIX_SERVER_TMPDIR, dir, PMIX_STRING);
    add(&facts, PMIX_SYSTEM_TMPDIR, dir, PMIX_STRING);
    add(&facts, PMIX_SERVER_NSPACE, PMIX_SERVER_NAME, PMIX_STRING);
    add(&facts, PMIX_SERVER_RANK, &server.node_index, PMIX_PROC_RANK);
    add(&facts, PMIX_HOSTNAME, pmix_host_of(&server.arena, server.step->node_allocs[server.node_index]), PMIX_STRING);
    if (!succeeded(PMIx_server_init(&module, facts.items, facts.count), err) || !register_step(dir, err))
        return 0;
    return find_port(err);
}
