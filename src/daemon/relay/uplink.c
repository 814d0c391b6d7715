/* Finding the controller that leads, and noticing when it no longer does. */
#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/hooks/process.h"
#include "lib/net/tcp.h"
#include "lib/statedir/membership.h"

/* An address that does not answer must not keep the next waiting, so tries overlap. One that has connected is given
 * long, since every machine may be coming back at once. */
enum { STAGGER_MS = 400, CONNECT_MS = 3000, ADMISSION_MS = 25000, MISSED_PINGS = 4 };
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 2000, ELECTION_PAUSE_MS = 500, REFUSED_PAUSE_MS = 10000 };

static void on_tick(uv_timer_t *timer);

static void tick_in(struct relay *relay, uint64_t ms)
{
    uv_timer_start(&relay->tick, on_tick, ms, 0);
}

static void attempt_free(struct attempt *attempt)
{
    VEC_DROP(&attempt->relay->attempts, attempt);
    link_close(attempt->link);
    free(attempt->address);
    free(attempt);
}

static void drop_attempts(struct relay *relay)
{
    for (size_t i = relay->attempts.count; i--;)
        attempt_free(relay->attempts.items[i]);
}

/* With jitter, so that machines do not all come back in the same moment. */
static uint64_t pause_ms(const struct relay *relay)
{
    uint16_t chance = 0;
    uint64_t longest = relay->is_refused     ? REFUSED_PAUSE_MS
                       : relay->terms->epoch ? ELECTION_PAUSE_MS
                                             : LONGEST_PAUSE_MS;
    uint64_t pause = MIN((uint64_t)FIRST_PAUSE_MS << MIN(relay->rounds, 16), longest);
    if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
        chance = (uint16_t)clock_steady_us();
    return pause / 2 + pause * chance / UINT16_MAX / 2;
}

static bool is_round_over(const struct relay *relay)
{
    return relay->turn % MAX(relay->membership->n_addresses, 1) == 0;
}

static void give_up(struct attempt *attempt, const char *cause)
{
    struct relay *relay = attempt->relay;
    bool was_trunk = attempt == relay->trunk;
    if (!relay->is_refused && (*attempt->address != '/' || !*relay->trouble.text))
        error_set(&relay->trouble, "no controller answers at %s: %s", attempt->address, cause);
    if (was_trunk) {
        log_line("lost the controller at %s: %s", attempt->address, cause);
        relay->trunk = NULL;
        relay->rounds = 0;
        streams_close_all(relay);
    }
    attempt_free(attempt);
    if (!relay->trunk)
        tick_in(relay, was_trunk || is_round_over(relay) ? pause_ms(relay) : 0);
}

static void on_lost(void *attempt)
{
    give_up(attempt, text_or(tls_trouble(link_channel(((struct attempt *)attempt)->link)), "it closed the connection"));
}

static void say_hello(struct attempt *attempt)
{
    SCOPED(arena, arena);
    SCOPED(words, hosts);
    Hello hello = HELLO__INIT;
    hello.port = attempt->relay->port;
    if (!attempt->relay->membership->joined && attempt->relay->membership->forwards)
        tcp_list_own_hosts(&arena, &hosts);
    RECORD_BORROW(&hello, hosts, &hosts);
    SCOPED(buf, revoked);
    revoked_read(attempt->relay->state, &revoked);
    hello.revoked_keys = (ProtobufCBinaryData){revoked.size, (uint8_t *)revoked.data};
    link_send(attempt->link, MESSAGE(HELLO, hello, &hello));
}

static void ping(struct relay *relay)
{
    SCOPED(arena, arena);
    Ping load = PING__INIT;
    if (!relay->membership->joined && pidfile_holder(path_join(&arena, relay->state, "controller.pid")))
        load.controller = (char *)machine_origin(&arena, relay->state);
    machine_read_load(&load.load_hundredths, &load.free_mem_mb);
    link_send(relay->trunk->link, MESSAGE(PING, ping, &load));
    tick_in(relay, (uint64_t)MAX(relay->terms->ping_s, 1) * 1000);
}

