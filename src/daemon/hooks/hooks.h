/* berth-hooks: the one program that holds Lua. Whoever starts it keeps the deadline. */
#pragma once

#include <lauxlib.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/wire/channel.h"

/* Slurm's numbers for "not given". */
#define NO_VAL 0xfffffffeU
#define NO_VAL16 0xfffeU
#define NO_VAL64 18446744073709551614.0
#define MEM_PER_CPU 9223372036854775808.0

/* ---- script.c ---- */

/* The bits of a job's `bitflags`. Scripts know them by name. */
enum {
    KILL_INV_DEP = 1,
    NO_KILL_INV_DEP = 2,
    GRES_ENFORCE_BIND = 4,
    GRES_DISABLE_BIND = 8,
    SPREAD_JOB = 16,
    USE_MIN_NODES = 32
};

struct script {
    lua_State *lua; /* NULL until one has been read */
    char name[32];
    struct stat read_as;
    const char *speaker; /* the command whose user reads its log; NULL for the controller's log */
    struct buf said;     /* by slurm.log_user() */
    bool is_fresh;       /* its `slurm` table is still to be completed */
};

/* Reads the file unless it is unchanged. If a changed one is faulty, the one before stays in force. */
bool script_load(struct script *script, const char *path, const char *cluster, struct error *err);
void script_done(struct script *script);
/* Pushes the function, or returns false if the script has none of that name. */
bool script_find(struct script *script, const char *function);
/* Calls what script_find() pushed, with the arguments above it. A result that is no number counts as 0. */
bool script_call(struct script *script, int argument_count, lua_Integer *result, struct error *err);
void script_log(const struct script *script, const char *level, const char *text);
/* Slurm's words for an error number. */
const char *script_error_text(lua_Integer code);

/* These set a field of the table that is on top. An empty text sets nothing. */
void table_set_text(lua_State *lua, const char *key, const char *text);
void table_set_number(lua_State *lua, const char *key, lua_Integer number);
void table_set_list(lua_State *lua, const char *key, char *const *texts, size_t count, int first_index);

/* ---- description.c: a job as job_submit.lua sees it ---- */

struct description {
    const JobSubmitCall *request;
    JobSpec *spec;       /* on the heap */
    const Job *job;      /* NULL unless it is there already; then nothing can be set */
    Payload *payload;    /* on the heap, once it has been changed */
    struct words fields; /* of the spec, that are to change */
};

void description_done(struct description *description);
/* The description must outlive the call that it is pushed for. */
void description_push(lua_State *lua, struct description *description);
/* Cuts off any reference that the script has kept. */
void descriptions_expire(lua_State *lua);
/* A plain table, for slurm.jobs. */
void description_push_copy(lua_State *lua, const JobInfo *info);

/* ---- The requests. Each appends its answer ---- */

void job_submit_answer(struct script *script, const char *state, const JobSubmitCall *request, struct buf *frames);
void cli_filter_answer(struct script *script, const Filter *request, struct buf *frames);
