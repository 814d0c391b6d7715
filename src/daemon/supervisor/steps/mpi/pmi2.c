#include "daemon/supervisor/steps/mpi/pmi2.h"

#include "daemon/supervisor/steps/mpi/pmi2_frames.h"

struct request {
    struct pmi_client *client;
    struct words fields;
    struct arena arena;
};

static void request_done(struct request *request)
{
    words_done(&request->fields);
    arena_done(&request->arena);
}

/* "" if it is missing. */
static const char *field(const struct request *request, const char *name)
{
    VEC_EACH (entry, &request->fields) {
        const char *rest = text_after(*entry, name);
        if (rest && scan_byte(&rest, '='))
            return rest;
    }
    return "";
}

/* `results` ends with NULL. A task with several threads names the one that asks, and needs the name back. */
static void respond(struct pmi_client *client, const char *command, const char *thread, const char *const *results)
{
    SCOPED(arena, arena);
    SCOPED(words, fields);
    SCOPED(buf, frame);
    VEC_PUSH(&fields, arena_printf(&arena, "cmd=%s-response", command));
    if (*thread)
        VEC_PUSH(&fields, arena_printf(&arena, "thrid=%s", thread));
    for (; *results; results++)
        VEC_PUSH(&fields, *results);
    pmi2_frame_write(&frame, &fields);
    pmi_send(client, &frame);
}

#define REPLY(request, ...)                                                                                            \
    respond((request)->client, field(request, "cmd"), field(request, "thrid"), (const char *[]){__VA_ARGS__, NULL})

static void reply_stored(struct request *request, bool is_stored)
{
    if (is_stored)
        REPLY(request, "rc=0");
    else
        REPLY(request, "rc=-1", "errmsg=too large");
}

static void reply_found(struct request *request, const char *value)
{
    if (value)
        REPLY(request, "rc=0", "found=TRUE", arena_printf(&request->arena, "value=%s", value));
    else
        REPLY(request, "rc=0", "found=FALSE");
}

static void set_text(struct buf *buf, const char *text)
{
    buf_resize(buf, 0);
    buf_puts(buf, text);
}

static void handle_init(struct request *request)
{
    const struct pmi *pmi = request->client->pmi;
    const char *rank = arena_printf(&request->arena, "rank=%u", pmi->part->ranks[request->client->index]);
    const char *size = arena_printf(&request->arena, "size=%u", pmi->step->tasks);
    REPLY(request, "rc=0", "pmi-version=2", "pmi-subversion=0", rank, size, "appnum=0", "debugged=FALSE",
          "pmiverbose=FALSE");
}

/* Some libraries read the two numbers. */
static void handle_get_id(struct request *request)
{
    const Step *step = request->client->pmi->step;
    REPLY(request, "rc=0", arena_printf(&request->arena, "jobid=%u.%u", step->job_id, step->id));
}

static void handle_put(struct request *request)
{
    reply_stored(request, pmi_put(request->client->pmi, field(request, "key"), field(request, "value")));
}

static void handle_get(struct request *request)
{
    reply_found(request, map_get_text(&request->client->pmi->values, field(request, "key")));
}

static void handle_fence(struct request *request)
{
    set_text(&request->client->thread, field(request, "thrid"));
    pmi_enter_barrier(request->client);
}

static void handle_get_job_fact(struct request *request)
{
    const struct pmi *pmi = request->client->pmi;
    const char *key = field(request, "key");
    if (streq(key, "universeSize"))
        reply_found(request, arena_printf(&request->arena, "%u", pmi->step->tasks));
    else
        reply_found(request, streq(key, "PMI_process_mapping") ? map_get_text(&pmi->values, key) : NULL);
}

static void handle_put_node_fact(struct request *request)
{
    struct pmi *pmi = request->client->pmi;
    const char *key = field(request, "key"), *value = field(request, "value");
    bool is_stored = pmi_store(pmi, &pmi->node_facts, key, value);
    reply_stored(request, is_stored);
    const char *found[] = {"rc=0", "found=TRUE", arena_printf(&request->arena, "value=%s", value), NULL};
    for (struct pmi_client *other = pmi->clients; is_stored && other < pmi->clients + pmi->part->n_ranks; other++) {
        if (!streq(buf_text(&other->awaited_fact), key))
            continue;
        set_text(&other->awaited_fact, "");
        respond(other, "info-getnodeattr", buf_text(&other->thread), found);
    }
}

static void handle_get_node_fact(struct request *request)
{
    struct pmi_client *client = request->client;
    const char *value = map_get_text(&client->pmi->node_facts, field(request, "key"));
    if (value || !strcaseeq(field(request, "wait"), "TRUE")) {
        reply_found(request, value);
        return;
    }
    set_text(&client->awaited_fact, field(request, "key"));
    set_text(&client->thread, field(request, "thrid"));
}

static void handle_finalize(struct request *request)
{
    pmi_tell(request->client, EXCHANGE__KIND__FINALIZED, 0);
    REPLY(request, "rc=0");
}

/* The protocol has no place for a status. */
static void handle_abort(struct request *request)
{
    pmi_tell(request->client, EXCHANGE__KIND__ABORT, 1);
}

static const struct command {
    const char *name;
    void (*handle)(struct request *request);
} commands[] = {
    {"fullinit", handle_init},
    {"job-getid", handle_get_id},
    {"kvs-put", handle_put},
    {"kvs-get", handle_get},
    {"kvs-fence", handle_fence},
    {"info-getjobattr", handle_get_job_fact},
    {"info-putnodeattr", handle_put_node_fact},
    {"info-getnodeattr", handle_get_node_fact},
    {"finalize", handle_finalize},
    {"abort", handle_abort},
};

static void dispatch(struct request *request)
{
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (streq(commands[i].name, field(request, "cmd"))) {
            commands[i].handle(request);
            return;
        }
    }
    REPLY(request, "rc=-1", "errmsg=not supported");
}

bool pmi2_obey(struct pmi_client *client)
{
    size_t size;
    while ((size = pmi2_frame_size(&client->unread)) && size != SIZE_MAX) {
        SCOPED(request, request);
        request.client = client;
        pmi2_frame_read(&request.arena, client->unread.data, size, &request.fields);
        buf_drop_front(&client->unread, size);
        dispatch(&request);
    }
    return size == 0;
}

void pmi2_pass_barrier(struct pmi_client *client)
{
    respond(client, "kvs-fence", buf_text(&client->thread), (const char *[]){"rc=0", NULL});
}
