#include "cmd/srun/broadcast.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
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

static void delivery_done(struct delivery *delivery)
{
    fan_done(&delivery->fan);
}

const char *broadcast_destination(struct arena *arena, const char *source, const char *given, const char *dir)
{
    const char *path = path_join(arena, dir, given);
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

static bool send_pieces(struct delivery *delivery, int fd, const char *source)
{
    SCOPED(buf, piece);
    for (ssize_t size = 1; size;) {
        size = read(fd, buf_reserve(&piece, PIECE), PIECE);
        if (size < 0)
            return FAIL(delivery->err, "cannot read %s: %s", source, strerror(errno));
        fan_send(&delivery->fan, MESSAGE(INPUT, input, ((ProtobufCBinaryData){(size_t)size, (uint8_t *)piece.data})));
        fan_wait(&delivery->fan, 0, hear, delivery);
        while (!delivery->failed && fan_backlog(&delivery->fan) > PIECE)
            if (!wait_some(delivery))
                return false;
        if (delivery->failed)
            return false;
    }
    return true;
}

bool broadcast_file(const char *state, const Job *job, const struct words *nodes, const struct broadcast *broadcast,
                    struct error *err)
{
    SCOPED(delivery, delivery);
    SCOPED_FD fd = open(broadcast->source, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (fd < 0 || fstat(fd, &facts) != 0 || S_ISDIR(facts.st_mode))
        return FAIL(err, "Can't open `%s`: %s", broadcast->source, strerror(fd < 0 ? errno : EISDIR));
    Dial dial = dial_for(job, nodes, broadcast->width);
    FileHeader head = FILE_HEADER__INIT;
    head.path = (char *)broadcast->destination;
    head.mode = facts.st_mode;
    head.replaces = broadcast->replaces;
    head.preserves = broadcast->preserves;
    head.access_time = facts.st_atime;
    head.change_time = facts.st_mtime;
    delivery = (struct delivery){.nodes = nodes, .err = err};
    delivery.timeout_ms =
        (int)MIN(broadcast->timeout_s ? broadcast->timeout_s : DEFAULT_TIMEOUT_S, INT_MAX / 1000) * 1000;
    fan_open(&delivery.fan, state, &dial);
    fan_send(&delivery.fan, MESSAGE(FILE_HEADER, file_header, &head));
    bool ok = true;
    while (ok && delivery.ready < nodes->count)
        ok = wait_some(&delivery);
    ok = ok && send_pieces(&delivery, fd, broadcast->source);
    while (ok && delivery.stored < nodes->count)
        ok = wait_some(&delivery);
    return ok;
}
