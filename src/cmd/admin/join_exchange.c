#include "cmd/admin/join_exchange.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/model/cluster.h"
#include "lib/net/tcp.h"
#include "lib/net/tls.h"
#include "lib/privsep/privilege.h"
#include "lib/statedir/membership.h"

/* A name may have an address of each family, and each turn tries another. */
enum { ANSWER_MS = 30000, CONNECT_MS = 3000, TURNS = 2 };
enum { RESULT_FD = STDERR_FILENO + 1, HAS_SAID_WHY = 3 };

/* The child's state. Nothing is freed, since the process ends with it. */
struct asker {
    const struct join_exchange *exchange;
    struct arena arena;
    struct key32 secret;
    const char *address; /* the last that was tried */
    struct error err;
};

static const char *with_port(struct arena *arena, const char *address)
{
    return strchr(address, ':') ? address : tcp_address(arena, address, DEFAULT_CONTROLLER_PORT);
}

/* NULL if no controller of this cluster is there. */
static const Message *ask_at(struct asker *asker, struct tls *tls, unsigned turn)
{
    SCOPED(channel, channel);
    int fd = tcp_connect(asker->address, turn, &asker->err);
    if (fd < 0)
        return NULL;
    channel_open(&channel, fd);
    if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS) != 1) {
        error_set(&asker->err, "%s", strerror(ETIMEDOUT));
        return NULL;
    }
    Join request = *asker->exchange->request;
    request.time_ms = clock_wall_ms();
    tls_connect(tls, &channel, &asker->exchange->cluster_key);
    channel_send(&channel, MESSAGE(JOIN, join, &request));
    const Message *answer = channel_receive(&channel, &asker->arena, ANSWER_MS);
    if (!answer)
        error_set(&asker->err, "%s", text_or(tls_trouble(&channel), strerror(errno)));
    return answer;
}

static const Message *ask_each(struct asker *asker)
{
    SCOPED(words, addresses);
    SCOPED(buf, causes);
    struct tls *tls = tls_new(&asker->secret, &asker->err);
    if (!tls)
        return NULL;
    text_split(&asker->arena, asker->exchange->addresses, ",", &addresses);
    for (unsigned turn = 0; turn < TURNS; turn++) {
        VEC_EACH (address, &addresses) {
            asker->address = with_port(&asker->arena, *address);
            const Message *answer = ask_at(asker, tls, turn);
            if (answer)
                return answer;
            if (turn == 0) {
                buf_separate(&causes, "; ");
                buf_printf(&causes, "%s: %s", *address, asker->err.text);
            }
        }
    }
    error_set(&asker->err, "no controller of this token's cluster was found, so its secret was not sent: %s",
              buf_text(&causes));
    error_hint(&asker->err,
               "check that the port is open; if another controller has come to lead, run `berth token` again");
    return NULL;
}

static bool is_revoked(const Message *answer)
{
    return answer && answer->body_case == MESSAGE__BODY_FAILURE && answer->failure->code == ERR_KEY_REVOKED;
}

static const Joined *ask(struct asker *asker)
{
    const struct key32 *old_secret = asker->exchange->old_secret;
    asker->secret = old_secret ? *old_secret : key_random();
    const Message *answer = ask_each(asker);
    if (old_secret && is_revoked(answer)) {
        asker->secret = key_random();
        answer = ask_each(asker);
    }
    if (!answer)
        return NULL;
    if (answer->body_case == MESSAGE__BODY_JOINED && answer->joined->membership)
        return answer->joined;
    if (answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, &asker->err);
    else
        error_set(&asker->err, "the controller's answer makes no sense");
    return NULL;
}

/* The address that worked goes first, since the controller may not know that it is reached by it. */
static void pack_membership(const struct asker *asker, const Membership *granted, struct buf *out)
{
    SCOPED(words, addresses);
    VEC_PUSH(&addresses, asker->address);
    for (size_t i = 0; i < granted->n_addresses; i++)
        VEC_PUSH(&addresses, granted->addresses[i]);
    Membership membership = *granted;
    RECORD_BORROW(&membership, addresses, &addresses);
    membership.secret_key = key_data(&asker->secret);
    membership.cluster_key = key_data(&asker->exchange->cluster_key);
    membership.joined = true;
    membership.forwards = true;
    record_pack(out, &membership);
}

/* It leaves the terminal's session, so that it cannot type into root's shell, and so must be told when its parent ends.
 */
static bool detach(int result, struct error *err)
{
    pid_t parent = getppid();
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(null, STDIN_FILENO) < 0 || dup2(result, RESULT_FD) < 0 || setsid() < 0)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    closefrom(RESULT_FD + 1);
    if (!privilege_shed(RESERVED_RELAY, false, err))
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    return true;
}

static _Noreturn void run_child(const struct join_exchange *exchange, int result)
{
    struct asker asker = {.exchange = exchange};
    const Joined *joined = detach(result, &asker.err) ? ask(&asker) : NULL;
    if (!joined) {
        say_error(NULL, &asker.err);
        _exit(HAS_SAID_WHY);
    }
    struct buf packed = {0};
    pack_membership(&asker, joined->membership, &packed);
    say_notes(joined->notes);
    _exit(fd_write_all(RESULT_FD, packed.data, packed.size) ? 0 : 1);
}

bool join_exchange_run(const struct join_exchange *exchange, struct buf *membership, struct error *err)
{
    int ends[2];
    signal(SIGCHLD, SIG_DFL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    pid_t pid = fork();
    if (pid == 0)
        run_child(exchange, ends[1]);
    fd_close(&ends[1]);
    bool is_read = pid > 0 && fd_read_all(ends[0], LARGEST_MEMBERSHIP, membership);
    fd_close(&ends[0]);
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    if (status == 0 && is_read)
        return true;
    if (WIFEXITED(status) && WEXITSTATUS(status) == HAS_SAID_WHY)
        return FAIL(err, "%s", "");
    return FAIL(err, "the process that spoke to the controller has failed");
}
