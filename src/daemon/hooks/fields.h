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

/* In the order of their bits. */
static const char *const mail_types[] = {"BEGIN",      "END",           "FAIL",          "REQUEUE",
                                         "TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_80", "TIME_LIMIT_50",
                                         "STAGE_OUT",  "ARRAY_TASKS",   "INVALID_DEPEND"};

const ProtobufCFieldDescriptor *field_of(const char *name);
lua_Integer flag_bits(const JobSpec *spec);
lua_Integer cpus_of_tasks(const JobSpec *spec);

/* The value is the Lua function's third argument. The last two return whether the name is one of theirs. */
void set_plain(lua_State *lua, struct description *description, const struct plain *plain);
bool set_resources(lua_State *lua, struct description *description, const char *name);
bool set_encoded(lua_State *lua, struct description *description, const char *name);
