#include "daemon/controller/server/ratelimit.h"

#include <assert.h>
#include <sys/queue.h>

#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/map.h"
#include "lib/base/vec.h"
#include "lib/net/link.h"
#include "lib/wire/conn_limits.h"

enum { REQUESTS_A_SECOND = 5000, REQUESTS_AT_ONCE = 20000, REQUEST_US = 1000000 / REQUESTS_A_SECOND };
#define TOO_MANY_REQUESTS "you have made over 5,000 requests a second, which is the limit"
/* The loop rests for a third as long as it has worked for one user, so that others' calls get through quickly. */
enum { WORK_AT_ONCE_US = 10000, REST_DIVISOR = 3 };
enum { BLOCKED_WAIT_US = 5000 };

TAILQ_HEAD(members, ratelimit_member);

struct share {
    struct ratelimit *ratelimit;
    uint64_t key;
    bool is_private; /* to one member, and so not in the map */
    struct members members, due;
    size_t sockets, bytes;
    /* When the requests and the work so far would have been within the share. Both are leaky buckets. */
    int64_t requests_paid_us, work_paid_us;
    uint64_t last_turn;
};

struct ratelimit_member {
    struct share *share;
    void *owner;
    TAILQ_ENTRY(ratelimit_member) among_members, among_due;
    bool is_socket, is_due;
    size_t bytes; /* when it was last weighed */
};

struct share_list {
    struct share **items;
    size_t count, capacity;
};

struct ratelimit {
    const struct ratelimit_handlers *handlers;
    uid_t owner;
    struct map shares;         /* by key */
    size_t forget_at;          /* the count at which those that are not in use are freed */
    struct share_list waiting; /* for the timer; each has a due member */
    uv_timer_t *timer;
    uint64_t turns;
};

struct ratelimit *ratelimit_new(uv_loop_t *loop, uid_t owner, const struct ratelimit_handlers *handlers)
{
    struct ratelimit *ratelimit = xcalloc(1, sizeof(*ratelimit));
    *ratelimit = (struct ratelimit){.handlers = handlers, .owner = owner, .timer = timer_new(loop, ratelimit)};
    return ratelimit;
}

void ratelimit_free(struct ratelimit *ratelimit)
{
    if (!ratelimit)
        return;
    assert(ratelimit->waiting.count == 0);
    timer_free(ratelimit->timer);
    map_clear(&ratelimit->shares, free);
    VEC_FREE(&ratelimit->waiting);
    free(ratelimit);
}

/* ---- Shares and their members ---- */

uint64_t ratelimit_key_of_machine(const struct key32 *machine, bool for_root)
{
    uint64_t key;
    memcpy(&key, machine->bytes, sizeof(key));
    key |= BIT(63);
    return for_root ? key ^ 1 : key;
}

bool ratelimit_key_is_uid(uint64_t key)
{
    return key <= UINT32_MAX;
}

static struct share *share_find(const struct ratelimit *ratelimit, uint64_t key)
{
    return map_get(&ratelimit->shares, &key, sizeof(key));
}

bool ratelimit_has_room_for_socket(const struct ratelimit *ratelimit, uid_t uid)
{
    const struct share *share = share_find(ratelimit, uid);
    return !share || share->sockets < conn_limits_per_user();
}

static void note_if_spent(void *context, void *value)
{
    struct share_list *spent = context;
    struct share *share = value;
    bool is_in_debt = MAX(share->requests_paid_us, share->work_paid_us) >= clock_steady_us();
    if (TAILQ_EMPTY(&share->members) && !is_in_debt)
        VEC_PUSH(spent, share);
}

static void forget_spent(struct ratelimit *ratelimit)
{
    struct share_list spent = {0};
    map_visit(&ratelimit->shares, note_if_spent, &spent);
    VEC_EACH (share, &spent)
        free(map_take(&ratelimit->shares, &(*share)->key, sizeof((*share)->key)));
    VEC_FREE(&spent);
    ratelimit->forget_at = 2 * ratelimit->shares.count + 64;
}

static struct share *share_new(struct ratelimit *ratelimit, uint64_t key)
{
    if (ratelimit->shares.count >= ratelimit->forget_at)
        forget_spent(ratelimit);
    struct share *share = xcalloc(1, sizeof(*share));
    *share = (struct share){.ratelimit = ratelimit, .key = key, .is_private = key == 0 || key == ratelimit->owner};
    TAILQ_INIT(&share->members);
    TAILQ_INIT(&share->due);
    if (!share->is_private)
        map_put(&ratelimit->shares, &key, sizeof(key), share);
    return share;
}

