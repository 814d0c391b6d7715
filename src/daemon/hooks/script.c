#include "daemon/hooks/script.h"

#include <errno.h>
#include <lualib.h>
#include <stdio.h>

#include "daemon/hooks/encodings.h"
#include "lib/base/log.h"
#include "lib/base/textfile.h"

enum { LARGEST_SCRIPT = 16 << 20, MAX_SAID = 64 << 10, MAX_MEMORY = 1 << 30 };

static const struct code {
    const char *name;
    lua_Integer number;
    const char *text;
} codes[] = {
    {"SUCCESS", 0, ""},
    {"ERROR", -1, "Unspecified error"},
    {"FAILURE", -1, "Unspecified error"},
    {"ESLURM_INVALID_PARTITION_NAME", 2000, "Invalid partition name specified"},
    {"ESLURM_DEFAULT_PARTITION_NOT_SET", 2001, "No partition specified or system default partition not set"},
    {"ESLURM_ACCESS_DENIED", 2002, "Access/permission denied"},
    {"ESLURM_JOB_MISSING_REQUIRED_PARTITION_GROUP", 2003, "User's group not permitted to use this partition"},
    {"ESLURM_REQUESTED_NODES_NOT_IN_PARTITION", 2004, "Requested nodes not in this partition"},
    {"ESLURM_TOO_MANY_REQUESTED_CPUS", 2005, "More processors requested than permitted"},
    {"ESLURM_INVALID_NODE_COUNT", 2006, "Node count specification invalid"},
    {"ESLURM_JOB_MISSING_SIZE_SPECIFICATION", 2008, "Job size specification needs to be provided"},
    {"ESLURM_JOB_SCRIPT_MISSING", 2009, "Job script not specified"},
    {"ESLURM_USER_ID_MISSING", 2010, "Invalid user id"},
    {"ESLURM_PATHNAME_TOO_LONG", 2012, "Pathname of a file, directory or other parameter too long"},
    {"ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE", 2014, "Requested node configuration is not available"},
    {"ESLURM_REQUESTED_PART_CONFIG_UNAVAILABLE", 2015, "Requested partition configuration not available now"},
    {"ESLURM_INVALID_JOB_ID", 2017, "Invalid job id specified"},
    {"ESLURM_INVALID_NODE_NAME", 2018, "Invalid node name specified"},
    {"ESLURM_BAD_DIST", 2023, "Task distribution specification invalid"},
    {"ESLURM_BAD_TASK_COUNT", 2025, "Task count specification invalid"},
    {"ESLURM_INVALID_FEATURE", 2029, "Invalid feature specification"},
    {"ESLURM_NOT_SUPPORTED", 2036, "Requested operation not supported on this system"},
    {"ESLURM_DISABLED", 2037, "Requested operation is presently disabled"},
    {"ESLURM_DEPENDENCY", 2038, "Job dependency problem"},
    {"ESLURM_BATCH_ONLY", 2039, "Only batch jobs are accepted or processed"},
    {"ESLURM_LICENSES_UNAVAILABLE", 2040, "Licenses currently unavailable"},
    {"ESLURM_INVALID_TASK_MEMORY", 2044, "Memory required by task is not available"},
    {"ESLURM_INVALID_ACCOUNT", 2045, "Invalid account or account/partition combination specified"},
    {"ESLURM_INVALID_LICENSES", 2048, "Invalid license specification"},
    {"ESLURM_ACCOUNTING_POLICY", 2050,
     "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"},
    {"ESLURM_INVALID_TIME_LIMIT", 2051, "Requested time limit is invalid (missing or exceeds some limit)"},
    {"ESLURM_RESERVATION_ACCESS", 2052, "Access denied to requested reservation"},
    {"ESLURM_RESERVATION_INVALID", 2053, "Requested reservation is invalid"},
    {"ESLURM_INVALID_TIME_VALUE", 2054, "Invalid time specified"},
    {"ESLURM_INVALID_WCKEY", 2057, "Invalid wckey specification"},
    {"ESLURM_MISSING_WORK_DIR", 2063, "Job cannot be submitted without the current working directory specified."},
    {"ESLURM_INVALID_QOS", 2066, "Invalid qos specification"},
    {"ESLURM_NODE_NOT_AVAIL", 2068, "Required node not available (down, drained or reserved)"},
    {"ESLURM_INVALID_CPU_COUNT", 2069, "CPU count specification invalid"},
    {"ESLURM_PARTITION_NOT_AVAIL", 2070, "Required partition not available (inactive or drain)"},
    {"ESLURM_INVALID_GRES", 2072, "Invalid generic resource (gres) specification"},
    {"ESLURM_INVALID_ARRAY", 2081, "Invalid job array specification"},
    {"ESLURM_PARTITION_DOWN", 2101, "Partition in DOWN state"},
    {"ESLURM_DUPLICATE_GRES", 2102, "Duplicate generic resource (gres) specification"},
    {"ESLURM_SUBMISSIONS_DISABLED", 2105, "System submissions disabled"},
    {"ESLURM_X11_NOT_AVAIL", 2112, "X11 forwarding not available"},
    {"ESLURM_INVALID_TRES", 2115, "Invalid Trackable RESource (TRES) specification"},
    {"ESLURM_INVALID_GRES_TYPE", 2119, "Invalid GRES specification (with and without type identification)"},
    {"ESLURM_UNSUPPORTED_GRES", 2122, "Requested GRES option unsupported by configured SelectType plugin"},
    {"ESLURM_INVALID_NICE", 2123, "Invalid --nice value"},
    {"ESLURM_INVALID_TIME_MIN_LIMIT", 2124, "Invalid time-min specification (exceeds job's time or other limits)"},
    {"ESLURM_INVALID_PREFER", 2133, "Invalid preferred feature specification"},
    {"ESLURM_MISSING_TIME_LIMIT", 8000, "Time limit specification required, but not provided"},
};

