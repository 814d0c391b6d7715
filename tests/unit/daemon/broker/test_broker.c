/* What the broker does with requests that no honest relay would send. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/broker/calls.h"
#include "lib/privsep/broker_protocol.h"
#include "lib/wire/socket.h"
#include "support.h"

enum { NO_ANSWER = -1 };

struct reply {
    int error; /* an errno, 0 or NO_ANSWER */
    int fd;
};

static size_t count_fds(void)
{
    SCOPED(arena, arena);
    SCOPED(words, fds);
    assert_true(dir_list(&arena, "/proc/self/fd", &fds));
    return fds.count;
}

/* Has a new broker, whose state directory is this one, serve one packet. */
static void deliver(enum line_role role, const void *packet, size_t size, const int *fds, size_t count)
{
    char state[PATH_MAX];
    int line[2];
    size_t fds_before = count_fds();
    assert_non_null(getcwd(state, sizeof(state)));
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line), 0);
    assert_true(socket_send_packet(line[0], packet, size, fds, count));
    struct broker *broker = broker_new(state);
    broker_serve(broker, line[1], role);
    broker_free(broker);
    close(line[0]);
    close(line[1]);
    assert_int_equal(count_fds(), fds_before);
}

static struct reply send_packet(enum line_role role, const void *packet, size_t size, int content)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    deliver(role, packet, size, (int[]){ends[1], content}, content < 0 ? 1 : 2);
    close(ends[1]);
    struct broker_answer answer;
    struct reply reply = {.error = NO_ANSWER};
    if (socket_receive_packet(ends[0], &answer, sizeof(answer), &reply.fd, 1) == sizeof(answer))
        reply.error = answer.error;
    close(ends[0]);
    return reply;
}

static int ask(enum line_role role, const struct broker_request *request)
{
    struct reply reply = send_packet(role, request, sizeof(*request), -1);
    assert_true(reply.error == 0 || reply.fd < 0);
    fd_close(&reply.fd);
    return reply.error;
}

TEST(a_line_allows_only_the_calls_of_its_role)
{
    static const struct {
        enum broker_call call;
        unsigned roles;
    } calls[] = {
        {BROKER_OPEN_LOG, LINE_CONTROLLER | LINE_RELAY},
        {BROKER_LISTEN, LINE_CONTROLLER | LINE_RELAY},
        {BROKER_START_HOOKS, LINE_CONTROLLER},
        {BROKER_KILL_HOOKS, LINE_CONTROLLER},
        {BROKER_OPEN_MEMBERSHIP, LINE_RELAY},
        {BROKER_REPLACE_FILE, LINE_RELAY},
        {BROKER_FIND_CONTROLLER, LINE_RELAY},
        {BROKER_CONNECT_UPLINK, LINE_RELAY},
        {BROKER_REMOVE_SOCKETS, LINE_RELAY},
        {BROKER_OPEN_TUNNEL_LINE, LINE_RELAY},
        {BROKER_CONNECT_CONTROLLER, LINE_TUNNEL},
        {BROKER_CONNECT_RELAY, LINE_TUNNEL},
        {BROKER_CONNECT_JOB, LINE_TUNNEL},
    };
    static const enum line_role roles[] = {LINE_CONTROLLER, LINE_RELAY, LINE_TUNNEL};
    for (size_t r = 0; r < COUNT(roles); r++) {
        for (size_t i = 0; i < COUNT(calls); i++) {
            int error = ask(roles[r], &(struct broker_request){.call = calls[i].call, .uid = geteuid()});
            assert_int_equal(error == EPERM, !(calls[i].roles & roles[r]));
        }
        assert_int_equal(ask(roles[r], &(struct broker_request){.call = 0}), ENOSYS);
        assert_int_equal(ask(roles[r], &(struct broker_request){.call = COUNT(calls) + 1}), ENOSYS);
        assert_int_equal(ask(roles[r], &(struct broker_request){.call = UINT32_MAX}), ENOSYS);
    }
}

TEST(only_a_whole_request_with_a_socket_for_the_answer_is_obeyed)
{
    struct {
        struct broker_request request;
        char more;
    } packet = {.request.call = BROKER_REMOVE_SOCKETS};
    size_t size = sizeof(packet.request);
    write_text("relay.sock", "");
    assert_int_equal(send_packet(LINE_RELAY, &packet, size - 1, -1).error, NO_ANSWER);
    assert_int_equal(send_packet(LINE_RELAY, &packet, size + 1, -1).error, NO_ANSWER);
    SCOPED_FD file = open("relay.sock", O_WRONLY);
    deliver(LINE_RELAY, &packet, size, NULL, 0);
    deliver(LINE_RELAY, &packet, size, &file, 1);
    assert_int_equal(access("relay.sock", F_OK), 0);
    assert_int_equal(ask(LINE_RELAY, &packet.request), 0);
    assert_int_equal(access("relay.sock", F_OK), -1);
}

static struct broker_request for_job(const char *node, uid_t uid)
{
    struct broker_request request = {.call = BROKER_CONNECT_JOB, .uid = uid, .job_id = 7, .attempt = 2};
    memcpy(request.name, node, strlen(node));
    return request;
}

TEST(a_nodes_name_leads_nowhere_but_to_a_node)
{
    static const char *const names[] = {"", ".", "..", "../nodes/n1", "n1/", "/n1"};
    assert_true(dir_make("nodes/n1", 0755));
    SCOPED_FD in_node = socket_listen("nodes/n1/7.2.sock");
    SCOPED_FD in_nodes = socket_listen("nodes/7.2.sock");
    SCOPED_FD in_state = socket_listen("7.2.sock");
    assert_true(in_node >= 0 && in_nodes >= 0 && in_state >= 0);
    struct broker_request request;
    for (size_t i = 0; i < COUNT(names); i++) {
        request = for_job(names[i], geteuid());
        assert_int_equal(ask(LINE_TUNNEL, &request), EINVAL);
    }
    memset(request.name, 'n', sizeof(request.name));
    assert_int_equal(ask(LINE_TUNNEL, &request), EINVAL);
    request = for_job("n1", geteuid());
    assert_int_equal(ask(LINE_TUNNEL, &request), 0);
}