struct ratelimit_member *ratelimit_join(struct ratelimit *ratelimit, uint64_t key, bool is_socket, void *owner)
{
    struct share *share = share_find(ratelimit, key);
    if (!share)
        share = share_new(ratelimit, key);
    struct ratelimit_member *member = xcalloc(1, sizeof(*member));
    *member = (struct ratelimit_member){.share = share, .owner = owner, .is_socket = is_socket};
    if (is_socket)
        share->sockets++;
    TAILQ_INSERT_TAIL(&share->members, member, among_members);
    return member;
}

void ratelimit_leave(struct ratelimit_member *member)
{
    struct share *share = member->share;
    ratelimit_set_due(member, false);
    TAILQ_REMOVE(&share->members, member, among_members);
    if (member->is_socket)
        share->sockets--;
    share->bytes -= member->bytes;
    free(member);
    if (TAILQ_EMPTY(&share->due))
        VEC_DROP(&share->ratelimit->waiting, share);
    if (share->is_private)
        free(share);
}

/* ---- Memory, and the count of requests ---- */

void ratelimit_weigh(struct ratelimit_member *member)
{
    struct share *share = member->share;
    share->bytes -= member->bytes;
    member->bytes = share->ratelimit->handlers->count_bytes(member->owner);
    share->bytes += member->bytes;
}

/* Nothing says when a caller has read its answer, so the sum can only be too high. */
bool ratelimit_holds_too_much(struct ratelimit_member *member)
{
    struct share *share = member->share;
    if (share->bytes <= MAX_HELD_BYTES)
        return false;
    struct ratelimit_member *other;
    TAILQ_FOREACH (other, &share->members, among_members)
        ratelimit_weigh(other);
    return share->bytes > MAX_HELD_BYTES;
}

const char *ratelimit_charge(struct ratelimit_member *member, int64_t now_us)
{
    struct share *share = member->share;
    int64_t paid_us = MAX(share->requests_paid_us, now_us) + REQUEST_US;
    if (paid_us - now_us > (int64_t)REQUESTS_AT_ONCE * REQUEST_US)
        return TOO_MANY_REQUESTS;
    share->requests_paid_us = paid_us;
    return ratelimit_holds_too_much(member) ? TOO_MUCH_HELD : NULL;
}

/* ---- Time ---- */

void ratelimit_set_due(struct ratelimit_member *member, bool is_due)
{
    struct share *share = member->share;
    if (member->is_due)
        TAILQ_REMOVE(&share->due, member, among_due);
    if (is_due)
        TAILQ_INSERT_TAIL(&share->due, member, among_due);
    member->is_due = is_due;
}

static void on_timer(uv_timer_t *timer);

static void wait_for_time(struct share *share, int64_t now_us)
{
    uv_timer_t *timer = share->ratelimit->timer;
    VEC_PUSH(&share->ratelimit->waiting, share);
    uint64_t wait_ms = (uint64_t)(share->work_paid_us - now_us) / 1000 + 1;
    uv_update_time(timer->loop);
    if (!uv_is_active((uv_handle_t *)timer) || wait_ms < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_timer, wait_ms, 0);
}

static void charge_work(struct share *share, int64_t began_us, int64_t ended_us)
{
    int64_t work_us = ended_us - began_us;
    share->work_paid_us = MAX(share->work_paid_us, began_us - WORK_AT_ONCE_US) + work_us + work_us / REST_DIVISOR;
}

static void serve_due(struct share *share)
{
    const struct ratelimit_handlers *handlers = share->ratelimit->handlers;
    bool is_private = share->is_private;
    int64_t now_us = clock_steady_us();
    while (!TAILQ_EMPTY(&share->due) && share->work_paid_us <= now_us) {
        struct ratelimit_member *next = TAILQ_FIRST(&share->due);
        if (handlers->is_blocked(next->owner)) {
            share->work_paid_us = now_us + BLOCKED_WAIT_US;
            ratelimit_set_due(next, true);
            break;
        }
        int64_t began_us = now_us;
        bool has_stayed = handlers->serve(next->owner, now_us);
        if (!has_stayed && is_private)
            return; /* the share has gone with its member */
        now_us = clock_steady_us();
        charge_work(share, began_us, now_us);
    }
    VEC_DROP(&share->ratelimit->waiting, share);
    if (!TAILQ_EMPTY(&share->due))
        wait_for_time(share, now_us);
}

/* Backwards, since serving a share moves only that share and the last one. */
static void on_timer(uv_timer_t *timer)
{
    struct ratelimit *ratelimit = timer->data;
    for (size_t i = ratelimit->waiting.count; i--;)
        serve_due(ratelimit->waiting.items[i]);
}

void ratelimit_request(struct ratelimit_member *member)
{
    if (member->is_due)
        return;
    ratelimit_set_due(member, true);
    serve_due(member->share);
}

uint64_t ratelimit_last_turn(const struct ratelimit_member *member)
{
    return member->share->last_turn;
}

void ratelimit_take_turn(struct ratelimit_member *member)
{
    struct share *share = member->share;
    share->last_turn = ++share->ratelimit->turns;
}
