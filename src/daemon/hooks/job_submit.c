#include "daemon/hooks/job_submit.h"

#include <unistd.h>

#include "daemon/hooks/changes.h"
#include "daemon/hooks/description.h"
#include "daemon/hooks/encodings.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/format/nodes/reservations.h"
#include "lib/statedir/paths.h"
#include "lib/wire/channel.h"
#include "lib/wire/socket.h"

static void set_list(lua_State *lua, const char *key, const char *list)
{
    table_set_text(lua, key, list_has("ALL,N/A,(null)", list) ? "" : list);
}

static void set_number_if_given(lua_State *lua, const PartitionInfo *partition, const char *key, const char *setting)
{
    uint32_t mb;
    if (parse_u32(partition_setting(partition, setting), &mb))
        table_set_number(lua, key, mb);
}

static void push_partition(lua_State *lua, const PartitionInfo *partition, uint32_t cpus)
{
    static const char *const lists[][2] = {{"nodes", "Nodes"},
                                           {"allow_alloc_nodes", "AllocNodes"},
                                           {"alternate", "Alternate"},
                                           {"allow_accounts", "AllowAccounts"},
                                           {"allow_groups", "AllowGroups"},
                                           {"allow_qos", "AllowQos"},
                                           {"deny_accounts", "DenyAccounts"},
                                           {"deny_qos", "DenyQos"},
                                           {"billing_weights_str", "TRESBillingWeights"},
                                           {"qos", "QoS"}};
    static const char *const numbers[][2] = {
        {"priority_job_factor", "PriorityJobFactor"}, {"def_mem_per_cpu", "DefMemPerCPU"},
        {"max_cpus_per_node", "MaxCPUsPerNode"},      {"max_cpus_per_socket", "MaxCPUsPerSocket"},
        {"def_mem_per_node", "DefMemPerNode"},        {"max_mem_per_cpu", "MaxMemPerCPU"},
        {"max_mem_per_node", "MaxMemPerNode"}};
    static const char *const states[] = {"INACTIVE", "DOWN", "DRAIN", "UP"};
    lua_newtable(lua);
    table_set_text(lua, "name", partition->name);
    for (size_t i = 0; i < COUNT(lists); i++)
        set_list(lua, lists[i][0], partition_setting(partition, lists[i][1]));
    table_set_number(lua, "max_cpus_per_node", UNLIMITED);
    table_set_number(lua, "max_cpus_per_socket", UNLIMITED);
    table_set_number(lua, "max_nodes_orig", partition->max_nodes);
    table_set_number(lua, "min_nodes_orig", partition->min_nodes);
    for (size_t i = 0; i < COUNT(numbers); i++)
        set_number_if_given(lua, partition, numbers[i][0], numbers[i][1]);
    for (size_t i = 0; i < COUNT(states); i++)
        if (streq(partition->state, states[i]))
            table_set_number(lua, "state_up", (lua_Integer)i);
    table_set_number(lua, "default_time", partition->default_time_min ? partition->default_time_min : NO_VAL);
    table_set_number(lua, "flag_default", partition->is_default);
    table_set_number(lua, "max_time", partition->max_time_min);
    table_set_number(lua, "max_nodes", partition->max_nodes);
    table_set_number(lua, "min_nodes", partition->min_nodes);
    table_set_number(lua, "priority_tier", partition->tier);
    table_set_number(lua, "total_cpus", cpus);
    table_set_number(lua, "total_nodes", (lua_Integer)partition->n_nodes);
}

static void push_partitions(lua_State *lua, const JobSubmitCall *request)
{
    lua_newtable(lua);
    for (size_t i = 0; i < MIN(request->n_partitions, request->n_partition_cpus); i++) {
        push_partition(lua, request->partitions[i], request->partition_cpus[i]);
        lua_setfield(lua, -2, request->partitions[i]->name);
    }
}

static void add_jobs(lua_State *lua, const JobList *list, JobSpec **spec)
{
    for (size_t i = 0; i < list->n_jobs; i++) {
        JobInfo *info = list->jobs[i];
        if (info->spec)
            *spec = info->spec;
        else
            info->spec = *spec; /* the list leaves out a spec that is the same as the last */
        lua_pushfstring(lua, "%I", (lua_Integer)info->job->id);
        description_push_copy(lua, info);
        lua_rawset(lua, -3);
    }
}

static void add_reservation(lua_State *lua, const Reservation *reservation)
{
    SCOPED(buf, nodes);
    format_reservation_nodes(&nodes, reservation);
    const char *const texts[][2] = {{"accounts", reservation->accounts},   {"users", reservation->users},
                                    {"features", reservation->features},   {"licenses", reservation->licenses},
                                    {"partition", reservation->partition}, {"node_list", buf_text(&nodes)}};
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT(texts); i++)
        table_set_text(lua, texts[i][0], texts[i][1]);
    table_set_number(lua, "start_time", reservation->start_time);
    table_set_number(lua, "end_time", reservation->end_time);
    table_set_number(lua, "duration", (reservation->end_time - reservation->start_time) / 60);
    table_set_number(lua, "node_cnt", (lua_Integer)reservation->n_node_allocs);
    lua_setfield(lua, -2, reservation->name);
}

