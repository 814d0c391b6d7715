/* The users and groups that the controller's machine knows. Nothing here waits for the name service.
 *
 * A question is answered from what is remembered, and an answer that is getting old is fetched again meanwhile. If
 * there is none to go by, the look-up is begun, the function answers as for an unknown user, and the inquiry under way
 * is marked: whoever began that must change nothing, and ask again at the news. A failure is never taken for a "no":
 * the last good answer stands, and where there is none the inquiry is marked as failed.
 *
 * docs/reliability.md has the ages and the limits. */
#pragma once

#include "daemon/controller/core/io.h"
#include "lib/base/vec.h"

struct user_cache;

/* The look-up with this ticket has been answered or is overdue. Those jobs' reviews have waited for it. */
typedef void name_news(void *context, uint32_t ticket, const struct numbers *job_ids);

struct user_cache *user_cache_new(const struct controller_io *io, name_news *tell, void *context);
void user_cache_free(struct user_cache *cache);

/* Does nothing unless the question is pending. */
void user_cache_take_answer(struct user_cache *cache, const struct name_question *question,
                            const struct name_answer *answer);
/* Counts the look-ups that are overdue as failed. */
void user_cache_check_deadlines(struct user_cache *cache);
/* The microseconds until the next is overdue, or NEVER. */
int64_t user_cache_next_deadline(const struct user_cache *cache);
/* Nothing that was learnt until now is used again before the service has been asked. */
void user_cache_doubt_all(struct user_cache *cache);
/* A name from before a restart, which stands as the last good answer until the service gives another. */
void user_cache_recall(struct user_cache *cache, uid_t uid, const char *name, gid_t gid);

/* ---- For showing, and never waited for ---- */

/* The number as text if it has no name yet. Valid until the next call. */
const char *user_cache_shown_name(struct user_cache *cache, uid_t uid);
/* By the service's last answer, and not by the last good one. False until it has given one. */
bool user_cache_finds_user(struct user_cache *cache, uid_t uid);
/* Begins a look-up if the last answer is old, for one who may soon ask that. */
void user_cache_refresh(struct user_cache *cache, uid_t uid);

/* ---- For acting on: only within an inquiry ---- */

/* The questions of one try at a request, or of one review. Time stands still for it, so what it has been told once it
 * is told again. One may begin within another. */
struct name_inquiry {
    /* An answer that has come since then is good enough, whatever it says. For a request, this is when it came. 0 means
     * a moment ago. */
    int64_t since_us;
    uint32_t job_id; /* of the job to review at the news; or 0 */

    uint32_t awaited; /* the ticket of a look-up that it must wait for; or 0 */
    bool has_failed;

    /* user_cache.c's */
    struct name_inquiry *outer;
    int64_t now_us;
    unsigned awaited_count;
};

void name_inquiry_begin(struct user_cache *cache, struct name_inquiry *inquiry);
void name_inquiry_end(struct user_cache *cache, struct name_inquiry *inquiry);
/* Whether every question so far has had an answer. */
bool name_inquiry_is_answered(const struct name_inquiry *inquiry);
/* Whether it waits for as many look-ups as one may at once. More questions would begin none. */
bool name_inquiry_is_full(const struct name_inquiry *inquiry);

/* Has the inquiry wait for the name if it must, so that it need not later. A failure is left for then. */
void user_cache_prepare(struct user_cache *cache, uid_t uid);
/* The number as text if it has no name. Valid until the next call. */
const char *user_cache_name(struct user_cache *cache, uid_t uid);
const char *user_cache_group_name(struct user_cache *cache, gid_t gid);
/* `*uid` is left alone if there is no such user. */
bool user_cache_find_uid(struct user_cache *cache, const char *name, uid_t *uid);
/* Whether the user is known here, and has that group. */
bool user_cache_may_have_group(struct user_cache *cache, uid_t uid, gid_t gid);
/* Whether a process with these ids is in any of a comma-separated list of groups, each a name or a number. */
bool user_cache_is_in_any(struct user_cache *cache, uid_t uid, gid_t gid, const char *groups);
