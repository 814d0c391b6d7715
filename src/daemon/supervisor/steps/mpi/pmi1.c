#include "daemon/supervisor/steps/mpi/pmi1.h"

#include "lib/base/text.h"
#include "lib/wire/pmix.h"

/* One line from a task. */
struct request {
    struct pmi_client *client;
    const char *line;
    struct arena arena;
};

PRINTF(2, 3) static void reply(struct pmi_client *client, const char *format, ...)
{
    SCOPED(buf, line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_puts(&line, "\n");
    pmi_send(client, &line);
}

/* A value runs to the end of the line, and any other field to the next space. "" if it is missing. */
static const char *field(struct request *request, const char *name)
{
    const char *at = request->line;
    while (*at) {
        const char *rest = text_after(at, name);
        if (rest && scan_byte(&rest, '='))
            return arena_copy(&request->arena, rest, streq(name, "value") ? strlen(rest) : strcspn(rest, " "));
        at += strcspn(at, " ");
        at += strspn(at, " ");
    }
    return "";
}

static void handle_init(struct request *request)
{
    struct pmi_client *client = request->client;
    struct pmi *pmi = client->pmi;
    const char *version = field(request, "pmi_version");
    bool is_served = list_has("1,2", version);
    client->speaks_2 = streq(version, "2");
    if (!pmi->values.count)
        pmi_store_mapping(pmi);
    if (!is_served)
        pmi->hooks.complain(pmi->hooks.context, client->index,
                            "this program speaks a PMI that is unknown; Berth serves PMI-1, PMI-2 and PMIx");
    pmi_tell(client, EXCHANGE__KIND__BEGUN, 0);
    if (client->speaks_2)
        reply(client, "cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0");
    else
        reply(client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d", is_served ? 0 : -1);
}

static void handle_get_maxes(struct request *request)
{
    reply(request->client, "cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", PMI_LONGEST_KEY,
          PMI_LONGEST_VALUE);
}

static void handle_get_appnum(struct request *request)
{
    reply(request->client, "cmd=appnum appnum=0 rc=0");
}

static void handle_get_kvsname(struct request *request)
{
    const char *name = pmix_name_of(&request->arena, request->client->pmi->step);
    reply(request->client, "cmd=my_kvsname kvsname=%s rc=0", name);
}

static void handle_get_universe_size(struct request *request)
{
    reply(request->client, "cmd=universe_size size=%u rc=0", request->client->pmi->step->tasks);
}

static void handle_put(struct request *request)
{
    if (pmi_put(request->client->pmi, field(request, "key"), field(request, "value")))
        reply(request->client, "cmd=put_result rc=0 msg=success");
    else
        reply(request->client, "cmd=put_result rc=-1 msg=too_large");
}

static void handle_get(struct request *request)
{
    const char *value = map_get_text(&request->client->pmi->values, field(request, "key"));
    if (value)
        reply(request->client, "cmd=get_result rc=0 msg=success value=%s", value);
    else
        reply(request->client, "cmd=get_result rc=-1 msg=key_not_found value=unknown");
}

static void handle_barrier_in(struct request *request)
{
    pmi_enter_barrier(request->client);
}

static void handle_finalize(struct request *request)
{
    pmi_tell(request->client, EXCHANGE__KIND__FINALIZED, 0);
    reply(request->client, "cmd=finalize_ack rc=0");
}

static void handle_abort(struct request *request)
{
    pmi_tell(request->client, EXCHANGE__KIND__ABORT, (int)strtol(field(request, "exitcode"), NULL, 10));
}

static const struct command {
    const char *name;
    void (*handle)(struct request *request);
} commands[] = {
    {"init", handle_init},
    {"get_maxes", handle_get_maxes},
    {"get_appnum", handle_get_appnum},
    {"get_my_kvsname", handle_get_kvsname},
    {"get_universe_size", handle_get_universe_size},
    {"put", handle_put},
    {"get", handle_get},
    {"barrier_in", handle_barrier_in},
    {"finalize", handle_finalize},
    {"abort", handle_abort},
};

static void dispatch(struct request *request)
{
    const char *name = field(request, "cmd");
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (streq(commands[i].name, name)) {
            commands[i].handle(request);
            return;
        }
    }
    if (streq(request->line, "endcmd")) /* the last of the lines of a request to spawn */
        reply(request->client, "cmd=spawn_result rc=-1 msg=not_supported");
    else if (*name)
        reply(request->client, "cmd=%.*s_result rc=-1 msg=not_supported", (int)strcspn(name, "_"), name);
}

void pmi1_obey(struct pmi_client *client)
{
    struct buf *unread = &client->unread;
    char *end;
    while (!client->speaks_2 && unread->size && (end = memchr(unread->data, '\n', unread->size))) {
        *end = '\0';
        struct request request = {.client = client, .line = unread->data};
        dispatch(&request);
        arena_done(&request.arena);
        buf_drop_front(unread, (size_t)(end - unread->data) + 1);
    }
}

void pmi1_pass_barrier(struct pmi_client *client)
{
    reply(client, "cmd=barrier_out rc=0");
}
