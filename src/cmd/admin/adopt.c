/* berth adopt UID [PID], for pam_berth.so. It asks only this machine's supervisors, so it works with no controller. It
 * prints the job's variables, or else why there is none. */
#include "cmd/admin/local_nodes.h"
#include "cmd/common/commands.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/statedir/paths.h"
#include "lib/wire/channel.h"
#include "lib/wire/socket.h"

enum { ANSWER_MS = 10000 };

/* NULL if it is not a running job of that user's. */
static const Adopted *ask(const char *socket, const Adopt *request, struct arena *arena, struct error *err)
{
    SCOPED(channel, channel);
    int fd = socket_connect(socket);
    if (fd < 0)
        return NULL;
    channel_open(&channel, fd);
    if (!socket_peer_is_trusted(fd))
        return NULL;
    channel_send(&channel, MESSAGE(ADOPT, adopt, (Adopt *)request));
    const Message *answer = channel_receive(&channel, arena, ANSWER_MS);
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    return answer && answer->body_case == MESSAGE__BODY_ADOPTED ? answer->adopted : NULL;
}

/* The socket of the user's job that started last, or NULL. */
static const char *find_newest_job(struct arena *arena, const Adopt *request)
{
    SCOPED(words, nodes);
    SCOPED(words, sockets);
    const char *state = state_dir_started(arena);
    dir_list(arena, state_nodes_dir(arena, state), &nodes);
    VEC_EACH (node, &nodes)
        node_list_job_sockets(arena, state_node_dir(arena, state, *node), &sockets);
    const char *newest = NULL;
    int64_t newest_ms = 0;
    VEC_EACH (socket, &sockets) {
        const Adopted *job = ask(*socket, request, arena, &(struct error){0});
        if (job && job->start_ms >= newest_ms) {
            newest = *socket;
            newest_ms = job->start_ms;
        }
    }
    return newest;
}

static bool read_operands(const char *const *words, size_t count, uint32_t *uid, uint32_t *pid)
{
    if (count < 1 || count > 2 || !parse_u32(words[0], uid))
        return false;
    return count == 1 || parse_u32(words[1], pid);
}

int adopt_main(const char *const *words, size_t count)
{
    SCOPED(arena, arena);
    Adopt request = ADOPT__INIT;
    struct error err = {.text = "your job has just ended"};
    uint32_t pid = 0;
    request.identity_case = ADOPT__IDENTITY_UID;
    if (!read_operands(words, count, &request.uid, &pid)) {
        say("error: this command is for pam_berth.so");
        return 2;
    }
    const char *socket = find_newest_job(&arena, &request);
    if (!socket) {
        print_line("you have no running job on this node");
        return 1;
    }
    request.pid = pid;
    const Adopted *job = ask(socket, &request, &arena, &err);
    if (!job) {
        print_line("%s", err.text);
        return 1;
    }
    for (size_t i = 0; i < job->n_variables; i++)
        print_line("%s", job->variables[i]);
    return 0;
}
