#include "lib/base/env.h"

#include "lib/base/map.h"

void env_done(struct env *env)
{
    arena_done(&env->arena);
    words_done(&env->entries);
}

/* `name` may be followed by "=value". Returns the count if there is no such entry. */
static size_t find(const struct env *env, const char *name)
{
    size_t size = strcspn(name, "=");
    size_t i = 0;
    while (i < env->entries.count &&
           (strncmp(env->entries.items[i], name, size) != 0 || env->entries.items[i][size] != '='))
        i++;
    return i;
}

void env_put(struct env *env, const char *entry)
{
    size_t i = find(env, entry);
    const char *copy = arena_strdup(&env->arena, entry);
    if (i < env->entries.count)
        env->entries.items[i] = copy;
    else
        VEC_PUSH(&env->entries, copy);
}

void env_set(struct env *env, const char *name, const char *format, ...)
{
    SCOPED(buf, entry);
    buf_printf(&entry, "%s=", name);
    va_list args;
    va_start(args, format);
    buf_vprintf(&entry, format, args);
    va_end(args);
    env_put(env, buf_text(&entry));
}

void env_unset(struct env *env, const char *name)
{
    size_t i = find(env, name);
    if (i < env->entries.count)
        VEC_SWAP_OUT(&env->entries, i);
}

const char *env_get(const struct env *env, const char *name)
{
    size_t i = find(env, name);
    return i < env->entries.count ? env->entries.items[i] + strlen(name) + 1 : NULL;
}

void env_set_text(struct env *env, const char *name, const char *text)
{
    if (*text)
        env_set(env, name, "%s", text);
    else
        env_unset(env, name);
}

void env_set_count(struct env *env, const char *name, uint64_t count)
{
    if (count)
        env_set(env, name, "%llu", (unsigned long long)count);
    else
        env_unset(env, name);
}

/* A block may hold a million entries, so their names are looked up and not searched for. */
void env_put_block(struct env *env, const void *block, size_t size)
{
    SCOPED(arena, arena);
    SCOPED(map, places);
    const char *copy = arena_copy(&env->arena, size ? block : "", size);
    for (size_t i = 0; i < env->entries.count; i++)
        map_put(&places, env->entries.items[i], strcspn(env->entries.items[i], "="), arena_copy(&arena, &i, sizeof(i)));
    for (const char *entry = copy; entry < copy + size; entry += strlen(entry) + 1) {
        size_t name_size = strcspn(entry, "=");
        const size_t *place = map_get(&places, entry, name_size);
        if (entry[name_size] && place) {
            env->entries.items[*place] = entry;
        } else if (entry[name_size]) {
            map_put(&places, entry, name_size, arena_copy(&arena, &env->entries.count, sizeof(size_t)));
            VEC_PUSH(&env->entries, entry);
        }
    }
}

char **env_array(struct env *env)
{
    char **array = ARENA_NEW(&env->arena, char *, env->entries.count + 1);
    for (size_t i = 0; i < env->entries.count; i++)
        array[i] = (char *)env->entries.items[i];
    return array;
}

void env_cut_for_exec(struct env *env)
{
    enum { LONGEST_ENTRY = (128 << 10) - 1 }; /* the kernel's MAX_ARG_STRLEN, less the NUL */
    VEC_EACH (entry, &env->entries)
        if (strlen(*entry) > LONGEST_ENTRY)
            *entry = arena_copy(&env->arena, *entry, LONGEST_ENTRY);
}

void env_reach_cluster(struct env *env, const char *state, const char *programs)
{
    env_set(env, "PATH", "%s:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", programs);
    env_set_text(env, "BERTH_STATE", state);
}
