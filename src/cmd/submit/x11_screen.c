#include "cmd/submit/x11_screen.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/program.h"
#include "lib/base/text.h"
#include "lib/wire/socket.h"

enum { XAUTH_TIMEOUT_S = 20 };

/* A connection begins with a byte for its byte order, and has the sizes of its method's name and of its cookie at 6 and
 * 8. Those two follow, each padded to four bytes. */
enum {
    NAME_SIZE = sizeof(X11_COOKIE_NAME) - 1,
    NAME_AT = 12,
    COOKIE_AT = NAME_AT + (NAME_SIZE + 3) / 4 * 4,
    GREETING_SIZE = COOKIE_AT + X11_COOKIE_SIZE,
};

static const char *socket_path(struct arena *arena, const struct screen *screen)
{
    return arena_printf(arena, "/tmp/.X11-unix/X%u", screen->number);
}

/* [HOST]:NUMBER[.SCREEN] */
static bool read_name(const char *name, struct screen *screen)
{
    const char *colon = strrchr(name, ':');
    if (!colon || (size_t)(colon - name) >= sizeof(screen->host))
        return false;
    const char *at = colon + 1;
    uint64_t number;
    if (!scan_number(&at, UINT16_MAX - X11_FIRST_PORT, &number) || (*at && *at != '.'))
        return false;
    screen->number = (uint32_t)number;
    bool has_brackets = *name == '[' && colon[-1] == ']';
    snprintf(screen->host, sizeof(screen->host), "%.*s", (int)(colon - name) - 2 * has_brackets, name + has_brackets);
    if (streq(text_base_name(screen->host), "unix"))
        *screen->host = '\0';
    return true;
}

static bool read_cookie(const char *listing, uint8_t *cookie)
{
    const char *at = strstr(listing, " " X11_COOKIE_NAME " ");
    if (!at)
        return false;
    at += strlen(" " X11_COOKIE_NAME);
    at += strspn(at, " ");
    if (strspn(at, "0123456789abcdef") != (size_t)2 * X11_COOKIE_SIZE)
        return false;
    for (size_t i = 0; i < X11_COOKIE_SIZE; i++)
        cookie[i] = (uint8_t)strtoul((char[]){at[2 * i], at[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

static bool ask_xauth(const char *name, uint8_t *cookie)
{
    SCOPED(buf, listing);
    char *const arguments[] = {"-c", "exec xauth -n -i list \"$0\" 2>/dev/null", (char *)name};
    struct program program = {
        .title = "xauth",
        .paths = "/bin/sh",
        .arguments = arguments,
        .argument_count = COUNT(arguments),
        .environment = environ,
        .timeout_s = XAUTH_TIMEOUT_S,
        .output = &listing,
    };
    return program_run(&program, &(struct error){0}) && read_cookie(buf_text(&listing), cookie);
}

bool screen_find(struct screen *screen, struct error *err)
{
    SCOPED(arena, arena);
    const char *name = getenv("DISPLAY");
    if (!name)
        return FAIL_HINTED(err, "No DISPLAY variable set, cannot setup x11 forwarding.", "log in with ssh -X");
    if (!read_name(name, screen))
        return FAIL(err, "Error parsing DISPLAY environment variable. Cannot use X11 forwarding.");
    if (!*screen->host && access(socket_path(&arena, screen), F_OK) != 0)
        return FAIL(err, "Cannot stat() local X11 socket `%s`", socket_path(&arena, screen));
    if (!ask_xauth(name, screen->cookie))
        return FAIL_HINTED(err, "x11_get_xauth: Could not retrieve magic cookie. Cannot use X11 forwarding.",
                           "`xauth list $DISPLAY` must show a " X11_COOKIE_NAME);
    return true;
}

/* ---- One connection ---- */

/* -1 with errno set. */
static int connect_by_tcp(const struct screen *screen)
{
    SCOPED(arena, arena);
    struct addrinfo *found;
    const char *port = arena_printf(&arena, "%u", X11_FIRST_PORT + screen->number);
    if (getaddrinfo(screen->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0) {
        errno = EHOSTUNREACH;
        return -1;
    }
    int fd = -1;
    for (const struct addrinfo *address = found; address && fd < 0; address = address->ai_next) {
        fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0 && (connect(fd, address->ai_addr, address->ai_addrlen) != 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0))
            fd_close(&fd);
    }
    freeaddrinfo(found);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

/* NULL if the line closes first. */
static uint8_t *await_bytes(struct channel *line, size_t size)
{
    while (channel_unread(line) < size) {
        poll(&(struct pollfd){.fd = line->fd, .events = POLLIN}, 1, -1);
        if (!channel_fill(line))
            return NULL;
    }
    return (uint8_t *)line->in.data + line->taken;
}

static size_t size_at(const uint8_t *greeting, size_t at)
{
    bool is_big_endian = greeting[0] == 'B';
    return (size_t)greeting[at + !is_big_endian] << 8 | greeting[at + is_big_endian];
}

/* It takes the same time wherever they differ. */
static bool cookies_match(const uint8_t *one, const uint8_t *other)
{
    uint8_t difference = 0;
    for (size_t i = 0; i < X11_COOKIE_SIZE; i++)
        difference |= one[i] ^ other[i];
    return !difference;
}

static bool has_cookie(struct channel *line, const uint8_t *cookie)
{
    const uint8_t *greeting = await_bytes(line, NAME_AT);
    if (!greeting || (greeting[0] != 'B' && greeting[0] != 'l'))
        return false;
    if (size_at(greeting, 6) != NAME_SIZE || size_at(greeting, 8) != X11_COOKIE_SIZE)
        return false;
    greeting = await_bytes(line, GREETING_SIZE);
    return greeting && memcmp(greeting + NAME_AT, X11_COOKIE_NAME, NAME_SIZE) == 0 &&
           cookies_match(greeting + COOKIE_AT, cookie);
}

bool screen_admit(const struct screen *screen, const uint8_t *jobs_cookie, struct channel *line, struct channel *server,
                  struct error *err)
{
    SCOPED(arena, arena);
    if (!has_cookie(line, jobs_cookie))
        return FAIL(err, "a program that lacks the job's cookie was kept from your display");
    int fd = *screen->host ? connect_by_tcp(screen) : socket_connect(socket_path(&arena, screen));
    if (fd < 0)
        return FAIL(err, "cannot reach your display %s:%u: %s", screen->host, screen->number, strerror(errno));
    channel_open(server, fd);
    ProtobufCBinaryData first = channel_take_bytes(line);
    buf_add(&server->out, first.data, first.len);
    memcpy(server->out.data + COOKIE_AT, screen->cookie, X11_COOKIE_SIZE);
    return true;
}
