/* PMI-1, which MPICH and its relatives speak: lines of "cmd=NAME key=value ..." on a socket that each task inherits. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"

enum { LONGEST_KEY = 64, LONGEST_VALUE = 1024, LONGEST_LINE = 4096, MAX_STORED = 256 << 20 };

static void reply(struct task *task, const char *format, ...) PRINTF(2, 3);

/* A task waits for each answer, so one whose socket is full is not following the protocol. */
static void reply(struct task *task, const char *format, ...)
{
    SCOPED(buf, line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_puts(&line, "\n");
    if (task->pmi_fd >= 0 &&
        send(task->pmi_fd, line.data, line.size, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)line.size)
        fd_close(&task->pmi_fd);
}

/* A value runs to the end of the line, and any other field to the next space. */
static const char *field(struct arena *arena, const char *line, const char *name)
{
    for (const char *at = line; *at; at += strcspn(at, " "), at += strspn(at, " ")) {
        const char *rest = text_after(at, name);
        if (rest && *rest == '=')
            return arena_copy(arena, rest + 1, streq(name, "value") ? strlen(rest + 1) : strcspn(rest + 1, " "));
    }
    return "";
}

static bool store(struct pmi *pmi, const char *key, const char *value)
{
    if (pmi->arena.total > MAX_STORED)
        return false;
    map_put_text(&pmi->values, key, arena_strdup(&pmi->arena, value));
    return true;
}

struct run {
    uint32_t node, nodes, ranks;
};

/* "(vector,(FIRST NODE,NODES,RANKS ON EACH),...)". Without it a library asks each rank where it is. */
static void store_mapping(struct step *step)
{
    SCOPED(buf, text);
    VEC(struct run) runs = {0};
    const Step *record = step->record;
    uint32_t *nodes = xcalloc(record->tasks, sizeof(uint32_t));
    for (uint32_t i = 0; i < record->n_node_allocs; i++)
        for (size_t j = 0; j < record->node_allocs[i]->n_ranks; j++)
            nodes[MIN(record->node_allocs[i]->ranks[j], record->tasks - 1)] = i;
    for (uint32_t rank = 0, count; rank < record->tasks; rank += count) {
        for (count = 1; rank + count < record->tasks && nodes[rank + count] == nodes[rank];)
            count++;
        struct run *last = runs.count ? &runs.items[runs.count - 1] : NULL;
        if (last && last->ranks == count && last->node + last->nodes == nodes[rank])
            last->nodes++;
        else
            VEC_PUSH(&runs, (struct run){nodes[rank], 1, count});
    }
    buf_puts(&text, "(vector");
    VEC_EACH (run, &runs)
        buf_printf(&text, ",(%u,%u,%u)", run->node, run->nodes, run->ranks);
    buf_puts(&text, ")");
    if (text.size < LONGEST_VALUE)
        store(&step->pmi, "PMI_process_mapping", text.data);
    VEC_FREE(&runs);
    free(nodes);
}

static void put(struct step *step, struct task *task, const char *key, const char *value)
{
    struct pmi *pmi = &step->pmi;
    bool ok = *key && strlen(key) <= LONGEST_KEY && strlen(value) <= LONGEST_VALUE &&
              pmi->fresh.size < LARGEST_MESSAGE / 2 && store(pmi, key, value);
    if (ok) {
        buf_add(&pmi->fresh, key, strlen(key) + 1);
        buf_add(&pmi->fresh, value, strlen(value) + 1);
    }
    reply(task, "cmd=put_result rc=%s", ok ? "0 msg=success" : "-1 msg=too_large");
}

static void get(struct step *step, struct task *task, const char *key)
{
    const char *value = map_get_text(&step->pmi.values, key);
    reply(task, "cmd=get_result rc=%s value=%s", value ? "0 msg=success" : "-1 msg=key_not_found",
          value ? value : "unknown");
}

static void enter_barrier(struct step *step, struct task *task)
{
    struct pmi *pmi = &step->pmi;
    pmi->waiting += !task->at_barrier;
    task->at_barrier = true;
    if (pmi->waiting < step->task_count)
        return;
    SCOPED(buf, fresh);
    Exchange exchange = EXCHANGE__INIT;
    fresh = pmi->fresh;
    pmi->fresh = (struct buf){0};
    pmi->waiting = 0;
    exchange.kind = EXCHANGE__KIND__BARRIER;
    exchange.data = (ProtobufCBinaryData){fresh.size, (uint8_t *)fresh.data};
    mpi_node_alloc(step, &exchange);
}

void pmi_take_barrier(struct step *step, const Exchange *exchange)
{
    SCOPED(arena, arena);
    const char *at =
                   arena_copy(&arena, exchange->data.len ? (const void *)exchange->data.data : "", exchange->data.len),
               *end = at + exchange->data.len;
    for (const char *value; at < end && (value = at + strlen(at) + 1) < end; at = value + strlen(value) + 1)
        store(&step->pmi, at, value);
    if (++step->pmi.nodes_heard < step->record->n_node_allocs)
        return;
    step->pmi.nodes_heard = 0;
    for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        if (task->at_barrier)
            reply(task, "cmd=barrier_out rc=0");
        task->at_barrier = false;
    }
}