TEST(the_kernel_names_the_user_to_the_supervisor)
{
    enum { USER = 54321 };
    uid_t own_uid = geteuid();
    gid_t own_gid = getegid();
    umask(022);
    assert_true(dir_make("nodes/n1", 0755) && chmod(".", 0755) == 0);
    SCOPED_FD listener = socket_listen("nodes/n1/7.2.sock");
    struct broker_request request = for_job("n1", (uid_t)-1);
    assert_int_equal(ask(LINE_TUNNEL, &request), EPERM);
    request.uid = USER;
    assert_int_equal(ask(LINE_TUNNEL, &request), own_uid == 0 ? 0 : EPERM);
    assert_true(geteuid() == own_uid && getegid() == own_gid);
    SCOPED_FD accepted = socket_accept(listener);
    struct ucred caller;
    assert_int_equal(accepted >= 0, own_uid == 0);
    if (accepted >= 0)
        assert_true(socket_peer(accepted, &caller) && caller.uid == USER && caller.gid != 0);
}

static int connect_uplink(const char *name)
{
    struct broker_request request = {.call = BROKER_CONNECT_UPLINK};
    assert_non_null(getcwd(request.name, sizeof(request.name) / 2));
    memcpy(request.name + strlen(request.name), name, strlen(name));
    return ask(LINE_RELAY, &request);
}

TEST(an_uplink_is_no_way_to_another_socket)
{
    SCOPED_FD uplink = socket_listen("trunk.sock");
    SCOPED_FD other = socket_listen("other.sock");
    assert_true(uplink >= 0 && other >= 0);
    assert_int_equal(connect_uplink("/trunk.sock"), 0);
    assert_int_equal(connect_uplink("/other.sock"), EINVAL);
    assert_true(dir_make("soft", 0755) && symlink("../other.sock", "soft/trunk.sock") == 0);
    assert_int_equal(connect_uplink("/soft/trunk.sock"), EINVAL);
    assert_true(dir_make("hard", 0755) && link("other.sock", "hard/trunk.sock") == 0);
    assert_int_equal(connect_uplink("/hard/trunk.sock"), EINVAL);
}

static int replace(uint32_t file, const char *text)
{
    struct broker_request request = {.call = BROKER_REPLACE_FILE, .number = file};
    SCOPED_FD content = memfd_create("content", 0);
    assert_true(fd_write_all(content, text, strlen(text)));
    return send_packet(LINE_RELAY, &request, sizeof(request), content).error;
}

TEST(only_the_listed_files_are_written_and_the_key_stays_private)
{
    SCOPED(buf, text);
    struct stat facts = {0};
    write_text("membership.new", "left by a crash, and readable");
    assert_int_equal(replace(BROKER_MEMBERSHIP, "key"), 0);
    assert_int_equal(replace(BROKER_MEMBERSHIP, ""), EINVAL);
    assert_true(file_read("membership", 100, &text) && stat("membership", &facts) == 0);
    assert_string_equal(buf_text(&text), "key");
    assert_int_equal(facts.st_mode & 0777, 0600);
    assert_int_equal(replace(BROKER_CLI_FILTER, "lua"), 0);
    assert_int_equal(access("cli_filter.lua", F_OK), 0);
    assert_int_equal(replace(BROKER_CLI_FILTER, ""), 0);
    assert_int_equal(access("cli_filter.lua", F_OK), -1);
    assert_int_equal(replace(BROKER_CLI_FILTER + 1, "more"), EINVAL);

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct broker_request request = {.call = BROKER_REPLACE_FILE, .number = BROKER_CLI_FILTER};
    assert_int_equal(send_packet(LINE_RELAY, &request, sizeof(request), ends[0]).error, EBADF);
    close(ends[0]);
    close(ends[1]);
}

/* A grandchild that leads a process group, and lives until the pipe is closed. */
static pid_t start_grandchild(int lifeline[2])
{
    int news[2];
    pid_t grandchild = 0;
    assert_int_equal(pipe(news), 0);
    pid_t child = fork();
    if (child == 0 && fork() == 0) {
        close(lifeline[1]);
        grandchild = setsid();
        fd_write_all(news[1], &grandchild, sizeof(grandchild));
        _exit(read(lifeline[0], &(char){0}, 1) != 0);
    }
    if (child == 0)
        _exit(0);
    close(news[1]);
    assert_int_equal(read(news[0], &grandchild, sizeof(grandchild)), sizeof(grandchild));
    close(news[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    return grandchild;
}

TEST(it_kills_only_its_own_children)
{
    int lifeline[2];
    assert_int_equal(pipe(lifeline), 0);
    struct broker_request request = {.call = BROKER_KILL_HOOKS, .number = (uint32_t)start_grandchild(lifeline)};
    assert_int_equal(ask(LINE_CONTROLLER, &request), ESRCH);
    close(lifeline[0]);
    close(lifeline[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_line_allows_only_the_calls_of_its_role),
        CASE(only_a_whole_request_with_a_socket_for_the_answer_is_obeyed),
        CASE(a_nodes_name_leads_nowhere_but_to_a_node),
        CASE(the_kernel_names_the_user_to_the_supervisor),
        CASE(an_uplink_is_no_way_to_another_socket),
        CASE(only_the_listed_files_are_written_and_the_key_stays_private),
        CASE(it_kills_only_its_own_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
