/* berth-join, which `berth join` runs. It gets the machine its place, and leaves the rest to `berth up`. */
#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/admin/daemons.h"
#include "cmd/admin/token.h"
#include "cmd/common/output.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/gpu/machine.h"
#include "lib/model/cluster.h"
#include "lib/net/tcp.h"
#include "lib/net/tls.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

enum { ANSWER_MS = 30000, CONNECT_MS = 3000, TURNS = 2, FIRST_USER = 1000, LAST_USER = 59999, MAX_USERS = 4000 };

struct joiner {
    const char *state, *name;
    struct arena arena;
    struct invitation invitation;
    struct key32 secret, cluster_key;
    struct tls *tls;
    Join request;
};

static void joiner_done(struct joiner *joiner)
{
    tls_free(joiner->tls);
    arena_done(&joiner->arena);
}

static const struct option_row rows[] = {
    {"name", 0, "NAME", OPTION_TEXT, offsetof(struct joiner, name), NULL,
     "what to call this machine; by default its host name"},
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct joiner, state), NULL,
     "where to keep its key and jobs; by default BERTH_STATE"},
};

static const struct command_syntax syntax = {
    "berth join",
    "ADDRESSES TOKEN",
    "Make this machine part of a cluster, and start its daemons. `berth token` on the controller prints the line to "
    "run.\n"
    "A TOKEN of - is read from standard input, where other users cannot see it.",
    rows,
    COUNT(rows),
    "",
    .usage_status = 2};

/* System accounts differ between machines as a matter of course. */
static void list_users(struct joiner *joiner)
{
    Join *request = &joiner->request;
    request->users = ARENA_NEW(&joiner->arena, LocalUser *, MAX_USERS);
    for (const struct passwd *entry; request->n_users < MAX_USERS && (entry = getpwent());) {
        if (entry->pw_uid < FIRST_USER || (entry->pw_uid > LAST_USER && entry->pw_uid <= UINT16_MAX))
            continue;
        LocalUser *user = request->users[request->n_users++] = ARENA_NEW(&joiner->arena, LocalUser, 1);
        local_user__init(user);
        user->name = arena_strdup(&joiner->arena, entry->pw_name);
        user->uid = entry->pw_uid;
    }
    endpwent();
}

static bool describe_machine(struct joiner *joiner, struct error *err)
{
    struct machine machine;
    Join *request = &joiner->request;
    if (!machine_detect(&machine, &joiner->arena, err))
        return false;
    join__init(request);
    joined_node__init(request->node = ARENA_NEW(&joiner->arena, JoinedNode, 1));
    request->node->name = arena_strdup(&joiner->arena, joiner->name ? joiner->name : machine.name);
    request->node->sockets = machine.sockets;
    request->node->cores_per_socket = machine.cores_per_socket;
    request->node->threads_per_core = machine.threads_per_core;
    request->node->mem_mb = machine.mem_mb;
    request->named = joiner->name != NULL;
    request->secret = (ProtobufCBinaryData){sizeof(joiner->invitation.secret), joiner->invitation.secret};
    request->identity_case = JOIN__IDENTITY_UID;
    request->uid = geteuid();
    list_users(joiner);
    return true;
}

/* NULL if no controller of this cluster is there. */
static const Message *ask_at(struct joiner *joiner, const char *address, unsigned turn, struct error *err)
{
    SCOPED(channel, channel);
    int fd = tcp_connect(strchr(address, ':') ? address : tcp_address(&joiner->arena, address, DEFAULT_CONTROLLER_PORT),
                         turn, err);
    if (fd < 0)
        return NULL;
    channel_open(&channel, fd);
    if (poll(&(struct pollfd){fd, POLLOUT}, 1, CONNECT_MS) != 1) {
        error_set(err, "%s", strerror(ETIMEDOUT));
        return NULL;
    }
    joiner->request.time_ms = clock_wall_ms();
    tls_connect(joiner->tls, &channel, &joiner->cluster_key);
    channel_send(&channel, MESSAGE(JOIN, join, &joiner->request));
    const Message *answer = channel_receive(&channel, &joiner->arena, ANSWER_MS);
    if (!answer)
        error_set(err, "%s", text_or(tls_trouble(&channel), strerror(errno)));
    return answer;
}

