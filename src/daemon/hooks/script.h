/* script: a site's Lua script, loaded and ready to call, with the `slurm` table that both kinds of script have.
 *
 * A script can use only so much memory. Nothing here limits its time: whoever started berth-hooks keeps the deadline.
 * Zeroed means that none has been loaded. */
#pragma once

#include <lauxlib.h>
#include <lualib.h>
#include <sys/stat.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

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
