/* The users whom this node's supervisors have looked up in the last second, so that a burst of jobs asks once.
 *
 * An answer is dropped as soon as /etc/passwd or /etc/group changes. The table lies in memory that the supervisors
 * share, and that no process of a job inherits. */
#pragma once

#include "daemon/supervisor/core/user.h"

struct recent_users;

/* When an answer was asked for, and what the files were like then. */
struct users_stamp {
    int64_t time_ms;
    struct {
        uint64_t device, inode, changed_ns;
    } files[2];
};

/* For the process that forks the supervisors. It may give NULL, which the rest take for a table that keeps nothing. */
struct recent_users *recent_users_new(void);
/* For a supervisor, before it starts any process. */
bool recent_users_keep_from_children(struct recent_users *recent);

struct users_stamp users_stamp_now(void);
/* Fills in the user, whose ids are set. */
bool recent_users_find(struct recent_users *recent, const struct users_stamp *now, struct arena *arena,
                       struct user *user);
/* Keeps a user who was found, unless the answer is very large. The stamp is from before the look-up. */
void recent_users_add(struct recent_users *recent, const struct users_stamp *asked, const struct user *user);
