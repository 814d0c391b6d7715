/* berth-broker STATE ROLE, which a relay or a controller starts before it gives up root. See lib/privsep/broker.h. */
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/broker/calls.h"
#include "lib/base/log.h"
#include "lib/privsep/broker_protocol.h"
#include "lib/statedir/paths.h"

static bool has_hung_up(const struct pollfd *line)
{
    return line->revents & (POLLHUP | POLLRDHUP | POLLERR | POLLNVAL);
}

/* The relay holds the tunnels' line too, so that line closes last. Until it does, tunnels that were being opened when
 * the relay stopped are still served. If it is shut under a live relay, ending here makes the relay start afresh. */
static void serve(struct broker *broker, enum line_role role)
{
    int first_line = BROKER_FD;
    while (first_line >= 0 || broker_tunnel_line(broker) >= 0) {
        struct pollfd lines[] = {
            {.fd = first_line, .events = POLLIN | POLLRDHUP},
            {.fd = broker_tunnel_line(broker), .events = POLLIN | POLLRDHUP},
        };
        if (poll(lines, COUNT(lines), -1) < 0)
            continue;
        if (has_hung_up(&lines[1]))
            return;
        if (lines[1].revents)
            broker_serve(broker, lines[1].fd, LINE_TUNNEL);
        if (has_hung_up(&lines[0]))
            fd_close(&first_line);
        else if (lines[0].revents)
            broker_serve(broker, first_line, role);
    }
}

int main(int argc, char **argv)
{
    bool is_for_relay = argc == 3 && streq(argv[2], BROKER_FOR_RELAY);
    bool is_for_controller = argc == 3 && streq(argv[2], BROKER_FOR_CONTROLLER);
    if (!(is_for_relay || is_for_controller) || fcntl(BROKER_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("berth-broker is started by Berth's daemons. Use `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    /* `berth up` reads the daemon's standard output to its end. */
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDOUT_FILENO);
    signal(SIGCHLD, SIG_IGN);
    log_follow(is_for_relay ? state_relay_log(&arena, argv[1]) : state_controller_log(&arena, argv[1]));
    /* Root's groups must not help a user to a socket. Anyone else has no user to act for but itself. */
    if (is_for_relay && geteuid() == 0)
        setgroups(0, NULL);

    struct broker *broker = broker_new(argv[1]);
    serve(broker, is_for_relay ? LINE_RELAY : LINE_CONTROLLER);
    broker_free(broker);
    _exit(0); /* at once, since `berth down` waits for the daemon and not for this */
}
