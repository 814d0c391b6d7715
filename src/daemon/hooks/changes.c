#include "daemon/hooks/changes.h"

#include <math.h>

#include "daemon/hooks/encodings.h"
#include "lib/format/jobs/job_resources.h"
#include "lib/model/gres.h"
#include "lib/model/record_flags.h"

/* Where a field of the spec is, which is noted as changed. */
static void *change(struct description *description, const char *field)
{
    bool noted = false;
    VEC_EACH (name, &description->fields)
        if (streq(*name, field))
            noted = true;
    if (!noted)
        VEC_PUSH(&description->fields, field);
    return (char *)description->spec + field_of(field)->offset;
}

static void change_text(struct description *description, const char *field, const char *text)
{
    if (*text || **(char **)((char *)description->spec + field_of(field)->offset))
        record_set_text(change(description, field), text);
}

/* The value is the function's third argument. -1 stands for "not given". */
static int64_t number_given(lua_State *lua, enum lua_blank blank)
{
    double number = lua_isboolean(lua, 3) ? lua_toboolean(lua, 3) : luaL_optnumber(lua, 3, NO_VAL64);
    if (isnan(number) || number < 0)
        luaL_error(lua, "%s cannot be negative", lua_tostring(lua, 2));
    if (number >= MEM_PER_CPU || number == NO_VAL || (blank == LUA_BLANK_16 && number == NO_VAL16))
        return -1;
    return (int64_t)number;
}

void set_plain(lua_State *lua, struct description *description, const struct job_field *plain)
{
    ProtobufCType type = field_of(plain->name)->type;
    if (type == PROTOBUF_C_TYPE_STRING) {
        const char *text = luaL_optstring(lua, 3, "");
        record_set_text(change(description, plain->name), text);
        return;
    }
    int64_t number = MAX(0, number_given(lua, plain->lua_blank));
    if (type == PROTOBUF_C_TYPE_INT64 || type == PROTOBUF_C_TYPE_UINT64)
        *(int64_t *)change(description, plain->name) = number;
    else
        *(uint32_t *)change(description, plain->name) = (uint32_t)MIN(number, UINT32_MAX);
}

/* Sorts "gres/gpu:a100=2,cpu=4,gres:fpga:1", in any of Slurm's spellings, into the options' own. */
struct resources {
    struct buf gpus, others, all;
    uint32_t cpus;
};

static void resources_done(struct resources *resources)
{
    buf_done(&resources->gpus);
    buf_done(&resources->others);
    buf_done(&resources->all);
}

static void resources_read(const char *text, const JobSpec *spec, struct resources *resources)
{
    SCOPED(buf, of_gpu_memory); /* which a script was shown, and may give back with what it adds */
    SCOPED(arena, arena);
    SCOPED(words, entries);
    text_split(&arena, text, ",", &entries);
    format_gpu_memory_entry(&of_gpu_memory, spec);
    VEC_EACH (entry, &entries) {
        if (streq(*entry, buf_text(&of_gpu_memory)))
            continue;
        char *bare = (char *)text_or(text_after(*entry, "gres/"), text_or(text_after(*entry, "gres:"), *entry));
        char *equals = strchr(bare, '=');
        if (equals)
            *equals = ':';
        const char *gpus = streq(bare, "gpu") ? "1" : text_after(bare, "gpu:");
        if (text_after(bare, "cpu:") && parse_u32(text_after(bare, "cpu:"), &resources->cpus))
            continue;
        struct buf *own = gpus ? &resources->gpus : &resources->others;
        buf_separate(own, ",");
        buf_puts(own, gpus ? gpus : bare);
        buf_printf(&resources->all, "%s%s", resources->all.size ? "," : "", bare);
    }
}

static void set_memory(struct description *description, MemoryBasis basis, int64_t mb)
{
    if (mb < 0 && basis != MEMORY_BASIS__UNSET && description->spec->mem_basis != basis)
        return;
    *(MemoryBasis *)change(description, "mem_basis") = mb < 0 ? MEMORY_BASIS__UNSET : basis;
    *(uint64_t *)change(description, "mem_mb") = (uint64_t)MAX(mb, 0);
}

bool set_resources(lua_State *lua, struct description *description, const char *name)
{
    if (!list_has("tres_per_node,gres,tres_per_job,tres_per_socket,tres_per_task,cpus_per_tres,mem_per_tres,tres_freq,"
                  "tres_bind",
                  name))
        return false;
    const char *text = luaL_optstring(lua, 3, "");
    const char *setting = strstr(text, "gpu:");
    SCOPED(resources, given);
    resources_read(text, description->spec, &given);
    const char *gpus = buf_text(&given.gpus);
    if (list_has("tres_per_node,gres", name)) {
        record_set_text(change(description, "gres"), buf_text(&given.all));
        change_text(description, "gpus_per_node", "");
    } else if (list_has("tres_per_job,tres_per_socket", name)) {
        change_text(description, streq(name, "tres_per_job") ? "gpus" : "gpus_per_socket", gpus);
    } else if (streq(name, "tres_per_task")) {
        change_text(description, "gpus_per_task", gpus);
        change_text(description, "gres_per_task", buf_text(&given.others));
        if (given.cpus)
            *(uint32_t *)change(description, "cpus_per_task") = given.cpus;
    } else if (streq(name, "cpus_per_tres")) {
        *(uint32_t *)change(description, "cpus_per_gpu") = (uint32_t)gres_count_gpus(gpus, "gpu");
    } else if (streq(name, "mem_per_tres")) {
        set_memory(description, MEMORY_BASIS__PER_GPU, *gpus ? (int64_t)gres_count_gpus(gpus, "gpu") : -1);
    } else {
        change_text(description, streq(name, "tres_freq") ? "gpu_freq" : "gpu_bind",
                    setting ? setting + strlen("gpu:") : text);
    }
    return true;
}

