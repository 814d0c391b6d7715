/* The job's user: looking them up, and becoming them.
 *
 * A name service that fails is never taken to have said "no such user" or "no groups". The job would then run without
 * groups that its files need, or that keep it out of others'. */
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "lib/base/error.h"

struct user {
    /* Set by the caller. */
    uid_t uid;
    gid_t gid;

    gid_t *groups;
    int group_count;
    const char *home, *shell; /* NULL without root, or if the node knows no such user */
    bool may_be_unknown;      /* the sources that answered do not know the user, and another did not answer */
};

/* Without root, a job runs as the supervisor does. */
bool user_needs_look_up(void);
/* A user whom no source knows has no supplementary groups. If the controller `has_name` for the user, every source must
 * have answered. */
bool user_look_up(struct arena *arena, struct user *user, bool has_name, struct error *err);
/* Whether this process could become the user. */
bool user_is_possible(const struct user *user, struct error *err);
/* For good: real, effective and saved ids. Does nothing without root. */
bool user_become(const struct user *user, struct error *err);
