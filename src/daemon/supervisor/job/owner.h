/* The srun or salloc that an interactive job belongs to, on the job's first node. The job ends when it lets go or is
 * lost, or if it never comes. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/poller.h"

struct owner;

struct owner *owner_new(const struct run *run);
void owner_free(struct owner *owner);

/* Call when the job can be used. If it needs an owner, one has two minutes to come. */
void owner_expect(struct owner *owner);
void owner_watch(const struct owner *owner, struct poller *poller);
/* True once, when that time is up. */
bool owner_check_overdue(struct owner *owner);

/* False for a batch job, or one that has an owner. An salloc is sent the notice, which is then emptied. */
bool owner_take(struct owner *owner, struct channel *channel, struct buf *notice);
bool owner_is(const struct owner *owner, const struct channel *channel);
/* True if that was the owner, which it no longer is. */
bool owner_drop_channel(struct owner *owner, const struct channel *channel);
/* False unless it is an salloc, and is there. */
bool owner_tell(const struct owner *owner, const char *text);
/* Tells it that the job is over. `detail` may be "". */
void owner_revoke(const struct owner *owner, JobState outcome, const char *detail);
