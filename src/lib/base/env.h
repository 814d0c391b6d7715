/* A process environment being put together. Zeroed means empty. */
#pragma once

#include "lib/base/text.h"

struct env {
    struct arena arena;
    struct words entries; /* "NAME=value" */
};

void env_done(struct env *env);

/* Sets "NAME=value", replacing an earlier value. */
void env_put(struct env *env, const char *entry);
void env_set(struct env *env, const char *name, const char *format, ...) PRINTF(3, 4);
void env_unset(struct env *env, const char *name);
const char *env_get(const struct env *env, const char *name);

/* Sets the variable, or unsets it if the text is empty or the number is zero. */
void env_set_text(struct env *env, const char *name, const char *text);
void env_set_count(struct env *env, const char *name, uint64_t count);

/* Sets each entry of a block in which every entry ends with a NUL. */
void env_put_block(struct env *env, const void *block, size_t size);
/* Shortens each entry that is too long for exec, which would otherwise fail. */
void env_cut_for_exec(struct env *env);
/* Lets a program of the site's run the usual tools, and Berth's commands on this cluster. */
void env_reach_cluster(struct env *env, const char *state, const char *programs);
/* A NULL-terminated array for exec, valid until env_done(). */
char **env_array(struct env *env);
