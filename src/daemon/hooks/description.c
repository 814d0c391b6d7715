#include "daemon/hooks/description.h"

#include <assert.h>
#include <math.h>

#include "daemon/hooks/encodings.h"
#include "lib/base/env.h"
#include "lib/format/jobs/job_resources.h"
#include "lib/launch/cpu_freq.h"
#include "lib/model/cluster.h"

#define DESCRIPTION "job description"
#define ENVIRONMENT "job environment"
#define LIVE "live descriptions"

static void push_text(lua_State *lua, const char *text)
{
    lua_pushstring(lua, *text ? text : NULL);
}

static void push_plain(lua_State *lua, const JobSpec *spec, const struct job_field *plain)
{
    const ProtobufCFieldDescriptor *field = field_of(plain->name);
    const void *value = (const char *)spec + field->offset;
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        push_text(lua, *(char *const *)value);
        return;
    }
    bool wide = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    lua_Integer number = wide ? *(const int64_t *)value : *(const uint32_t *)value;
    if (!number && plain->lua_blank)
        number = plain->lua_blank == LUA_BLANK_32 ? NO_VAL : NO_VAL16;
    lua_pushinteger(lua, number);
}

static void format_tres(struct buf *out, const JobSpec *spec, const char *name)
{
    static const struct {
        const char *names;
        field_writer *write;
    } writers[] = {{"tres_per_node,gres", write_tres_per_node},
                   {"tres_per_job", write_tres_per_job},
                   {"tres_per_socket", write_tres_per_socket},
                   {"tres_per_task", write_tres_per_task},
                   {"cpus_per_tres", write_cpus_per_tres}};
    for (size_t i = 0; i < COUNT(writers); i++)
        if (list_has(writers[i].names, name))
            writers[i].write(out, NULL, &(struct job_row){.spec = spec});
    if (streq(name, "mem_per_tres") && spec->mem_basis == MEMORY_BASIS__PER_GPU) {
        buf_puts(out, "gres/gpu:");
        buf_number(out, spec->mem_mb);
    }
    if (streq(name, "tres_freq") && *spec->gpu_freq)
        buf_printf(out, "gpu:%s", spec->gpu_freq);
    if (streq(name, "tres_bind") && *spec->gpu_bind)
        buf_printf(out, "gres/gpu:%s", spec->gpu_bind);
}

static bool push_memory(lua_State *lua, const JobSpec *spec, const char *name)
{
    bool per_node = spec->mem_basis == MEMORY_BASIS__PER_NODE;
    bool per_cpu = spec->mem_basis == MEMORY_BASIS__PER_CPU;
    bool is_either = streq(name, "pn_min_memory");
    if (is_either && !per_node) {
        lua_pushnumber(lua, per_cpu ? MEM_PER_CPU + (double)spec->mem_mb : NO_VAL64);
        return true;
    }
    if (is_either || (per_node && streq(name, "min_mem_per_node")) || (per_cpu && streq(name, "min_mem_per_cpu"))) {
        lua_pushinteger(lua, (lua_Integer)spec->mem_mb);
        return true;
    }
    return false;
}

struct number {
    const char *name;
    lua_Integer value;
};

static bool push_among(lua_State *lua, const struct number *numbers, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (streq(numbers[i].name, name)) {
            lua_pushinteger(lua, numbers[i].value);
            return true;
        }
    }
    return false;
}

static lua_Integer encode_priority(const JobSpec *spec)
{
    if (spec->hold || spec->admin_hold)
        return 0;
    return spec->priority ? spec->priority : NO_VAL;
}

static lua_Integer encode_shared(const JobSpec *spec)
{
    if (spec->exclusive_to_owner)
        return 2;
    if (spec->exclusive)
        return 0;
    return spec->oversubscribe ? 1 : NO_VAL16;
}

/* A count of threads has its highest bit set. */
static lua_Integer encode_core_spec(const JobSpec *spec)
{
    enum { OF_THREADS = 0x8000 };
    if (spec->specialized_case == JOB_SPEC__SPECIALIZED_THREAD_SPEC)
        return MIN(spec->thread_spec, NODE_MAX_CPUS) | OF_THREADS;
    return spec->specialized_case ? MIN(spec->core_spec, NODE_MAX_CPUS) : NO_VAL16;
}