/* The address that works is kept, since the controller may not know that it is reached by it. */
static void remember_addresses(struct relay *relay)
{
    SCOPED(words, addresses);
    struct error err;
    Membership next = *relay->membership;
    VEC_PUSH(&addresses, relay->trunk->address);
    for (size_t i = 0; i < relay->terms->n_addresses; i++)
        if (!streq(relay->terms->addresses[i], relay->trunk->address))
            VEC_PUSH(&addresses, relay->terms->addresses[i]);
    RECORD_BORROW(&next, addresses, &addresses);
    if (next.joined && !membership_write(relay->state, &next, &err))
        log_line("%s", err.text);
}

static void write_hooks(const struct relay *relay)
{
    SCOPED(arena, arena);
    ClientHooks hooks = relay->terms->hooks ? *relay->terms->hooks : (ClientHooks)CLIENT_HOOKS__INIT;
    const char *path = path_join(&arena, relay->state, "cli_filter.lua");
    ProtobufCBinaryData script = relay->terms->cli_filter;
    if (relay->membership->joined && script.len && file_replace_bytes(path, script.data, script.len, 0644))
        hooks.cli_filter = (char *)path;
    else
        unlink(path);
    hooks_write(relay->state, &hooks);
}

static void take_terms(struct attempt *attempt, const Terms *terms)
{
    SCOPED(arena, arena);
    struct relay *relay = attempt->relay;
    uint32_t port = relay->port;
    if (attempt != relay->trunk) {
        log_line("reached the controller at %s", attempt->address);
        VEC_DROP(&relay->attempts, attempt);
        drop_attempts(relay);
        relay->trunk = attempt;
        relay->is_refused = false;
        relay->trouble = (struct error){0};
        record_set_text(&relay->leader_host, tcp_host(&arena, link_channel(attempt->link)->fd, true));
    }
    if (terms->revoked_keys.len != relay->terms->revoked_keys.len ||
        (terms->revoked_keys.len &&
         memcmp(terms->revoked_keys.data, relay->terms->revoked_keys.data, terms->revoked_keys.len) != 0))
        revoked_write(relay->state, terms->revoked_keys);
    record_free(relay->terms);
    relay->terms = record_clone(terms);
    relay_listen(relay, terms->tunnel_port);
    if (relay->port != port)
        say_hello(attempt);
    remember_addresses(relay);
    if (relay->membership->forwards)
        write_hooks(relay);
    ping(relay);
    streams_advance(relay);
}

static void take_refusal(struct attempt *attempt, const Failure *failure)
{
    struct relay *relay = attempt->relay;
    if (!relay->is_refused)
        log_line("the controller at %s says: %s", attempt->address, failure->text);
    failure_to_error(failure, &relay->trouble);
    relay->is_refused = true;
    give_up(attempt, failure->text);
    streams_advance(relay);
}

static void on_message(void *owner, Message *message)
{
    struct attempt *attempt = owner;
    struct relay *relay = attempt->relay;
    const Terms *terms = message->body_case == MESSAGE__BODY_TERMS ? message->terms : NULL;
    relay->quiet_pings = 0;
    if (terms && terms->epoch && terms->epoch < relay->terms->epoch)
        give_up(attempt, "it has been replaced by a later leader");
    else if (terms)
        take_terms(attempt, terms);
    else if (message->body_case == MESSAGE__BODY_FAILURE)
        take_refusal(attempt, message->failure);
    else if (message->body_case == MESSAGE__BODY_CARRIED && attempt == relay->trunk)
        streams_take_carried(relay, message->carried);
}

