/* berth web. */
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "cmd/web/metrics.h"
#include "cmd/web/page.h"
#include "cmd/web/snapshot.h"
#include "lib/format/html.h"
#include "lib/privsep/privilege.h"
#include "lib/statedir/paths.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "6830"

enum { MAX_CONNECTIONS = 256, PATIENCE_S = 30 };

struct web_options {
    const char *listen, *hosts;
};

static const struct option_row rows[] = {
    {"listen", 0, "ADDRESS", OPTION_TEXT, offsetof(struct web_options, listen), NULL,
     "PORT, HOST:PORT, or *:PORT for every address; by default " DEFAULT_HOST ":" DEFAULT_PORT, "*_WEB_LISTEN"},
    {"hosts", 0, "NAMES", OPTION_LIST, offsetof(struct web_options, hosts), NULL,
     "on loopback, other names than localhost to answer to, such as a proxy's", "*_WEB_HOSTS"},
};

static const struct command_syntax syntax = {
    "berth web",
    "",
    "Serve a page about the cluster, and /metrics for Prometheus. It changes nothing, and shows what any user may see.",
    rows,
    COUNT(rows),
    "BERTH",
    .usage_status = 2};

struct server {
    struct snapshot snapshot;
    const char *hosts; /* that it answers to; NULL for any */
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               const struct buf *body)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Content-Security-Policy", HTML_POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *text)
{
    SCOPED(buf, body);
    buf_printf(&body, "%s\n", text);
    return respond(connection, status, "text/plain; charset=utf-8", &body);
}

/* Else a site that a user here visits could point its own name at loopback, and read the answers. */
static bool is_meant(const struct server *server, struct MHD_Connection *connection)
{
    SCOPED(arena, arena);
    const char *host = text_or(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"), "localhost");
    const char *name = arena_copy(&arena, host, strcspn(host, ":"));
    return !server->hosts || *host == '[' || !name[strspn(name, "0123456789.")] ||
           list_has_ignoring_case(server->hosts, name);
}

static enum MHD_Result serve_page(struct server *server, struct MHD_Connection *connection)
{
    SCOPED(buf, body);
    const char *node = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "node");
    bool is_whole = snapshot_refresh(&server->snapshot, !node);
    if (!is_whole)
        format_error_page(&body, &server->snapshot.err);
    else if (!format_page(&body, &server->snapshot, node))
        return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such node.");
    return respond(connection, is_whole ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, "text/html; charset=utf-8",
                   &body);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url, const char *method,
                                  UNUSED const char *version, UNUSED const char *data, UNUSED size_t *size,
                                  UNUSED void **own)
{
    struct server *server = context;
    SCOPED(buf, body);
    if (!list_has("GET,HEAD", method))
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Nothing can be changed here.");
    if (!is_meant(server, connection))
        return refuse(connection, MHD_HTTP_MISDIRECTED_REQUEST,
                      "Ask for localhost, or give this name to berth web --hosts.");
    if (streq(url, "/"))
        return serve_page(server, connection);
    if (!streq(url, "/metrics"))
        return refuse(connection, MHD_HTTP_NOT_FOUND, "There are only / and /metrics.");
    snapshot_refresh(&server->snapshot, false);
    format_metrics(&body, &server->snapshot);
    return respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", &body);
}

static struct addrinfo *resolve(struct arena *arena, const char *given, struct error *err)
{
    const char *colon = strrchr(given, ':'), *port = colon ? colon + 1 : given;
    const char *host = colon ? arena_copy(arena, given, (size_t)(colon - given)) : "";
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found = NULL;
    uint32_t number;
    if (!parse_u32(port, &number) || number > UINT16_MAX) {
        error_set(err, "cannot listen on \"%s\": write PORT, HOST:PORT or *:PORT", given);
        return NULL;
    }
    if (*host == '[')
        host = arena_copy(arena, host + 1, strcspn(host + 1, "]"));
    int trouble = getaddrinfo(streq(host, "*") ? NULL : text_or(host, DEFAULT_HOST), port, &hints, &found);
    if (trouble)
        error_set(err, "cannot listen on %s: %s", given, gai_strerror(trouble));
    return trouble ? NULL : found;
}

static int open_port(struct arena *arena, const char *given, struct error *err)
{
    struct addrinfo *address = resolve(arena, given, err);
    if (!address)
        return -1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_set(err, "cannot listen on %s: %s", given, strerror(errno));
        fd_close(&fd);
    }
    freeaddrinfo(address);
    return fd;
}

/* As a URL has it. */
static const char *address_of(struct arena *arena, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return arena_printf(arena, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

static int serve(struct arena *arena, const struct web_options *options, int fd)
{
    struct server server = {0};
    const char *address = address_of(arena, fd);
    sigset_t stops;
    if (text_after(address, "127.") || text_after(address, "[::1]"))
        server.hosts = arena_printf(arena, "localhost,%s", text_or(options->hosts, ""));
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    if (!isatty(STDERR_FILENO))
        signal(SIGHUP, SIG_IGN);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, on_request, &server, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_S, MHD_OPTION_END);
    if (!daemon) {
        say("error: cannot serve on %s: %s", address, strerror(errno));
        return 1;
    }
    print_line("Serving http://%s/ and http://%s/metrics", address, address);
    sigwait(&stops, &(int){0});
    MHD_stop_daemon(daemon);
    snapshot_done(&server.snapshot);
    return 0;
}

static bool can_reach_cluster(UNUSED void *context)
{
    SCOPED(arena, arena);
    return access(state_dir_to_use(&arena), X_OK) == 0 || errno == ENOENT;
}

/* After the port has been opened, which may have taken root. */
static bool give_up_root(struct error *err)
{
    bool keeps_reading = false;
    if (privilege_is_root()) {
        uid_t id;
        if (!reserved_id_find(RESERVED_WEB, &id, err))
            return false;
        keeps_reading = !privilege_would_suffice(id, false, can_reach_cluster, NULL);
    }
    return privilege_shed(RESERVED_WEB, keeps_reading, err);
}

int main(int argc, char **argv)
{
    struct web_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) ||
        !parser_read(&parser, FROM_COMMAND_LINE, (const char *const *)argv + 1, (size_t)argc - 1) ||
        !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    int fd = open_port(&parser.arena, text_or(options.listen, DEFAULT_PORT), &err);
    if (fd < 0 || !give_up_root(&err))
        return say_error(NULL, &err);
    return serve(&parser.arena, &options, fd);
}