/* Kilohertz, or a named level with the highest bit set. */
static lua_Integer encode_frequency(uint32_t level)
{
    switch (level) {
    case 0:
        return NO_VAL;
    case CPU_FREQ_LOW:
        return 0x80000001;
    case CPU_FREQ_MEDIUM:
        return 0x80000002;
    case CPU_FREQ_HIGH:
        return 0x80000003;
    case CPU_FREQ_HIGH_BUT_ONE:
        return 0x80000004;
    default:
        return level;
    }
}

/* Slurm's bits have the order of ours, downwards from that of Conservative. */
static lua_Integer encode_governor(enum cpu_governor governor)
{
    return governor ? 0x80000000 | 0x08000000U / governor : NO_VAL;
}

static bool push_cpu_freq(lua_State *lua, const JobSpec *spec, const char *name)
{
    struct cpu_freq freq;
    if (!*spec->cpu_freq || !cpu_freq_parse(spec->cpu_freq, GOVERNOR_NOT_SET, &freq, &(struct error){0}))
        freq = (struct cpu_freq){0};
    const struct number numbers[] = {
        {"cpu_freq_min", encode_frequency(freq.least)},
        {"cpu_freq_max", encode_frequency(freq.most)},
        {"cpu_freq_gov", encode_governor(freq.governor)},
    };
    return push_among(lua, numbers, COUNT(numbers), name);
}

static bool push_encoded(lua_State *lua, const JobSpec *spec, const char *name)
{
    const struct number numbers[] = {
        {"nice", spec->nice ? (lua_Integer)NICE_OFFSET + spec->nice : NO_VAL},
        {"site_factor", spec->site_factor ? (lua_Integer)NICE_OFFSET + spec->site_factor : NO_VAL},
        {"priority", encode_priority(spec)},
        {"shared", encode_shared(spec)},
        {"oversubscribe", encode_shared(spec)},
        {"requeue", spec->requeue == CHOICE__DEFAULT ? NO_VAL16 : spec->requeue == CHOICE__YES},
        {"min_cpus", MAX(cpus_of_tasks(spec), (lua_Integer)MAX(spec->min_nodes, 1) * spec->min_cpus)},
        {"max_cpus", NO_VAL},
        {"mail_type", spec->mail_type},
        {"core_spec", encode_core_spec(spec)},
        {"reboot", spec->reboot ? 1 : NO_VAL16},
        {"bitflags", flag_bits(spec)},
        {"immediate", spec->is_immediate},
        {"req_switch", spec->switches ? spec->switches : NO_VAL},
        {"wait4switch", spec->switch_wait_s && spec->switch_wait_s != UNLIMITED ? spec->switch_wait_s : NO_VAL},
        {"segment_size", spec->segment},
        {"end_time", 0},
        {"delay_boot", NO_VAL},
        {"boards_per_node", 0},
        {"sockets_per_board", 0},
        {"ntasks_per_board", 0},
        {"spank_job_env_size", 0},
    };
    return push_among(lua, numbers, COUNT(numbers), name) || push_memory(lua, spec, name) ||
           push_cpu_freq(lua, spec, name);
}

#define OF_JOB                                                                                                         \
    "job_id,job_state,priority,time_limit,submit_time,start_time,end_time,array_job_id,array_task_id,restart_cnt"