static bool set_memory_field(lua_State *lua, struct description *description, const char *name)
{
    if (!list_has("pn_min_memory,min_mem_per_node,min_mem_per_cpu", name))
        return false;
    double flagged = luaL_optnumber(lua, 3, NO_VAL64) - MEM_PER_CPU;
    int64_t mb = number_given(lua, LUA_BLANK_32);
    if (!streq(name, "pn_min_memory"))
        set_memory(description, streq(name, "min_mem_per_cpu") ? MEMORY_BASIS__PER_CPU : MEMORY_BASIS__PER_NODE, mb);
    else if (flagged >= 0 && flagged < MEM_PER_CPU / 2)
        set_memory(description, MEMORY_BASIS__PER_CPU, (int64_t)flagged);
    else
        set_memory(description, mb < 0 ? MEMORY_BASIS__UNSET : MEMORY_BASIS__PER_NODE, mb);
    return true;
}

static void set_flag_bits(struct description *description, int64_t bits)
{
    int64_t changed = bits ^ flag_bits(description->spec);
    if (changed & (GRES_ENFORCE_BIND | GRES_DISABLE_BIND)) {
        uint32_t *flags = change(description, "gres_flags");
        *flags &= ~(uint32_t)(GRES_ENFORCE_BINDING | GRES_DISABLE_BINDING);
        if (bits & GRES_ENFORCE_BIND)
            *flags |= GRES_ENFORCE_BINDING;
        else if (bits & GRES_DISABLE_BIND)
            *flags |= GRES_DISABLE_BINDING;
    }
    if (changed & (KILL_INV_DEP | NO_KILL_INV_DEP)) {
        Choice *choice = change(description, "kill_on_invalid_dep");
        if (bits & KILL_INV_DEP)
            *choice = CHOICE__YES;
        else if (bits & NO_KILL_INV_DEP)
            *choice = CHOICE__NO;
        else
            *choice = CHOICE__DEFAULT;
    }
    if (changed & SPREAD_JOB)
        *(int *)change(description, "spread") = (bits & SPREAD_JOB) != 0;
    if (changed & USE_MIN_NODES)
        *(int *)change(description, "use_min_nodes") = (bits & USE_MIN_NODES) != 0;
}

/* A small number is taken to have no offset. */
static int32_t remove_nice_offset(int64_t number)
{
    if (number < 0)
        return 0;
    if (number < NICE_OFFSET / 2)
        return (int32_t)number;
    return (int32_t)(MIN(number, UINT32_MAX) - NICE_OFFSET);
}

bool set_encoded(lua_State *lua, struct description *description, const char *name)
{
    JobSpec *spec = description->spec;
    name = streq(name, "oversubscribe") ? "shared" : name;
    if (!list_has("nice,site_factor,priority,shared,requeue,reboot,mail_type,bitflags,min_cpus", name))
        return set_memory_field(lua, description, name);
    int64_t number = number_given(lua, list_has("shared,requeue,reboot", name) ? LUA_BLANK_16 : LUA_BLANK_32);
    if (list_has("nice,site_factor", name)) {
        *(int32_t *)change(description, streq(name, "nice") ? "nice" : "site_factor") = remove_nice_offset(number);
    } else if (streq(name, "priority")) {
        /* A priority of 0 holds the job, and any other releases it. */
        spec->admin_hold = number == 0 && !spec->hold;
        if (number != 0)
            spec->hold = false;
        *(uint32_t *)change(description, "priority") = (uint32_t)MAX(0, MIN(number, UINT32_MAX));
    } else if (streq(name, "shared")) {
        *(int *)change(description, "exclusive_to_owner") = number == 2 || number == 3; /* user, or mcs */
        *(int *)change(description, "exclusive") = number == 0 || number > 1;
        *(int *)change(description, "oversubscribe") = number == 1;
    } else if (streq(name, "requeue")) {
        Choice choice = number ? CHOICE__YES : CHOICE__NO;
        *(Choice *)change(description, "requeue") = number < 0 ? CHOICE__DEFAULT : choice;
    } else if (streq(name, "reboot")) {
        if ((number > 0) != spec->reboot) /* it cannot be changed later, so it is noted only if it differs */
            *(int *)change(description, "reboot") = number > 0;
    } else if (streq(name, "bitflags")) {
        set_flag_bits(description, MAX(number, 0));
    } else if (streq(name, "min_cpus")) {
        if (number > cpus_of_tasks(spec))
            *(uint32_t *)change(description, "min_cpus") =
                (uint32_t)divide_up((uint64_t)MIN(number, UINT32_MAX), MAX(spec->min_nodes, 1));
    } else {
        *(uint32_t *)change(description, "mail_type") = (uint32_t)MAX(number, 0);
    }
    return true;
}

void description_done(struct description *description)
{
    record_free(description->spec);
    record_free(description->payload);
    words_done(&description->fields);
}

const ProtobufCFieldDescriptor *field_of(const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(&job_spec__descriptor, name);
}