/* Pushes a table of what the controller answers. */
static bool fetch(lua_State *lua, const char *state, bool jobs)
{
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    ListJobs request = LIST_JOBS__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    JobSpec *spec = NULL;
    const Message *answer;
    int fd = socket_connect(state_controller_socket(&arena, state));
    if (fd < 0)
        return false;
    request.filter = &filter;
    channel_open(&channel, fd);
    channel_send(&channel,
                 jobs ? MESSAGE(LIST_JOBS, list_jobs, &request) : EMPTY_MESSAGE(LIST_RESERVATIONS, list_reservations));
    lua_newtable(lua);
    while ((answer = channel_receive(&channel, &arena, -1)) && answer->body_case == MESSAGE__BODY_JOB_LIST)
        add_jobs(lua, answer->job_list, &spec);
    for (size_t i = 0; answer && answer->body_case == MESSAGE__BODY_RESERVATIONS && i < answer->reservations->n_list;
         i++)
        add_reservation(lua, answer->reservations->list[i]);
    return answer && answer->body_case != MESSAGE__BODY_FAILURE;
}

/* slurm.jobs and slurm.reservations are fetched only if the script reads them. */
static int look_up(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 2);
    if (text_after(name, "ESLURM")) { /* one that Berth has no words for; to return nil would let the job in */
        lua_pushinteger(lua, -1);
        return 1;
    }
    if (!list_has("jobs,reservations", name))
        return 0;
    if (!fetch(lua, lua_tostring(lua, lua_upvalueindex(1)), streq(name, "jobs")))
        return luaL_error(lua, "the controller did not list its %s", name);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, 1, name);
    return 1;
}

/* Its upvalue is a table of them. */
static int get_qos_priority(lua_State *lua)
{
    lua_getfield(lua, lua_upvalueindex(1), luaL_checkstring(lua, 1));
    lua_pushnumber(lua, lua_tonumber(lua, -1));
    return 1;
}

static void prepare(struct script *script, const char *state, const JobSubmitCall *request)
{
    lua_State *lua = script->lua;
    if (lua_getglobal(lua, "slurm") != LUA_TTABLE)
        return;
    if (script->is_fresh) {
        lua_newtable(lua);
        lua_pushstring(lua, state);
        lua_pushcclosure(lua, look_up, 1);
        lua_setfield(lua, -2, "__index");
        lua_setmetatable(lua, -2);
    }
    script->is_fresh = false;
    lua_newtable(lua);
    for (size_t i = 0; i < request->n_qos_priorities; i++)
        table_set_number(lua, request->qos_priorities[i]->name, (lua_Integer)request->qos_priorities[i]->count);
    lua_pushcclosure(lua, get_qos_priority, 1);
    lua_setfield(lua, -2, "get_qos_priority");
    for (const char *const *name = (const char *[]){"jobs", "reservations", NULL}; *name; name++) {
        lua_pushnil(lua);
        lua_setfield(lua, -2, *name);
    }
}

/* `info` is the job that is to change, or NULL for a new one. */
static bool call(struct script *script, struct description *asked, const JobInfo *info, lua_Integer *result,
                 struct error *err)
{
    struct description present = {
        .request = asked->request,
        .spec = info ? info->spec : NULL,
        .job = info ? info->job : NULL,
    };
    if (!script_find(script, info ? "slurm_job_modify" : "slurm_job_submit"))
        return info || FAIL(err, "job_submit.lua has no function slurm_job_submit");
    description_push(script->lua, asked);
    if (info)
        description_push(script->lua, &present);
    push_partitions(script->lua, asked->request);
    lua_pushinteger(script->lua, asked->request->uid);
    bool ok = script_call(script, info ? 4 : 3, result, err);
    descriptions_expire(script->lua);
    return ok;
}

void job_submit_answer(struct script *script, const char *state, const JobSubmitCall *request, struct buf *frames)
{
    SCOPED(description, asked);
    struct error err;
    JobSubmitResult answer = JOB_SUBMIT_RESULT__INIT;
    lua_Integer result = 0;
    asked = (struct description){request, record_clone(request->spec)};
    for (size_t i = 0; i < request->n_fields; i++)
        VEC_PUSH(&asked.fields, request->fields[i]);
    bool ok = script_load(script, request->script, request->cluster, &err);
    buf_resize(&script->said, 0);
    if (ok)
        prepare(script, state, request);
    for (size_t i = 0; ok && !result && i < MAX(request->n_jobs, 1); i++) {
        ok = call(script, &asked, request->n_jobs ? request->jobs[i] : NULL, &result, &err);
        answer.refused_job = request->n_jobs ? request->jobs[i]->job->id : 0;
    }
    answer.refusal = (char *)script_error_text(result);
    answer.said = (char *)buf_text(&script->said);
    answer.spec = asked.spec;
    answer.payload = asked.payload;
    RECORD_BORROW(&answer, fields, &asked.fields);
    if (ok)
        frame_put(frames, MESSAGE(JOB_SUBMIT_RESULT, job_submit_result, &answer));
    else
        frame_put_failure(frames, &err);
}