static const Message *ask(struct joiner *joiner, const char *list, const char **used, struct error *err)
{
    SCOPED(words, addresses);
    SCOPED(buf, causes);
    tls_free(joiner->tls);
    if (!(joiner->tls = tls_new(&joiner->secret, err)))
        return NULL;
    text_split(&joiner->arena, list, ",", &addresses);
    for (unsigned turn = 0; turn < TURNS; turn++) {
        VEC_EACH (address, &addresses) {
            const Message *answer = ask_at(joiner, *used = *address, turn, err);
            if (answer)
                return answer;
            if (!turn)
                buf_printf(&causes, "%s%s: %s", causes.size ? "; " : "", *address, err->text);
        }
    }
    error_set(err, "no controller of this token's cluster was found, so its secret was not sent: %s",
              buf_text(&causes));
    error_hint(err, "check that the port is open; if another controller has come to lead, run `berth token` again");
    return NULL;
}

/* A machine that joins again keeps its key, and so its name and jobs, unless that key has been revoked. */
static bool join(struct joiner *joiner, const char *list, struct error *err)
{
    const Membership *before = membership_read(joiner->state, &joiner->arena);
    const char *address = NULL;
    if (before ? !before->joined
               : cluster_is_started(joiner->state) ||
                     access(path_join(&joiner->arena, joiner->state, "berth.db"), F_OK) == 0)
        return FAIL_HINTED(err, "this state folder holds a cluster of its own",
                           "give --state another than %s, or move that away", joiner->state);
    bool returns = before && key_equals(&joiner->cluster_key, before->cluster_key) &&
                   key_take(before->secret_key, &joiner->secret);
    if (before && !returns && cluster_is_started(joiner->state))
        return FAIL_HINTED(err, "this machine is part of another cluster", "run `berth down` first");
    joiner->secret = returns ? joiner->secret : key_random();
    const Message *answer = ask(joiner, list, &address, err);
    if (returns && answer && answer->body_case == MESSAGE__BODY_FAILURE && answer->failure->code == ERR_KEY_REVOKED) {
        joiner->secret = key_random();
        answer = ask(joiner, list, &address, err);
    }
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    if (!answer || answer->body_case != MESSAGE__BODY_JOINED || !answer->joined->membership)
        return false;
    SCOPED(words, addresses);
    Membership membership = *answer->joined->membership;
    VEC_PUSH(&addresses,
             strchr(address, ':') ? address : tcp_address(&joiner->arena, address, DEFAULT_CONTROLLER_PORT));
    for (size_t i = 0; i < membership.n_addresses; i++)
        VEC_PUSH(&addresses, membership.addresses[i]);
    RECORD_BORROW(&membership, addresses, &addresses);
    membership.secret_key = key_data(&joiner->secret);
    membership.cluster_key = key_data(&joiner->cluster_key);
    membership.joined = membership.forwards = true;
    say_notes(answer->joined->notes);
    relay_stop(joiner->state);
    return membership_write(joiner->state, &membership, err);
}

static bool prepare(struct joiner *joiner, const char *token, struct error *err)
{
    char line[256] = "";
    const char *dir = joiner->state ? joiner->state : state_dir_to_start(&joiner->arena);
    if (streq(token, "-"))
        token = text_or(fgets(line, sizeof(line), stdin), "");
    if (!invitation_read(token, &joiner->invitation, err))
        return false;
    memcpy(joiner->cluster_key.bytes, joiner->invitation.cluster_key, KEY_SIZE);
    joiner->state = state_make(&joiner->arena, dir, err);
    return joiner->state && describe_machine(joiner, err);
}

int main(int argc, char **argv)
{
    SCOPED(parser, parser);
    SCOPED(joiner, joiner);
    struct error err = {.text = "the controller's answer makes no sense"};
    command_name = "berth";
    signal(SIGPIPE, SIG_IGN);
    parser = (struct parser){&syntax, &joiner};
    if (!parser_read(&parser, FROM_COMMAND_LINE, (const char *const *)argv + 1, (size_t)argc - 1) ||
        (parser.operands.count != 2 &&
         !parser_complain(&parser, COMPLAINT_ERROR, 2, "run the whole line that `berth token` printed")))
        return say_complaint(&parser);
    if (!prepare(&joiner, parser.operands.items[1], &err) || !join(&joiner, parser.operands.items[0], &err))
        return say_error(NULL, &err);
    const char *berth = path_join(&joiner.arena, path_of_programs(&joiner.arena), "berth");
    signal(SIGPIPE, SIG_DFL);
    execl(berth, berth, "up", "--state", joiner.state, NULL);
    say("error: cannot run %s: %s", berth, strerror(errno));
    return 1;
}
