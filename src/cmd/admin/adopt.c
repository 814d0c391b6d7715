/* berth adopt UID [PID], for pam_berth.so. It asks only this machine's supervisors, so it works with no controller. It
 * prints the job's variables, or else why there is none. */
#include "cmd/common/commands.h"
#include "lib/base/files.h"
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

static const char *find_newest_job(struct arena *arena, const Adopt *request)
{
    SCOPED(words, nodes);
    struct error unused;
    const char *state = state_dir_started(arena), *newest = NULL;
    int64_t newest_ms = 0;
    dir_list(arena, path_join(arena, state, "nodes"), &nodes);
    VEC_EACH (node, &nodes) {
        SCOPED(words, files);
        dir_list(arena, state_node_dir(arena, state, *node), &files);
        VEC_EACH (file, &files) {
            const char *socket = path_join(arena, state_node_dir(arena, state, *node), *file);
            const Adopted *job =
                streq(text_or(strrchr(*file, '.'), ""), ".sock") ? ask(socket, request, arena, &unused) : NULL;
            newest = job && job->start_ms >= newest_ms ? socket : newest;
            newest_ms = MAX(newest_ms, job ? job->start_ms : 0);
        }
    }
    return newest;
}

int adopt_main(const char *const *words, size_t count)
{
    SCOPED(arena, arena);
    Adopt request = ADOPT__INIT;
    struct error err = {.text = "your job has just ended"};
    uint32_t pid = 0;
    request.identity_case = ADOPT__IDENTITY_UID;
    if (count < 1 || count > 2 || !parse_u32(words[0], &request.uid) || (count == 2 && !parse_u32(words[1], &pid))) {
        say("error: this command is for pam_berth.so");
        return 2;
    }
    const char *socket = find_newest_job(&arena, &request);
    request.pid = pid;
    const Adopted *job = socket ? ask(socket, &request, &arena, &err) : NULL;
    if (!job)
        print_line("%s", socket ? err.text : "you have no running job on this node");
    for (size_t i = 0; job && i < job->n_variables; i++)
        print_line("%s", job->variables[i]);
    return !job;
}
