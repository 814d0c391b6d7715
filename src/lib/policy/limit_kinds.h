/* The limits that an association or a QOS can have. One row says what a limit is called and what it counts. */
#pragma once

#include "lib/model/policy.pb-c.h"
#include "lib/model/tres.h"

/* Whose jobs are added up. On an association, a user is that user's association. */
enum limit_scope { SCOPE_JOB, SCOPE_USER, SCOPE_ACCOUNT, SCOPE_GROUP };

enum limit_measure {
    MEASURE_JOBS,      /* that run */
    MEASURE_SUBMITTED, /* that wait or run */
    MEASURE_WALL,      /* a time limit; for a group, the minutes that its jobs have run */
    MEASURE_UNUSED,    /* kept and shown, but not acted on */
    /* The rest name a resource. */
    MEASURE_AMOUNT,
    MEASURE_PER_NODE,
    MEASURE_LEAST,
    MEASURE_MINUTES, /* the amount times the time that is left */
    MEASURE_SPENT,   /* the amount times the time that has passed, with decay */
};

struct limit_kind {
    const char *on_qos;    /* its title there; sacctmgr/spelling.c has its other names */
    const char *on_others; /* its title on an association; NULL if only a QOS has it */
    enum limit_scope scope;
    enum limit_measure measure;
    const char *reason, *reason_end; /* the resource goes between these */
};

enum { LIMIT_KINDS = LIMIT__KIND__LEAST_PRIORITY + 1 };
extern const struct limit_kind limit_kinds[LIMIT_KINDS];

static inline bool limit_names_tres(Limit__Kind kind)
{
    return limit_kinds[kind].measure >= MEASURE_AMOUNT;
}

const char *limit_title(Limit__Kind kind, bool of_qos);
/* Slurm's name for waiting on it, such as QOSMaxGRESPerUser. */
const char *limit_reason(struct arena *arena, const Limit *limit, bool of_qos);
/* "5", "12:00:00" or "2G", without the resource's name. */
void limit_format_value(struct buf *out, Limit__Kind kind, const char *tres, double value);

/* Those of one kind, as sacctmgr shows them: "5" or "cpu=8,mem=2G". */
void limits_format(struct buf *out, Limit *const *limits, size_t count, Limit__Kind kind);

/* NULL if it is not set. */
const Limit *limit_find(Limit *const *limits, size_t count, Limit__Kind kind, const char *tres);