static bool push_of_job(lua_State *lua, const Job *job, const JobSpec *spec, const char *name)
{
    static const lua_Integer states[] = {
        [JOB_STATE__DEADLINE] = 10, [JOB_STATE__OUT_OF_MEMORY] = 11, [JOB_STATE__PREEMPTED] = 8};
    const struct number numbers[] = {
        {"job_id", job->id},
        {"job_state",
         job->state <= JOB_STATE__NODE_FAIL || (size_t)job->state >= COUNT(states) ? job->state : states[job->state]},
        {"priority", job->priority},
        {"time_limit", job->time_limit_min},
        {"submit_time", job->submit_time},
        {"start_time", job->start_time},
        {"end_time", job_end_time(job)},
        {"array_job_id", job->array_id},
        {"array_task_id", job->array_id ? job->array_task : NO_VAL},
        {"restart_cnt", job->attempt},
    };
    if (!streq(name, "partition"))
        return push_among(lua, numbers, COUNT(numbers), name);
    push_text(lua, job_partition(job, spec));
    return true;
}

static lua_Integer het_offset_of(const struct description *description)
{
    const Job *job = description->job;
    if (job)
        return job->het_id ? job->id - job->het_id : NO_VAL;
    return description->request->component_case ? description->request->het_offset : NO_VAL;
}

static const Payload *payload_of(const struct description *description)
{
    if (description->payload)
        return description->payload;
    if (description->job)
        return NULL;
    return description->request->payload;
}

static bool push_of_request(lua_State *lua, const struct description *description, const char *name)
{
    const Payload *payload = payload_of(description);
    if (streq(name, "script") && payload) {
        lua_pushlstring(lua, (const char *)payload->script.data, payload->script.len);
    } else if (streq(name, "argc")) {
        lua_pushinteger(lua, *description->spec->command ? 1 + (lua_Integer)(payload ? payload->n_arguments : 0) : 0);
    } else if (streq(name, "argv") && *description->spec->command) {
        lua_newtable(lua);
        for (size_t i = 0; i <= (payload ? payload->n_arguments : 0); i++) {
            lua_pushstring(lua, i ? payload->arguments[i - 1] : description->spec->command);
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
    } else if (list_has("default_account,default_qos", name)) {
        push_text(lua, streq(name, "default_qos") ? description->request->default_qos
                                                  : description->request->default_account);
    } else {
        return false;
    }
    return true;
}

static void push_field(lua_State *lua, const struct description *description, const char *name)
{
    SCOPED(buf, text);
    const JobSpec *spec = description->spec;
    if (description->job ? push_of_job(lua, description->job, spec, name) : push_of_request(lua, description, name))
        return;
    const struct job_field *plain = job_field_for_lua(name);
    if (streq(name, "cron_job")) {
        lua_pushboolean(lua, *spec->cron);
        return;
    }
    if (streq(name, "pn_min_cpus") && spec->cpus_per_task > spec->min_cpus) {
        lua_pushinteger(lua, spec->cpus_per_task);
        return;
    }
    if (plain) {
        push_plain(lua, spec, plain);
        return;
    }
    format_tres(&text, spec, name);
    if (streq(name, "het_job_offset"))
        lua_pushinteger(lua, het_offset_of(description));
    else if (!push_encoded(lua, spec, name))
        push_text(lua, buf_text(&text));
}

static Payload *own_payload(struct description *description)
{
    if (!description->payload)
        description->payload = record_clone(description->request->payload);
    return description->payload;
}

static struct description *description_at(lua_State *lua, const char *type)
{
    struct description *description = *(struct description **)luaL_checkudata(lua, 1, type);
    if (!description)
        luaL_error(lua, "this job is from an earlier call");
    return description;
}

static int set_field(lua_State *lua)
{
    struct description *description = description_at(lua, DESCRIPTION);
    const char *name = luaL_checkstring(lua, 2);
    const struct job_field *plain = description->job ? NULL : job_field_for_lua(name);
    if (plain && !plain->lua_only_reads) {
        set_plain(lua, description, plain);
        return 0;
    }
    if (streq(name, "script") && payload_of(description)) {
        size_t size;
        const char *script = luaL_checklstring(lua, 3, &size);
        record_set_bytes(&own_payload(description)->script, (ProtobufCBinaryData){size, (uint8_t *)script});
    } else if (description->job || (!set_resources(lua, description, name) && !set_encoded(lua, description, name))) {
        script_log(&(struct script){0},
                   "warning: ", lua_pushfstring(lua, "%s cannot be set, and was left as it is", name));
    }
    return 0;
}

static void read_environment(const struct description *description, struct env *env)
{
    const Payload *payload = payload_of(description);
    if (payload && payload->inheritance)
        env_put_block(env, payload->inheritance->environment.data, payload->inheritance->environment.len);
}

static int get_variable(lua_State *lua)
{
    const struct description *description = description_at(lua, ENVIRONMENT);
    const char *name = luaL_checkstring(lua, 2);
    SCOPED(env, env);
    read_environment(description, &env);
    lua_pushstring(lua, env_get(&env, name));
    return 1;
}

static int list_variables(lua_State *lua)
{
    SCOPED(env, env);
    read_environment(description_at(lua, ENVIRONMENT), &env);
    lua_getglobal(lua, "next");
    lua_newtable(lua);
    VEC_EACH (entry, &env.entries) {
        lua_pushlstring(lua, *entry, strcspn(*entry, "="));
        lua_pushstring(lua, text_or(strchr(*entry, '='), "=") + 1);
        lua_rawset(lua, -3);
    }
    return 2;
}

/* As in Slurm, srun and salloc send no environment. */
static int set_variable(lua_State *lua)
{
    struct description *description = description_at(lua, ENVIRONMENT);
    const char *name = luaL_checkstring(lua, 2);
    const char *value = luaL_optstring(lua, 3, NULL);
    SCOPED(env, env);
    SCOPED(buf, block);
    if (!payload_of(description) || !payload_of(description)->inheritance)
        return 0;
    read_environment(description, &env);
    if (value)
        env_set(&env, name, "%s", value);
    else
        env_unset(&env, name);
    VEC_EACH (entry, &env.entries)
        buf_add(&block, *entry, strlen(*entry) + 1);
    record_set_bytes(&own_payload(description)->inheritance->environment,
                     (ProtobufCBinaryData){block.size, (uint8_t *)buf_text(&block)});
    return 0;
}

static void push_proxy(lua_State *lua, struct description *description, const char *type, lua_CFunction get,
                       lua_CFunction set)
{
    *(struct description **)lua_newuserdata(lua, sizeof(struct description *)) = description;
    if (luaL_newmetatable(lua, type))
        luaL_setfuncs(
            lua,
            (luaL_Reg[]){
                {"__index", get}, {"__newindex", set}, {get == get_variable ? "__pairs" : NULL, list_variables}, {0}},
            0);
    lua_setmetatable(lua, -2);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LIVE);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, (lua_Integer)lua_rawlen(lua, -2) + 1);
    lua_pop(lua, 1);
}

