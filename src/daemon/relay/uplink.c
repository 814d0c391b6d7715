#include "daemon/relay/uplink.h"

#include <errno.h>
#include <sys/random.h>

#include "daemon/relay/revoked.h"
#include "lib/base/dates.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/net/tcp.h"
#include "lib/privsep/broker.h"
#include "lib/wire/features.h"

/* An address that does not answer must not keep the next waiting, so tries overlap. One that has connected is given
 * long, since every machine may be coming back at once. */
enum { STAGGER_MS = 400, CONNECT_MS = 3000, ADMISSION_MS = 25000, MISSED_PINGS = 4 };
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 2000, ELECTION_PAUSE_MS = 500, REFUSED_PAUSE_MS = 10000 };

/* A connection to one of the controllers' addresses. */
struct candidate {
    struct uplink *uplink;
    struct link *link;
    char *address;
    int64_t began_ms;
};

struct uplink {
    struct uplink_setup setup;
    uv_timer_t *timer; /* for the next ping, or the next try */
    uint32_t port;
    Terms *terms;
    char *leader_host;

    struct candidate *leader; /* or NULL */
    unsigned quiet_pings;

    /* While there is no leader. */
    VEC(struct candidate *) candidates;
    size_t next_address;
    unsigned rounds;
    struct error trouble;
    bool is_refused;
};

static void on_timer(uv_timer_t *timer);

static void wake_in(struct uplink *uplink, uint64_t ms)
{
    uv_timer_start(uplink->timer, on_timer, ms, 0);
}

static const Membership *membership_of(const struct uplink *uplink)
{
    return identity_membership(uplink->setup.identity);
}

/* A controller on this machine is reached by a socket's path. */
static bool is_path(const char *address)
{
    return *address == '/';
}

static void candidate_free(struct candidate *candidate)
{
    VEC_DROP(&candidate->uplink->candidates, candidate);
    link_close(candidate->link);
    free(candidate->address);
    free(candidate);
}

static void drop_candidates(struct uplink *uplink)
{
    for (size_t i = uplink->candidates.count; i--;)
        candidate_free(uplink->candidates.items[i]);
}

/* ---- Losing a connection ---- */

/* Between two rounds. It has jitter, so that machines do not all come back in the same moment. */
static uint64_t pause_ms(const struct uplink *uplink)
{
    uint64_t longest = LONGEST_PAUSE_MS;
    if (uplink->is_refused)
        longest = REFUSED_PAUSE_MS;
    else if (uplink->terms->epoch)
        longest = ELECTION_PAUSE_MS;
    uint64_t pause = MIN((uint64_t)FIRST_PAUSE_MS << MIN(uplink->rounds, 16), longest);
    uint16_t chance;
    if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
        chance = (uint16_t)clock_steady_us();
    return pause / 2 + pause * chance / UINT16_MAX / 2;
}

static bool is_round_over(const struct uplink *uplink)
{
    return uplink->next_address == 0 || uplink->next_address >= membership_of(uplink)->n_addresses;
}

/* A refusal says more than a silence, and another machine's silence more than that of a standby on this one. */
static void note_trouble(struct uplink *uplink, const char *address, const char *cause)
{
    if (uplink->is_refused)
        return;
    if (is_path(address) && *uplink->trouble.text)
        return;
    error_set(&uplink->trouble, "no controller answers at %s: %s", address, cause);
}

static void give_up(struct candidate *candidate, const char *cause)
{
    struct uplink *uplink = candidate->uplink;
    bool was_leader = candidate == uplink->leader;
    note_trouble(uplink, candidate->address, cause);
    if (was_leader) {
        log_line("lost the controller at %s: %s", candidate->address, cause);
        uplink->leader = NULL;
        uplink->rounds = 0;
        uplink->setup.handlers->lost(uplink->setup.context);
    }
    candidate_free(candidate);
    if (was_leader || is_round_over(uplink))
        wake_in(uplink, pause_ms(uplink));
    else
        wake_in(uplink, 0);
}

static void on_lost(void *owner)
{
    struct candidate *candidate = owner;
    give_up(candidate, text_or(tls_trouble(link_channel(candidate->link)), "it closed the connection"));
}

static void take_refusal(struct candidate *candidate, const struct error *refusal)
{
    struct uplink *uplink = candidate->uplink;
    if (!uplink->is_refused)
        log_line("the controller at %s says: %s", candidate->address, refusal->text);
    uplink->trouble = *refusal;
    uplink->is_refused = true;
    give_up(candidate, refusal->text);
    uplink->setup.handlers->changed(uplink->setup.context);
}

/* ---- Talking to a controller ---- */

