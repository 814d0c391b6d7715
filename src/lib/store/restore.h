/* Filling an empty store from a backup.
 *
 * A cluster goes on after its backup is made, so a restore rolls it back. What it did meanwhile is not known here, so
 * the job ids that it may have given out are skipped, and the tokens that it may have cancelled are dropped. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/base/vec.h"
#include "lib/model/cluster.pb-c.h"

/* What a backup held, for telling what may have been rolled back. Zeroed means empty. */
struct restored {
    struct arena arena;
    size_t jobs;
    uint32_t earlier_first_id; /* set by the caller: where an earlier restore went on from, if that is known */
    Recovery recovery;
    struct numbers running, waiting; /* job ids */
    struct words machines;           /* that it trusts */
};

void restored_done(struct restored *restored);

/* The backup at `path` may be of any release, and does not change: it is migrated in a copy at `scratch`. The store at
 * `place` must hold nothing, and gets all of it or none. */
bool store_restore(const char *place, const char *path, const char *scratch, int64_t now_ms, struct restored *restored,
                   struct error *err);
