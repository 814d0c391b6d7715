/* shape: what a job asks for in one partition, under one association's rules. Jobs that ask alike share one shape. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/policy/priority.h"
#include "lib/sched/place/place.h"

struct sched_reservation;
struct shape;

const struct partition *shape_partition(const struct shape *shape);
const struct request *shape_request(const struct shape *shape);
const struct demand *shape_demand(const struct shape *shape);
/* The demand without the links or switches that its jobs hold out for. */
const struct demand *shape_relaxed_demand(const struct shape *shape);
/* What one of its jobs would get on an empty cluster. */
const struct placement *shape_smallest(const struct shape *shape);
/* What one of its jobs asks for. */
const struct tres_list *shape_tres(const struct shape *shape);
/* NULL if the scheduler has no policy. */
const struct assoc_policy *shape_assoc_policy(const struct shape *shape);
/* NULL if its jobs name none. */
const struct sched_reservation *shape_reservation(const struct shape *shape);
/* NULL if its jobs come with a priority. */
const struct priority_factors *shape_priority_factors(const struct shape *shape);
/* Why the partition or a limit would never let its jobs start; or None. */
Reason shape_bar(const struct shape *shape);
/* NULL unless the bar is OverLimit. */
const struct limit *shape_barring_limit(const struct shape *shape);
