/* why: why a job of Slurm's waits. Its scheduler cannot be asked, so this goes by what each node has free. */
#pragma once

#include "lib/explain/explanation.h"
#include "lib/explain/slurm/records.h"

/* `ref` may be NULL, for the user's latest job. Returns a heap record, or NULL. */
Explanation *slurm_explain(const struct slurm_view *view, const JobRef *ref, uint32_t uid, int64_t now,
                           struct error *err);
