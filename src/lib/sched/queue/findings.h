/* findings: what the latest pass found out about each shape.
 *
 * Jobs of one shape are alike, so what holds for the first holds for those behind it. The pass uses that to try only
 * one, and the pending reasons are read from here.
 *
 * A finding goes out of date when the next pass begins. It can still be read, as the best that is known. */
#pragma once

#include "lib/sched/decisions.h"
#include "lib/sched/shape/shape.h"

/* Zeroed means that nothing is known. */
struct shape_finding {
    struct pending_cause cause; /* why the shape's first job waits */
    bool is_preempting;         /* a job of the shape has found victims, so the next one may find its own */
    bool is_booked;             /* a job of the shape is to be booked, and so are those behind it */
    enum strictness booked_at;
};

struct shape_findings;

struct shape_findings *findings_new(void);
void findings_free(struct shape_findings *findings);

void findings_begin_pass(struct shape_findings *findings);
/* The caller fills it in. */
struct shape_finding *findings_of(struct shape_findings *findings, const struct shape *shape);
/* For reading only. */
const struct shape_finding *findings_peek(const struct shape_findings *findings, const struct shape *shape);

/* The shape's finding is of the latest pass: either that pass tried a job of the shape and could not start it, or it
 * skipped the shape and the cause was worked out afterwards. */
void findings_confirm(struct shape_findings *findings, const struct shape *shape);
bool findings_are_current(const struct shape_findings *findings, const struct shape *shape);