const char *script_error_text(lua_Integer code)
{
    for (size_t i = 0; i < COUNT(codes); i++)
        if (codes[i].number == code)
            return codes[i].text;
    return "Unspecified error";
}

void table_set_text(lua_State *lua, const char *key, const char *text)
{
    if (!*text)
        return;
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

void table_set_number(lua_State *lua, const char *key, lua_Integer number)
{
    lua_pushinteger(lua, number);
    lua_setfield(lua, -2, key);
}

void table_set_list(lua_State *lua, const char *key, char *const *texts, size_t count, int first_index)
{
    lua_newtable(lua);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(lua, texts[i]);
        lua_rawseti(lua, -2, (lua_Integer)i + first_index);
    }
    lua_setfield(lua, -2, key);
}

void script_log(const struct script *script, const char *level, const char *text)
{
    SCOPED(buf, plain);
    buf_add_plain(&plain, text, strlen(text));
    if (script->speaker)
        fprintf(stderr, "%s: %slua: %s\n", script->speaker, level, buf_text(&plain));
    else
        log_line("%sjob_submit.lua: %s", level, buf_text(&plain));
}

enum audience { FOR_USER, AS_ERROR, AS_INFO, FOR_DEBUGGING };

static void tell(struct script *script, enum audience audience, const char *text)
{
    if (audience == FOR_USER && !script->speaker && script->said.size < MAX_SAID)
        buf_printf(&script->said, "%.*s\n", MAX_SAID, text);
    else if (audience != FOR_DEBUGGING)
        script_log(script, audience == AS_ERROR ? "error: " : "", text);
}

/* Its upvalues are the script, the audience, and whether it takes a format. */
static int log_function(lua_State *lua)
{
    if (lua_toboolean(lua, lua_upvalueindex(3))) {
        lua_getglobal(lua, "string");
        lua_getfield(lua, -1, "format");
        lua_insert(lua, 1);
        lua_pop(lua, 1);
        lua_call(lua, lua_gettop(lua) - 1, 1);
    }
    tell(lua_touserdata(lua, lua_upvalueindex(1)), (enum audience)lua_tointeger(lua, lua_upvalueindex(2)),
         luaL_tolstring(lua, -1, NULL));
    return 0;
}

static int log_at_level(lua_State *lua)
{
    tell(lua_touserdata(lua, lua_upvalueindex(1)), luaL_checknumber(lua, 1) > 0 ? FOR_DEBUGGING : AS_INFO,
         luaL_checkstring(lua, 2));
    return 0;
}

static int time_to_minutes(lua_State *lua)
{
    uint32_t minutes;
    lua_pushinteger(lua, lua_isstring(lua, 1) && parse_minutes(lua_tostring(lua, 1), &minutes) ? minutes : NO_VAL);
    return 1;
}

