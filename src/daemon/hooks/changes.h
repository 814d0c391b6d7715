/* changes: sets a job's fields from the values that job_submit.lua assigns, which are in Slurm's encodings.
 *
 * Each field of the spec that is set is also listed, so that the controller changes only those in a job that exists.
 * The value is always the third argument of the running Lua function. A bad one raises a Lua error. */
#pragma once

#include "daemon/hooks/script.h"
#include "lib/model/job_fields.h"
#include "lib/wire/message.pb-c.h"

/* A job as a script has it in hand. */
struct description {
    const JobSubmitCall *request;
    JobSpec *spec;       /* on the heap */
    const Job *job;      /* NULL unless it is there already; then nothing can be set */
    Payload *payload;    /* on the heap, once it has been changed */
    struct words fields; /* of the spec, that are to change */
};

void description_done(struct description *description);

/* Of JobSpec. */
const ProtobufCFieldDescriptor *field_of(const char *name);

void set_plain(lua_State *lua, struct description *description, const struct job_field *plain);
/* These return whether the name is one of theirs. */
bool set_resources(lua_State *lua, struct description *description, const char *name);
bool set_encoded(lua_State *lua, struct description *description, const char *name);
