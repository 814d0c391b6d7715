/* Whether a spec may be queued, and the scheduler's shapes for it: one for each partition and QOS that could run it. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/specs.h"
#include "lib/policy/limits.h"

/* A partition that takes no new jobs keeps those that it has, and sends only new ones to its Alternate. */
enum entry { ENTERS_PARTITIONS, STAYS_IN_PARTITIONS };

/* Finds the spec's shapes, unless it has them. False, with the first refusal, if no partition could ever run it. */
bool spec_shape(struct controller *controller, struct spec *spec, struct error *err);
/* Whether its first partition could ever run it. Nothing is kept. */
bool spec_try(struct controller *controller, const JobSpec *spec, struct error *err);
/* Whether the partition is open to the spec's user. */
bool partition_admits(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                      struct error *err);
/* Why none of its partitions will start it as things stand, or None. */
Reason spec_bar(const struct spec *spec);
/* The same in words. Adds nothing if one will. */
void spec_describe_bar(const struct spec *spec, struct buf *out);
/* The hint is `why`, followed by the limit. Returns false. */
bool refuse_for_limit(const struct limit *limit, const char *why, struct error *err);
/* Whether so many more jobs of an admitted spec keep the limits on submissions. */
bool spec_has_quota(const struct controller *controller, const struct spec *spec, size_t count, struct error *err);
/* Asks the user cache all that spec_admit() could, for a caller that must know before it changes anything. */
void spec_ask_groups(const struct controller *controller, const JobSpec *spec, enum entry entry);
/* A line about an option that spec_admit() would drop, since the site does not allow it; or "". */
const char *spec_ignored_option(const struct controller *controller, const JobSpec *spec);
/* All the checks on a new or changed spec. */
bool spec_admit(struct controller *controller, struct spec *spec, enum entry entry, struct error *err);
/* Sets what the job asks for, from its spec's first shape. */
void job_apply_spec(Job *record, const struct spec *spec);
