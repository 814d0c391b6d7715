#include "cmd/srun/broadcast.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/srun/libraries.h"
#include "cmd/submit/cli_filter.h"
#include "lib/base/files.h"
#include "lib/model/cluster.h"
#include "lib/wire/fanout.h"

enum { PIECE = 256 << 10, DEFAULT_TIMEOUT_S = 120 };

struct delivery {
    struct fan fan;
    const struct words *nodes;
    size_t ready, stored;
    bool failed;
    int timeout_ms;
    struct error *err;
};

/* One for each job. */
struct deliveries {
    struct delivery *items;
    size_t count, capacity;
};

static void deliveries_done(struct deliveries *deliveries)
{
    VEC_EACH (delivery, deliveries)
        fan_done(&delivery->fan);
    VEC_FREE(deliveries);
}

const char *broadcast_destination(struct arena *arena, const char *source, const char *given, const char *dir)
{
    const char *path = path_join(arena, text_or(site_hooks()->bcast_dir, dir), given);
    return path[strlen(path) - 1] == '/' ? arena_printf(arena, "%s%s", path, text_base_name(source)) : path;
}

static void hear(void *context, size_t node, Message *message)
{
    struct delivery *delivery = context;
    if (message && message->body_case == MESSAGE__BODY_INPUT_TAKEN) {
        delivery->ready++;
    } else if (message && message->body_case == MESSAGE__BODY_STEP_DONE) {
        delivery->stored++;
        fan_close(&delivery->fan, node);
    } else if (!delivery->failed) {
        delivery->failed = true;
        error_set(delivery->err, "the job ended there, or the line was lost");
        if (message && message->body_case == MESSAGE__BODY_FAILURE)
            failure_to_error(message->failure, delivery->err);
        error_prefix(delivery->err, "%s: ", delivery->nodes->items[node]);
    }
}

static bool wait_some(struct delivery *delivery)
{
    if (!fan_wait(&delivery->fan, delivery->timeout_ms, hear, delivery))
        return FAIL(delivery->err, "the nodes have not answered for %d seconds", delivery->timeout_ms / 1000);
    return !delivery->failed;
}

static bool send_piece(struct delivery *delivery, ProtobufCBinaryData piece)
{
    fan_send(&delivery->fan, MESSAGE(INPUT, input, piece));
    fan_wait(&delivery->fan, 0, hear, delivery);
    while (!delivery->failed && fan_backlog(&delivery->fan) > PIECE)
        if (!wait_some(delivery))
            return false;
    return !delivery->failed;
}

/* No node is sent data until all are ready for it, since they may share the folder. */
static bool deliver(struct deliveries *deliveries, int fd, const char *source, struct error *err)
{
    SCOPED(buf, piece);
    VEC_EACH (delivery, deliveries)
        while (delivery->ready < delivery->nodes->count)
            if (!wait_some(delivery))
                return false;
    for (ssize_t size = 1; size;) {
        size = read(fd, buf_reserve(&piece, PIECE), PIECE);
        if (size < 0)
            return FAIL(err, "cannot read %s: %s", source, strerror(errno));
        VEC_EACH (delivery, deliveries)
            if (!send_piece(delivery, (ProtobufCBinaryData){(size_t)size, (uint8_t *)piece.data}))
                return false;
    }
    VEC_EACH (delivery, deliveries)
        while (delivery->stored < delivery->nodes->count)
            if (!wait_some(delivery))
                return false;
    return true;
}

static bool send_file(const char *state, const struct broadcast *broadcast, const char *library_folder,
                      struct error *err)
{
    SCOPED(deliveries, deliveries);
    SCOPED_FD fd = open(broadcast->source, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (fd < 0 || fstat(fd, &facts) != 0 || S_ISDIR(facts.st_mode))
        return FAIL(err, "Can't open `%s`: %s", broadcast->source, strerror(fd < 0 ? errno : EISDIR));
    FileHeader head = FILE_HEADER__INIT;
    head.path = (char *)broadcast->destination;
    head.library_folder = (char *)text_or(library_folder, "");
    head.mode = facts.st_mode;
    head.replaces = broadcast->replaces;
    head.preserves = broadcast->preserves;
    head.access_time = facts.st_atime;
    head.change_time = facts.st_mtime;
    int timeout_ms = (int)MIN(broadcast->timeout_s ? broadcast->timeout_s : DEFAULT_TIMEOUT_S, INT_MAX / 1000) * 1000;
    for (const struct recipients *to = broadcast->to; to < broadcast->to + broadcast->to_count; to++) {
        struct delivery delivery = {.nodes = &to->nodes, .timeout_ms = timeout_ms, .err = err};
        Dial dial = dial_for(to->job, &to->nodes, broadcast->width);
        fan_open(&delivery.fan, state, &dial);
        fan_send(&delivery.fan, MESSAGE(FILE_HEADER, file_header, &head));
        VEC_PUSH(&deliveries, delivery);
    }
    return deliver(&deliveries, fd, broadcast->source, err);
}

const char *broadcast_library_folder(struct arena *arena, const struct broadcast *broadcast)
{
    bool sends = choice_or(broadcast->send_libs, site_hooks()->send_libs);
    return sends ? arena_printf(arena, "%s_libs", broadcast->destination) : NULL;
}

bool broadcast_file(const char *state, const struct broadcast *broadcast, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, libraries);
    const char *folder = broadcast_library_folder(&arena, broadcast);
    const char *excluded = text_or(broadcast->exclude, text_or(site_hooks()->bcast_exclude, USUAL_BCAST_EXCLUDE));
    if (folder && !libraries_list(&arena, broadcast->source, excluded, &libraries, err))
        return false;
    if (!send_file(state, broadcast, folder, err))
        return false;
    VEC_EACH (path, &libraries) {
        struct broadcast library = *broadcast;
        library.source = *path;
        library.destination = path_join(&arena, folder, text_base_name(*path));
        if (!send_file(state, &library, NULL, err))
            return false;
    }
    return true;
}
