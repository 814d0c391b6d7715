/* What reading and setting a job's fields share. */
#pragma once

#include "daemon/hooks/hooks.h"

#define NICE_OFFSET 0x80000000U

/* For "not given", where the spec has 0. */
enum blank { BLANK_ZERO, BLANK_32, BLANK_16 };

/* A field that is one of the spec's, under another name. */
struct plain {
    const char *name, *field;
    enum blank blank;
    bool fixed;
};

const ProtobufCFieldDescriptor *field_of(const char *name);
lua_Integer flag_bits(const JobSpec *spec);
lua_Integer cpus_of_tasks(const JobSpec *spec);

/* The value is the Lua function's third argument. The last two return whether the name is one of theirs. */
void set_plain(lua_State *lua, struct description *description, const struct plain *plain);
bool set_resources(lua_State *lua, struct description *description, const char *name);
bool set_encoded(lua_State *lua, struct description *description, const char *name);
