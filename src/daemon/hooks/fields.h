/* What reading and setting a job's fields share. */
#pragma once

#include "daemon/hooks/hooks.h"
#include "lib/model/job_fields.h"

#define NICE_OFFSET 0x80000000U

const ProtobufCFieldDescriptor *field_of(const char *name);
lua_Integer flag_bits(const JobSpec *spec);
lua_Integer cpus_of_tasks(const JobSpec *spec);

/* The value is the Lua function's third argument. The last two return whether the name is one of theirs. */
void set_plain(lua_State *lua, struct description *description, const struct job_field *plain);
bool set_resources(lua_State *lua, struct description *description, const char *name);
bool set_encoded(lua_State *lua, struct description *description, const char *name);