static void say_hello(const struct candidate *candidate)
{
    SCOPED(arena, arena);
    SCOPED(words, hosts);
    SCOPED(buf, revoked);
    const struct uplink *uplink = candidate->uplink;
    bool may_come_to_lead = !membership_of(uplink)->joined && membership_of(uplink)->forwards;
    if (may_come_to_lead)
        tcp_list_own_hosts(&arena, &hosts);
    revoked_read(uplink->setup.revoked, &revoked);

    Hello hello = HELLO__INIT;
    hello.port = uplink->port;
    RECORD_BORROW(&hello, hosts, &hosts);
    hello.revoked_keys = (ProtobufCBinaryData){.len = revoked.size, .data = (uint8_t *)revoked.data};
    link_send(candidate->link, MESSAGE(HELLO, hello, &hello));
}

static void send_ping(struct uplink *uplink)
{
    SCOPED(arena, arena);
    Ping ping = PING__INIT;
    if (!membership_of(uplink)->joined && broker_finds_controller(uplink->setup.broker))
        ping.controller = (char *)machine_origin(&arena, uplink->setup.state);
    machine_read_load(&ping.load_hundredths, &ping.free_mem_mb);
    link_send(uplink->leader->link, MESSAGE(PING, ping, &ping));
    wake_in(uplink, (uint64_t)MAX(uplink->terms->ping_s, 1) * 1000);
}

/* The address that works is kept, since the controller may not know that it is reached by it. */
static void save_addresses(const struct uplink *uplink)
{
    SCOPED(words, addresses);
    VEC_PUSH(&addresses, uplink->leader->address);
    for (size_t i = 0; i < uplink->terms->n_addresses; i++)
        if (!streq(uplink->terms->addresses[i], uplink->leader->address))
            VEC_PUSH(&addresses, uplink->terms->addresses[i]);
    identity_save_addresses(uplink->setup.identity, &addresses);
}

static void follow(struct candidate *candidate)
{
    SCOPED(arena, arena);
    struct uplink *uplink = candidate->uplink;
    log_line("reached the controller at %s", candidate->address);
    VEC_DROP(&uplink->candidates, candidate);
    drop_candidates(uplink);
    uplink->leader = candidate;
    uplink->is_refused = false;
    uplink->trouble = (struct error){0};
    free(uplink->leader_host);
    uplink->leader_host = xstrdup(tcp_peer_host(&arena, link_channel(candidate->link)->fd));
}

static void take_terms(struct candidate *candidate, const Terms *terms)
{
    struct uplink *uplink = candidate->uplink;
    if (terms->epoch && terms->epoch < uplink->terms->epoch) {
        give_up(candidate, "it has been replaced by a later leader");
        return;
    }
    if (candidate != uplink->leader)
        follow(candidate);
    record_free(uplink->terms);
    uplink->terms = record_clone(terms);
    uplink->setup.handlers->terms(uplink->setup.context, uplink->terms);
    save_addresses(uplink);
    send_ping(uplink);
    uplink->setup.handlers->changed(uplink->setup.context);
}

/* These codes refuse one message. Any other refuses the machine. */
static bool is_about_one_message(const struct error *refusal)
{
    return refusal->code == ERR_UNKNOWN_REQUEST || refusal->code == ERR_NEWER_RELEASE_NEEDED;
}

static void take_failure(struct candidate *candidate, const Failure *failure)
{
    struct error refusal;
    failure_to_error(failure, &refusal);
    if (candidate == candidate->uplink->leader && is_about_one_message(&refusal))
        log_refusal("the controller refused a message: %s", text_or(refusal.hint, refusal.text));
    else
        take_refusal(candidate, &refusal);
}

/* Without its first Terms there is no link to keep. A stream with a piece left out would be nonsense, so it ends. */
static void refuse_message(struct candidate *candidate, const Message *message, const struct error *lack)
{
    struct uplink *uplink = candidate->uplink;
    SCOPED(buf, frame);
    log_refusal("refused a message from the controller: %s", lack->hint);
    frame_put_failure(&frame, lack);
    link_send_frames(candidate->link, &frame);
    if (candidate != uplink->leader && message->body_case == MESSAGE__BODY_TERMS) {
        take_refusal(candidate, lack);
    } else if (candidate == uplink->leader && message->body_case == MESSAGE__BODY_CARRIED) {
        Carried end = CARRIED__INIT;
        end.stream = message->carried->stream;
        end.closes = true;
        link_send(candidate->link, MESSAGE(CARRIED, carried, &end));
        uplink->setup.handlers->carried(uplink->setup.context, &end);
    }
}

static void on_message(void *owner, Message *message)
{
    struct candidate *candidate = owner;
    struct uplink *uplink = candidate->uplink;
    struct error lack;
    uplink->quiet_pings = 0;
    if (message->body_case == MESSAGE__BODY_FAILURE)
        take_failure(candidate, message->failure);
    else if (!features_check(message, "the relay", &lack))
        refuse_message(candidate, message, &lack);
    else if (message->body_case == MESSAGE__BODY_TERMS)
        take_terms(candidate, message->terms);
    else if (message->body_case == MESSAGE__BODY_CARRIED && candidate == uplink->leader)
        uplink->setup.handlers->carried(uplink->setup.context, message->carried);
}

