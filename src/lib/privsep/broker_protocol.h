/* What passes between berth-broker and the process that it serves. broker.h says what each call does.
 *
 * A line is a SOCK_SEQPACKET socket. Each request is one packet of exactly this size, so the broker parses nothing.
 * With it come a socket for the answer and, for BROKER_REPLACE_FILE, the new content. Since each request has its own
 * socket, many processes can share a line. */
#pragma once

#include <limits.h>
#include <stdint.h>

/* The broker has its first line here. */
enum { BROKER_FD = 3 };

/* The first line's role is on the broker's command line. */
#define BROKER_FOR_CONTROLLER "controller"
#define BROKER_FOR_RELAY "relay"

/* A controller can start the broker of a later release, so a number keeps its meaning. */
enum broker_call {
    BROKER_OPEN_LOG = 1,
    BROKER_LISTEN = 2,
    BROKER_START_HOOKS = 3,
    BROKER_KILL_HOOKS = 4,
    BROKER_OPEN_MEMBERSHIP = 5,
    BROKER_REPLACE_FILE = 6,
    BROKER_FIND_CONTROLLER = 7,
    BROKER_CONNECT_UPLINK = 8,
    BROKER_REMOVE_SOCKETS = 9,
    BROKER_OPEN_TUNNEL_LINE = 10,
    BROKER_CONNECT_CONTROLLER = 11,
    BROKER_CONNECT_RELAY = 12,
    BROKER_CONNECT_JOB = 13,
};

/* The only files that a broker writes. */
enum broker_file { BROKER_MEMBERSHIP = 1, BROKER_CLIENT_HOOKS = 2, BROKER_CLI_FILTER = 3 };

struct broker_request {
    uint32_t call;
    uint32_t uid;
    uint32_t job_id;
    uint32_t attempt;
    uint32_t number;     /* a port, a process, an enum broker_file or a flag */
    char name[PATH_MAX]; /* a node, or a socket's path; it ends with a NUL */
};

/* A descriptor may come with it. */
struct broker_answer {
    int32_t error; /* an errno, or 0 */
    int32_t pid;
};