static int get_field(lua_State *lua)
{
    struct description *description = description_at(lua, DESCRIPTION);
    const char *name = luaL_checkstring(lua, 2);
    if (streq(name, "environment"))
        push_proxy(lua, description, ENVIRONMENT, get_variable, set_variable);
    else
        push_field(lua, description, name);
    return 1;
}

void description_push(lua_State *lua, struct description *description)
{
    push_proxy(lua, description, DESCRIPTION, get_field, set_field);
}

void descriptions_expire(lua_State *lua)
{
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LIVE);
    for (lua_Integer i = 1; lua_rawgeti(lua, -1, i) == LUA_TUSERDATA; i++) {
        *(struct description **)lua_touserdata(lua, -1) = NULL;
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    lua_pushnil(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, LIVE);
    lua_pop(lua, 1);
}

void description_push_copy(lua_State *lua, const JobInfo *info)
{
    assert(info->job);
    SCOPED(arena, arena);
    SCOPED(words, names);
    const struct description description = {.spec = info->spec, .job = info->job};
    text_split(&arena, OF_JOB ",gres,tres_per_node,tres_per_job,tres_per_task,min_cpus,pn_min_memory,nice", ",",
               &names);
    EACH_JOB_FIELD (field)
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->lua[i]; i++)
            VEC_PUSH(&names, field->lua[i]);
    lua_newtable(lua);
    VEC_EACH (name, &names) {
        push_field(lua, &description, *name);
        lua_setfield(lua, -2, *name);
    }
}