static void begin(struct step *step, struct task *task, const char *version)
{
    static const char only_one[] = "berth: error: this program speaks PMI-2, and Berth serves PMI-1 and PMIx\n";
    bool ok = streq(version, "1");
    if (!step->pmi.values.count)
        store_mapping(step);
    if (!ok)
        stream_send(step, task->rank, true, only_one, sizeof(only_one) - 1);
    task->has_finalized = false;
    mpi_note_use(step);
    reply(task, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d", ok ? 0 : -1);
}

static void obey(struct step *step, struct task *task, const char *line)
{
    SCOPED(arena, arena);
    const char *command = field(&arena, line, "cmd");
    if (streq(command, "init")) {
        begin(step, task, field(&arena, line, "pmi_version"));
    } else if (streq(command, "get_maxes")) {
        reply(task, "cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", LONGEST_KEY, LONGEST_VALUE);
    } else if (streq(command, "get_appnum")) {
        reply(task, "cmd=appnum appnum=0 rc=0");
    } else if (streq(command, "get_my_kvsname")) {
        reply(task, "cmd=my_kvsname kvsname=%s rc=0", mpi_name(&arena, step));
    } else if (streq(command, "get_universe_size")) {
        reply(task, "cmd=universe_size size=%u rc=0", step->record->tasks);
    } else if (streq(command, "put")) {
        put(step, task, field(&arena, line, "key"), field(&arena, line, "value"));
    } else if (streq(command, "get")) {
        get(step, task, field(&arena, line, "key"));
    } else if (streq(command, "barrier_in")) {
        enter_barrier(step, task);
    } else if (streq(command, "finalize")) {
        task->has_finalized = true;
        reply(task, "cmd=finalize_ack rc=0");
    } else if (streq(command, "abort")) {
        mpi_abort(step, task->rank, (int)strtol(field(&arena, line, "exitcode"), NULL, 10));
    } else if (*command || streq(line, "endcmd")) { /* the last line of a request to spawn */
        reply(task, "cmd=%s_result rc=-1 msg=not_supported",
              streq(line, "endcmd") ? "spawn" : (char *)arena_copy(&arena, command, strcspn(command, "_")));
    }
}

void pmi_serve(struct step *step, struct task *task)
{
    struct buf *lines = &task->pmi_lines;
    ssize_t size =
        task->pmi_fd < 0 ? 0 : recv(task->pmi_fd, buf_reserve(lines, LONGEST_LINE), LONGEST_LINE, MSG_DONTWAIT);
    buf_resize(lines, lines->size + (size_t)MAX(size, 0));
    for (char *end; lines->size && (end = memchr(lines->data, '\n', lines->size));
         buf_drop_front(lines, (size_t)(end - lines->data) + 1)) {
        *end = '\0';
        obey(step, task, lines->data);
    }
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR) || lines->size > LONGEST_LINE)
        fd_close(&task->pmi_fd);
}
