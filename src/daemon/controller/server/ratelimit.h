/* Each user's share of the controller: of its time, its memory and its descriptors. docs/reliability.md has the
 * figures.
 *
 * A member is one connection, and the members with one key have one share. A member with a whole request is "due". Due
 * members are served in turn, for as long as their share has time left; the rest wait, unread, for a timer. A share
 * outlives its members until its debts are paid, or connecting afresh would clear them. */
#pragma once

#include <uv.h>

#include "lib/net/keys.h"

struct ratelimit;
struct ratelimit_member;

/* Each is given the member's owner. */
struct ratelimit_handlers {
    /* Serves one request, and says with ratelimit_set_due() whether there is another. False if the member has left. */
    bool (*serve)(void *owner, int64_t now_us);
    /* Whether it cannot be served just now, as when its answers have no room. */
    bool (*is_blocked)(void *owner);
    /* All the bytes that are held for it. */
    size_t (*count_bytes)(void *owner);
};

/* Root and the cluster's owner have a share for each connection, since the daemons speak as them. */
struct ratelimit *ratelimit_new(uv_loop_t *loop, uid_t owner, const struct ratelimit_handlers *handlers);
/* Every member must have left. */
void ratelimit_free(struct ratelimit *ratelimit);

/* A key is a uid, or one of these. The callers for whom a machine may not speak have one share, and its root another.
 */
uint64_t ratelimit_key_of_machine(const struct key32 *machine, bool for_root);
bool ratelimit_key_is_uid(uint64_t key);

/* Whether the user may open one more connection to this machine's socket. */
bool ratelimit_has_room_for_socket(const struct ratelimit *ratelimit, uid_t uid);
struct ratelimit_member *ratelimit_join(struct ratelimit *ratelimit, uint64_t key, bool is_socket, void *owner);
void ratelimit_leave(struct ratelimit_member *member);

/* For when the bytes that are held for it have changed. */
void ratelimit_weigh(struct ratelimit_member *member);
bool ratelimit_holds_too_much(struct ratelimit_member *member);
/* Counts one request. Returns the limit that it is over, in words for the user; or NULL. */
const char *ratelimit_charge(struct ratelimit_member *member, int64_t now_us);

/* Puts it last among its share's due members, or takes it out of them. */
void ratelimit_set_due(struct ratelimit_member *member, bool is_due);
/* For a member that has come to have a whole request. It is served now or in its turn, so any member of its share may
 * have left when this returns. */
void ratelimit_request(struct ratelimit_member *member);

/* For sharing out the reading of history: a number that is lower for a share which has gone longer without. */
uint64_t ratelimit_last_turn(const struct ratelimit_member *member);
void ratelimit_take_turn(struct ratelimit_member *member);
