/* description: a job as job_submit.lua sees it: a Lua object with Slurm's names for the fields, and its encodings.
 *
 * Fields are worked out as the script reads them. A script that keeps the object past its call gets an error, and
 * never reaches freed memory. */
#pragma once

#include "daemon/hooks/changes.h"

/* The description must outlive the call that it is pushed for. */
void description_push(lua_State *lua, struct description *description);
/* Cuts off any reference that the script has kept. */
void descriptions_expire(lua_State *lua);
/* A plain table, for slurm.jobs. */
void description_push_copy(lua_State *lua, const JobInfo *info);