static void add_functions(struct script *script, lua_State *lua)
{
    static const struct {
        const char *name;
        enum audience audience;
        bool formats;
    } logs[] = {{"log_user", FOR_USER, true},        {"user_msg", FOR_USER, false},
                {"log_error", AS_ERROR, true},       {"error", AS_ERROR, false},
                {"log_info", AS_INFO, true},         {"log_verbose", FOR_DEBUGGING, true},
                {"log_debug", FOR_DEBUGGING, true},  {"log_debug2", FOR_DEBUGGING, true},
                {"log_debug3", FOR_DEBUGGING, true}, {"log_debug4", FOR_DEBUGGING, true}};
    for (size_t i = 0; i < COUNT(logs); i++) {
        lua_pushlightuserdata(lua, script);
        lua_pushinteger(lua, logs[i].audience);
        lua_pushboolean(lua, logs[i].formats);
        lua_pushcclosure(lua, log_function, 3);
        lua_setfield(lua, -2, logs[i].name);
    }
    lua_pushlightuserdata(lua, script);
    lua_pushcclosure(lua, log_at_level, 1);
    lua_setfield(lua, -2, "log");
    lua_pushcfunction(lua, time_to_minutes);
    lua_setfield(lua, -2, "time_str2mins");
}

static void add_constants(lua_State *lua, const char *cluster)
{
    static const struct code others[] = {{"NO_VAL", NO_VAL},
                                         {"NO_VAL16", NO_VAL16},
                                         {"NO_VAL8", 0xfe},
                                         {"NICE_OFFSET", NICE_OFFSET},
                                         {"SHARED_FORCE", 0x8000},
                                         {"SLURM_SUCCESS", 0},
                                         {"SLURM_ERROR", -1},
                                         {"INFINITE", UNLIMITED},
                                         {"INFINITE16", 0xffff},
                                         {"MAIL_JOB_BEGIN", 1},
                                         {"MAIL_JOB_END", 2},
                                         {"MAIL_JOB_FAIL", 4},
                                         {"MAIL_JOB_REQUEUE", 8},
                                         {"MAIL_JOB_TIME100", 16},
                                         {"MAIL_JOB_TIME90", 32},
                                         {"MAIL_JOB_TIME80", 64},
                                         {"MAIL_JOB_TIME50", 128},
                                         {"MAIL_JOB_STAGE_OUT", 256},
                                         {"MAIL_INVALID_DEPEND", 1024},
                                         {"JOB_SHARED_NONE", 0},
                                         {"JOB_SHARED_OK", 1},
                                         {"JOB_SHARED_USER", 2},
                                         {"JOB_SHARED_MCS", 3},
                                         {"ALLOC_SID_ADMIN_HOLD", 1},
                                         {"ALLOC_SID_USER_HOLD", 2},
                                         {"KILL_INV_DEP", KILL_INV_DEP},
                                         {"NO_KILL_INV_DEP", NO_KILL_INV_DEP},
                                         {"GRES_ENFORCE_BIND", GRES_ENFORCE_BIND},
                                         {"GRES_DISABLE_BIND", GRES_DISABLE_BIND},
                                         {"SPREAD_JOB", SPREAD_JOB},
                                         {"USE_MIN_NODES", USE_MIN_NODES}};
    for (size_t i = 0; i < COUNT(codes); i++)
        table_set_number(lua, codes[i].name, codes[i].number);
    for (size_t i = 0; i < COUNT(others); i++)
        table_set_number(lua, others[i].name, others[i].number);
    const struct {
        const char *name;
        lua_Number number;
    } too_wide[] = {{"NO_VAL64", NO_VAL64}, {"INFINITE64", NO_VAL64}, {"MEM_PER_CPU", MEM_PER_CPU}};
    for (size_t i = 0; i < COUNT(too_wide); i++) {
        lua_pushnumber(lua, too_wide[i].number);
        lua_setfield(lua, -2, too_wide[i].name);
    }
    table_set_text(lua, "CLUSTER_NAME", cluster);
}

