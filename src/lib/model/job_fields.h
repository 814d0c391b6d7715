/* The fields of a job's spec: how long each may be, who may change it and until when, and what it is called outside.
 *
 * The controller checks submissions, updates and steps against this table. scontrol, sacctmgr, job_submit.lua and the
 * JSON of squeue take their names from it. Every text of JobSpec has a row; a number with no row cannot be changed. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/job.pb-c.h"

/* Until when a field can be changed. */
enum job_field_until {
    UNTIL_SUBMITTED, /* so, never */
    UNTIL_START,
    UNTIL_END,
    UNTIL_GONE, /* as long as it has processes, so that an epilog can change it */
};

/* What a Lua script sees for "not given", where the spec has 0. */
enum lua_blank { LUA_BLANK_ZERO, LUA_BLANK_16, LUA_BLANK_32 };

/* A key of `scontrol update`. */
struct scontrol_key {
    const char *name;
    size_t shortest;    /* that it can be cut to */
    const char *option; /* of sbatch, as which its value is read; or NULL */
};

enum { JOB_FIELD_ALIASES = 2 };

struct job_field {
    const char *name; /* in JobSpec */
    size_t offset;
    size_t longest; /* in bytes; 0 unless it is a text */

    enum job_field_until until;
    bool needs_operator;
    bool operator_until_end; /* whatever `until` says */
    bool needs_admission;    /* a job that waits must pass the checks of a submission again */

    /* Its names. Those that are not used are NULL. */
    struct scontrol_key scontrol[JOB_FIELD_ALIASES];
    const char *changes_with;                /* another field, which the same keys set */
    const char *sacctmgr[JOB_FIELD_ALIASES]; /* for `sacctmgr modify job`, which works at any time */
    const char *lua[JOB_FIELD_ALIASES];      /* only where Lua has the value as it is */
    enum lua_blank lua_blank;
    bool lua_only_reads;
    const char *json; /* only where the JSON has the text as it is */
};

extern const struct job_field job_fields[];
extern const size_t job_field_count;

#define EACH_JOB_FIELD(field)                                                                                          \
    for (const struct job_field *field = job_fields; field < job_fields + job_field_count; field++)

/* These return NULL if there is no such field. */
const struct job_field *job_field_named(const char *name);
const struct job_field *job_field_for_lua(const char *name);
const struct job_field *job_field_for_sacctmgr(const char *key);

/* The field must be a text. */
const char *job_field_text(const struct job_field *field, const JobSpec *spec);
/* Whether a field that only an operator may set is set. */
bool job_fields_need_operator(const JobSpec *spec);
/* Checks each text, and the size of the whole. */
bool job_fields_check_sizes(const JobSpec *spec, struct error *err);