/* ---- Looking for the leader ---- */

static bool is_being_tried(const struct uplink *uplink, const char *address)
{
    VEC_EACH (candidate, &uplink->candidates)
        if (streq((*candidate)->address, address))
            return true;
    return false;
}

static int connect_to(const struct uplink *uplink, const char *address, struct error *err)
{
    if (!is_path(address))
        return tcp_connect(address, uplink->rounds, err);
    int fd = broker_connect_uplink(uplink->setup.broker, address);
    if (fd < 0)
        error_set(err, "%s", strerror(errno));
    return fd;
}

/* Returns whether a connection is now under way. */
static bool try_address(struct uplink *uplink, const char *address)
{
    static const struct link_handlers handlers = {.message = on_message, .lost = on_lost};
    struct error err;
    if (is_being_tried(uplink, address))
        return false;
    int fd = connect_to(uplink, address, &err);
    if (fd < 0) {
        note_trouble(uplink, address, err.text);
        return false;
    }
    struct candidate *candidate = xcalloc(1, sizeof(*candidate));
    *candidate = (struct candidate){
        .uplink = uplink,
        .link = link_new(uplink->setup.loop, fd, &handlers, candidate),
        .address = xstrdup(address),
        .began_ms = clock_steady_ms(),
    };
    VEC_PUSH(&uplink->candidates, candidate);
    struct key32 cluster_key;
    key_take(membership_of(uplink)->cluster_key, &cluster_key);
    tls_connect(identity_tls(uplink->setup.identity), link_channel(candidate->link), &cluster_key);
    say_hello(candidate);
    return true;
}

static void try_next_address(struct uplink *uplink)
{
    if (is_round_over(uplink)) {
        if (!identity_refresh(uplink->setup.identity))
            uplink->setup.handlers->deleted(uplink->setup.context);
        uplink->next_address = 0;
        uplink->rounds++;
    }
    const Membership *membership = membership_of(uplink);
    bool is_under_way = false;
    if (uplink->next_address < membership->n_addresses)
        is_under_way = try_address(uplink, membership->addresses[uplink->next_address++]);

    uint64_t wait_ms = is_round_over(uplink) ? pause_ms(uplink) : 0;
    if (is_under_way)
        wait_ms = MAX(wait_ms, STAGGER_MS);
    wake_in(uplink, wait_ms);
}

static void give_up_the_slow(struct uplink *uplink)
{
    SCOPED(arena, arena);
    for (size_t i = uplink->candidates.count; i--;) {
        struct candidate *candidate = uplink->candidates.items[i];
        bool has_connected = is_path(candidate->address) || *tcp_peer_host(&arena, link_channel(candidate->link)->fd);
        if (clock_steady_ms() - candidate->began_ms > (has_connected ? ADMISSION_MS : CONNECT_MS))
            give_up(candidate, strerror(ETIMEDOUT));
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct uplink *uplink = timer->data;
    if (uplink->leader) {
        uplink->quiet_pings++;
        if (uplink->quiet_pings < MISSED_PINGS) {
            send_ping(uplink);
            return;
        }
        give_up(uplink->leader, "it has gone quiet");
    }
    give_up_the_slow(uplink);
    uplink->setup.handlers->changed(uplink->setup.context);
    try_next_address(uplink);
}

void uplink_hurry(struct uplink *uplink)
{
    if (uplink->leader)
        return;
    uplink->rounds = 0;
    uplink->next_address = 0;
    uplink->is_refused = false;
    wake_in(uplink, 0);
}

struct uplink *uplink_new(const struct uplink_setup *setup)
{
    struct uplink *uplink = xcalloc(1, sizeof(*uplink));
    uplink->setup = *setup;
    uplink->terms = record_new(&terms__descriptor);
    uplink->leader_host = xstrdup("");
    uplink->timer = timer_new(setup->loop, uplink);
    uplink_hurry(uplink);
    return uplink;
}

void uplink_free(struct uplink *uplink)
{
    if (!uplink)
        return;
    if (uplink->leader)
        candidate_free(uplink->leader);
    drop_candidates(uplink);
    VEC_FREE(&uplink->candidates);
    timer_free(uplink->timer);
    record_free(uplink->terms);
    free(uplink->leader_host);
    free(uplink);
}

void uplink_announce_port(struct uplink *uplink, uint32_t port)
{
    uplink->port = port;
    if (uplink->leader)
        say_hello(uplink->leader);
}

struct link *uplink_link(const struct uplink *uplink)
{
    return uplink->leader ? uplink->leader->link : NULL;
}

const Terms *uplink_terms(const struct uplink *uplink)
{
    return uplink->terms;
}

const char *uplink_leader_host(const struct uplink *uplink)
{
    return uplink->leader_host;
}

bool uplink_is_refused(const struct uplink *uplink)
{
    return uplink->is_refused;
}

const struct error *uplink_trouble(const struct uplink *uplink)
{
    return &uplink->trouble;
}