/* What scripts written for Lua 5.1 and 5.2 expect. There, %d took any number. */
static const char older_names[] =
    "unpack = table.unpack loadstring = load string.gfind = string.gmatch math.mod = math.fmod "
    "table.getn = function(t) return #t end math.pow = math.pow or function(a, b) return a ^ b end "
    "local format = string.format "
    "function string.format(text, ...) "
    "  local values, at = table.pack(...), 0 "
    "  for letter in string.gmatch(text, '%%[-+ #%d.]*(.)') do "
    "    at = letter == '%' and at or at + 1 "
    "    if letter:find('[dix]') and math.type(values[at]) == 'float' then values[at] = math.modf(values[at]) end "
    "  end "
    "  return format(text, table.unpack(values, 1, values.n)) "
    "end "
    "local function fold(start, join) "
    "  return function(...) local all = start for _, n in ipairs({...}) do all = join(all, n) end "
    "    return all & 0xffffffff end "
    "end "
    "bit32 = {band = fold(-1, function(a, b) return a & b end), bor = fold(0, function(a, b) return a | b end), "
    "  bxor = fold(0, function(a, b) return a ~ b end), bnot = function(a) return ~a & 0xffffffff end, "
    "  lshift = function(a, n) return a << n & 0xffffffff end, rshift = function(a, n) return a >> n end, "
    "  btest = function(...) return bit32.band(...) ~= 0 end}";

/* A script that runs away meets Lua's "not enough memory" before the machine does. */
static void *allocate(UNUSED void *context, void *block, size_t old_size, size_t size)
{
    static size_t used;
    size_t others = used - (block ? old_size : 0);
    if (size > MAX_MEMORY - others)
        return NULL;
    if (!size) {
        free(block);
        used = others;
        return NULL;
    }
    void *resized = realloc(block, size);
    if (resized)
        used = others + size;
    return resized;
}

static lua_State *new_state(struct script *script, const char *cluster)
{
    /* Many sites wrote theirs for Lua 5.1. */
    lua_State *lua = lua_newstate(allocate, NULL);
    if (!lua)
        abort();
    luaL_openlibs(lua);
    (void)luaL_dostring(lua, older_names);
    lua_newtable(lua);
    add_functions(script, lua);
    add_constants(lua, cluster);
    lua_setglobal(lua, "slurm");
    return lua;
}

/* Lua names the script in most errors, but not in all. */
static bool fail_with_top(lua_State *lua, const char *path, struct error *err)
{
    const char *text = lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "an error with no message";
    if (!strstr(text, text_base_name(path)))
        return FAIL(err, "%s: %s", text_base_name(path), text);
    return FAIL(err, "%s", text);
}

static bool read_script(lua_State *lua, const char *path, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, text);
    if (!textfile_read(path, LARGEST_SCRIPT, &text))
        return FAIL(err, "cannot read %s: %s", path, strerror(errno));
    size_t skipped = *buf_text(&text) == '#' ? strcspn(text.data, "\n") : 0;
    if (luaL_loadbufferx(lua, buf_text(&text) + skipped, text.size - skipped,
                         arena_printf(&arena, "=%s", text_base_name(path)), "t") == LUA_OK &&
        lua_pcall(lua, 0, 0, 0) == LUA_OK)
        return true;
    return fail_with_top(lua, path, err);
}

bool script_load(struct script *script, const char *path, const char *cluster, struct error *err)
{
    struct stat now = {0};
    stat(path, &now);
    snprintf(script->name, sizeof(script->name), "%s", text_base_name(path));
    if (script->lua && now.st_ino == script->read_as.st_ino && now.st_size == script->read_as.st_size &&
        !memcmp(&now.st_ctim, &script->read_as.st_ctim, sizeof(now.st_ctim)))
        return true;
    lua_State *lua = new_state(script, cluster);
    script->read_as = now;
    if (!read_script(lua, path, err)) {
        lua_close(lua);
        if (script->lua)
            log_line("the last job_submit.lua that worked stays in force: %s", err->text);
        return script->lua != NULL;
    }
    if (script->lua)
        lua_close(script->lua);
    script->lua = lua;
    script->is_fresh = true;
    return true;
}

void script_done(struct script *script)
{
    if (script->lua)
        lua_close(script->lua);
    buf_done(&script->said);
}

bool script_find(struct script *script, const char *function)
{
    lua_settop(script->lua, 0);
    lua_pushglobaltable(script->lua);
    lua_pushstring(script->lua, function);
    return lua_rawget(script->lua, -2) == LUA_TFUNCTION;
}

bool script_call(struct script *script, int argument_count, lua_Integer *result, struct error *err)
{
    if (lua_pcall(script->lua, argument_count, 1, 0) != LUA_OK)
        return fail_with_top(script->lua, script->name, err);
    *result = lua_tointeger(script->lua, -1);
    return true;
}