/* A standby on this machine, or `berth join`, may have learned of more addresses. */
static void read_addresses(struct relay *relay)
{
    Membership *fresh = membership_read(relay->state, NULL);
    if (!fresh && access(relay->state, F_OK) != 0 && errno == ENOENT) /* the cluster has been deleted */
        uv_stop(&relay->loop);
    if (!fresh)
        return;
    struct key32 secret;
    struct error err;
    struct tls *tls = key_take(fresh->secret_key, &secret) && fresh->cluster_key.len == KEY_SIZE &&
                              !key_equals(&secret, relay->membership->secret_key)
                          ? tls_new(&secret, &err)
                          : NULL;
    if (tls) {
        tls_free(relay->tls);
        relay->tls = tls;
    }
    fresh->forwards = relay->membership->forwards;
    record_free(relay->membership);
    relay->membership = fresh;
}

static bool is_being_tried(const struct relay *relay, const char *address)
{
    VEC_EACH (attempt, &relay->attempts)
        if (streq((*attempt)->address, address))
            return true;
    return false;
}

static void try_next(struct relay *relay)
{
    static const struct link_handlers handlers = {on_message, on_lost};
    struct error err;
    struct key32 expected;
    if (is_round_over(relay)) {
        read_addresses(relay);
        relay->turn = 0;
        relay->rounds++;
    }
    const Membership *membership = relay->membership;
    const char *address = relay->turn < membership->n_addresses ? membership->addresses[relay->turn++] : NULL;
    bool tries = address && !is_being_tried(relay, address) && key_take(membership->cluster_key, &expected);
    int fd = tries ? tcp_connect(address, relay->rounds, &err) : -1;
    tick_in(relay, fd >= 0                ? MAX(STAGGER_MS, is_round_over(relay) * pause_ms(relay))
                   : is_round_over(relay) ? pause_ms(relay)
                                          : 0);
    if (tries && fd < 0 && !relay->is_refused && (*address != '/' || !*relay->trouble.text))
        error_set(&relay->trouble, "no controller answers at %s: %s", address, err.text);
    if (fd < 0)
        return;
    struct attempt *attempt = xcalloc(1, sizeof(*attempt));
    *attempt =
        (struct attempt){relay, link_new(&relay->loop, fd, &handlers, attempt), xstrdup(address), clock_steady_ms()};
    VEC_PUSH(&relay->attempts, attempt);
    tls_connect(relay->tls, link_channel(attempt->link), &expected);
    say_hello(attempt);
}

static void on_tick(uv_timer_t *timer)
{
    SCOPED(arena, arena);
    struct relay *relay = timer->data;
    if (relay->trunk && ++relay->quiet_pings < MISSED_PINGS) {
        ping(relay);
        return;
    }
    if (relay->trunk)
        give_up(relay->trunk, "it has gone quiet");
    for (size_t i = relay->attempts.count; i--;) {
        struct attempt *attempt = relay->attempts.items[i];
        bool has_connected = *attempt->address == '/' || *tcp_host(&arena, link_channel(attempt->link)->fd, true);
        if (clock_steady_ms() - attempt->began_ms > (has_connected ? ADMISSION_MS : CONNECT_MS))
            give_up(attempt, strerror(ETIMEDOUT));
    }
    streams_advance(relay);
    try_next(relay);
}

void trunk_hurry(struct relay *relay)
{
    if (relay->trunk)
        return;
    relay->rounds = relay->turn = 0;
    relay->is_refused = false;
    tick_in(relay, 0);
}

void trunk_start(struct relay *relay)
{
    relay->terms = record_new(&terms__descriptor);
    relay->leader_host = (char *)protobuf_c_empty_string;
    uv_timer_init(&relay->loop, &relay->tick);
    relay->tick.data = relay;
    trunk_hurry(relay);
}

void trunk_done(struct relay *relay)
{
    streams_close_all(relay);
    if (relay->trunk)
        attempt_free(relay->trunk);
    drop_attempts(relay);
    VEC_EACH (waiter, &relay->waiters)
        close(waiter->fd);
    VEC_FREE(&relay->waiters);
    VEC_FREE(&relay->attempts);
    record_free(relay->terms);
    record_set_text(&relay->leader_host, "");
}
