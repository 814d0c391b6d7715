#include "lib/model/job_fields.h"

#include <assert.h>

enum { LONGEST_GPU_FREQ = 256, LONGEST_NAME = 1024, LONGEST_TEXT = 1 << 20 };
enum { LARGEST_SPEC = 1 << 20 };

#define FIELD(member) .name = #member, .offset = offsetof(JobSpec, member)

// clang-format off
const struct job_field job_fields[] = {
    {FIELD(account), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"Account", 3, "account"}}, .lua = {"account"}, .json = "account"},
    {FIELD(admin_comment), .longest = LONGEST_TEXT, .until = UNTIL_GONE, .needs_operator = true,
     .scontrol = {{"AdminComment", 3}}, .sacctmgr = {"AdminComment"}, .lua = {"admin_comment"},
     .json = "admin_comment"},
    {FIELD(array), .longest = LONGEST_TEXT, .lua = {"array_inx"}},
    {FIELD(array_throttle), .until = UNTIL_END, .scontrol = {{"ArrayTaskThrottle", 10}}},
    {FIELD(batch_features), .longest = LONGEST_TEXT, .lua = {"batch_features"}, .json = "batch_features"},
    {FIELD(begin_time), .until = UNTIL_START, .scontrol = {{"EligibleTime", 2, "begin"}, {"StartTime", 3, "begin"}},
     .lua = {"begin_time"}},
    {FIELD(command), .longest = LONGEST_TEXT, .json = "command"},
    {FIELD(cron), .longest = LONGEST_TEXT},
    {FIELD(comment), .longest = LONGEST_TEXT, .until = UNTIL_GONE, .scontrol = {{"Comment", 3, "comment"}},
     .sacctmgr = {"Comment", "DerivedExitString"}, .lua = {"comment"}, .json = "comment"},
    {FIELD(constraint), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"Features", 1, "constraint"}}, .lua = {"features"}, .json = "features"},
    {FIELD(contiguous), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"Contiguous", 3}},
     .lua = {"contiguous"}},
    {FIELD(core_spec), .until = UNTIL_START, .needs_admission = true}, /* which stands for thread_spec too */
    {FIELD(cores_per_socket), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"CoresPerSocket", 4, "cores-per-socket"}, {"ReqCores", 4, "cores-per-socket"}},
     .lua = {"cores_per_socket"}, .lua_blank = LUA_BLANK_16},
    {FIELD(cpu_freq), .longest = LONGEST_NAME},
    {FIELD(cpus_per_gpu), .until = UNTIL_START, .needs_admission = true},
    {FIELD(cpus_per_task), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"CPUsPerTask", 6, "cpus-per-task"}}, .lua = {"cpus_per_task"}, .lua_blank = LUA_BLANK_16},
    {FIELD(deadline), .until = UNTIL_START, .scontrol = {{"Deadline", 3, "deadline"}}, .lua = {"deadline"}},
    {FIELD(dependency), .longest = LONGEST_TEXT, .until = UNTIL_START, .scontrol = {{"Dependency", 3, "dependency"}},
     .lua = {"dependency"}},
    {FIELD(derived_status), .longest = LONGEST_NAME, .sacctmgr = {"DerivedExitCode", "DerivedEC"}},
    {FIELD(error), .longest = LONGEST_TEXT, .until = UNTIL_START, .scontrol = {{"StdErr", 4, "error"}},
     .lua = {"std_err"}},
    {FIELD(exclude), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"ExcNodeList", 3, "exclude"}}, .lua = {"exc_nodes"}, .json = "excluded_nodes"},
    {FIELD(exclusive), .until = UNTIL_START, .needs_admission = true},
    {FIELD(extra), .longest = LONGEST_TEXT, .until = UNTIL_GONE, .scontrol = {{"Extra", 3, "extra"}},
     .sacctmgr = {"Extra"}, .lua = {"extra"}, .json = "extra"},
    {FIELD(exclusive_to_owner), .until = UNTIL_START, .needs_admission = true},
    {FIELD(gid), .lua = {"group_id"}, .lua_only_reads = true},
    {FIELD(gpu_bind), .longest = LONGEST_TEXT, .until = UNTIL_START},
    {FIELD(gpu_freq), .longest = LONGEST_GPU_FREQ, .until = UNTIL_START, .needs_admission = true},
    {FIELD(gpu_links), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"GpuLinks", 4, "gpu-links"}}, .lua = {"gpu_links"}},
    {FIELD(gpu_mem_mb), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"GpuMem", 4, "gpu-mem"}},
     .lua = {"gpu_mem"}},
    {FIELD(gpu_share), .longest = LONGEST_NAME, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"GpuShare", 4, "gpu-share"}}, .lua = {"gpu_share"}},
    {FIELD(gpus), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true},
    {FIELD(gpus_per_node), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true},
    {FIELD(gpus_per_socket), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true},
    {FIELD(gpus_per_task), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true},
    {FIELD(gres), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"Gres", 2, "gres"}, {"TresPerNode", 8, "gres"}}},
    {FIELD(gres_flags_text), .longest = LONGEST_TEXT},
    {FIELD(gres_per_task), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true},
    {FIELD(group), .longest = LONGEST_TEXT, .json = "group_name"},
    {FIELD(hint), .longest = LONGEST_NAME},
    {FIELD(input), .longest = LONGEST_TEXT, .until = UNTIL_START, .scontrol = {{"StdIn", 4, "input"}},
     .lua = {"std_in"}},
    {FIELD(licenses), .longest = LONGEST_TEXT, .until = UNTIL_START, .operator_until_end = true, .needs_admission = true,
     .scontrol = {{"Licenses", 1, "licenses"}}, .lua = {"licenses"}, .json = "licenses"},
    {FIELD(mail_type), .until = UNTIL_END, .scontrol = {{"MailType", 5, "mail-type"}}},
    {FIELD(mail_type_text), .longest = LONGEST_TEXT},
    {FIELD(mail_user), .longest = LONGEST_TEXT, .until = UNTIL_END, .scontrol = {{"MailUser", 5, "mail-user"}},
     .lua = {"mail_user"}},
    {FIELD(max_nodes), .until = UNTIL_START, .needs_admission = true, .lua = {"max_nodes"}, .lua_blank = LUA_BLANK_32},
    {FIELD(mem_bind), .longest = LONGEST_TEXT},
    {FIELD(mem_basis), .until = UNTIL_START, .needs_admission = true},
    {FIELD(mem_mb), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"MinMemoryCPU", 10, "mem-per-cpu"}, {"MinMemoryNode", 10, "mem"}}, .changes_with = "mem_basis"},
    {FIELD(min_cpus), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"MinCPUsNode", 4, "mincpus"}},
     .lua = {"pn_min_cpus"}, .lua_blank = LUA_BLANK_16},
    {FIELD(min_nodes), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"NumNodes", 4, "nodes"}, {"ReqNodes", 8, "nodes"}},
     .changes_with = "max_nodes", .lua = {"min_nodes"}, .lua_blank = LUA_BLANK_32},
    {FIELD(name), .longest = LONGEST_NAME, .until = UNTIL_END,
     .scontrol = {{"JobName", 4, "job-name"}, {"Name", 2, "job-name"}}, .lua = {"name"}, .json = "name"},
    {FIELD(network), .longest = LONGEST_TEXT, .lua = {"network"}, .lua_only_reads = true, .json = "network"},
    {FIELD(nice), .until = UNTIL_END, .scontrol = {{"Nice", 2, "nice"}}},
    {FIELD(node_counts), .longest = LONGEST_NAME},
    {FIELD(nodelist), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"NodeList", 5, "nodelist"}, {"ReqNodeList", 8, "nodelist"}}, .lua = {"req_nodes"},
     .json = "required_nodes"},
    {FIELD(ntasks), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"NumTasks", 4, "ntasks"}, {"ReqProcs", 4, "ntasks"}},
     .lua = {"num_tasks"}, .lua_blank = LUA_BLANK_32},
    {FIELD(ntasks_per_core), .lua = {"ntasks_per_core"}, .lua_blank = LUA_BLANK_16},
    {FIELD(ntasks_per_gpu), .lua = {"ntasks_per_gpu", "ntasks_per_tres"}, .lua_blank = LUA_BLANK_16},
    {FIELD(ntasks_per_node), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"TasksPerNode", 2, "ntasks-per-node"}}, .lua = {"ntasks_per_node"}, .lua_blank = LUA_BLANK_16},
    {FIELD(ntasks_per_socket), .lua = {"ntasks_per_socket"}, .lua_blank = LUA_BLANK_16},
    {FIELD(output), .longest = LONGEST_TEXT, .until = UNTIL_START, .scontrol = {{"StdOut", 4, "output"}},
     .lua = {"std_out"}},
    {FIELD(oversubscribe), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"OverSubscribe", 2}, {"Shared", 2}}},
    {FIELD(partition), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"Partition", 2, "partition"}}, .lua = {"partition"}},
    {FIELD(plane_size), .lua = {"plane_size"}, .lua_blank = LUA_BLANK_16},
    {FIELD(prefer), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"Prefer", 3, "prefer"}}, .lua = {"prefer"}, .json = "prefer"},
    {FIELD(priority), .until = UNTIL_END, .needs_operator = true, .scontrol = {{"Priority", 3, "priority"}}},
    {FIELD(qos), .longest = LONGEST_TEXT, .until = UNTIL_START, .operator_until_end = true, .needs_admission = true,
     .scontrol = {{"QOS", 2, "qos"}}, .lua = {"qos"}},
    {FIELD(qos_choices), .longest = LONGEST_TEXT},
    {FIELD(requeue), .until = UNTIL_END, .scontrol = {{"Requeue", 4}}},
    {FIELD(reservation), .longest = LONGEST_TEXT, .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"ReservationName", 3, "reservation"}}, .lua = {"reservation", "resv_name"}, .json = "resv_name"},
    {FIELD(site_factor), .until = UNTIL_END, .needs_operator = true, .scontrol = {{"SiteFactor", 4}}},
    {FIELD(sockets_per_node), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"SocketsPerNode", 2, "sockets-per-node"}, {"ReqSockets", 4, "sockets-per-node"}},
     .lua = {"sockets_per_node"}, .lua_blank = LUA_BLANK_16},
    {FIELD(submit_dir), .longest = LONGEST_TEXT},
    {FIELD(submit_host), .longest = LONGEST_TEXT, .lua = {"alloc_node"}, .lua_only_reads = true,
     .json = "allocating_node"},
    {FIELD(system_comment), .longest = LONGEST_TEXT, .needs_operator = true, .sacctmgr = {"SystemComment"}},
    {FIELD(submit_line), .longest = LONGEST_TEXT, .lua = {"submit_line"}, .lua_only_reads = true,
     .json = "submit_line"},
    {FIELD(submit_machine), .longest = LONGEST_TEXT},
    {FIELD(switch_wait_s), .until = UNTIL_START, .needs_admission = true},
    {FIELD(switches), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"Switches", 2, "switches"}},
     .changes_with = "switch_wait_s"},
    {FIELD(threads_per_core), .until = UNTIL_START, .needs_admission = true,
     .scontrol = {{"ThreadsPerCore", 2, "threads-per-core"}, {"ReqThreads", 4, "threads-per-core"}},
     .lua = {"threads_per_core"}, .lua_blank = LUA_BLANK_16},
    {FIELD(time_limit_min), .until = UNTIL_END, .needs_admission = true, .scontrol = {{"TimeLimit", 5, "time"}},
     .lua = {"time_limit"}, .lua_blank = LUA_BLANK_32},
    {FIELD(time_min_min), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"TimeMin", 5, "time-min"}},
     .lua = {"time_min"}, .lua_blank = LUA_BLANK_32},
    {FIELD(tmp_mb), .until = UNTIL_START, .needs_admission = true, .scontrol = {{"MinTmpDiskNode", 5, "tmp"}},
     .lua = {"pn_min_tmp_disk"}, .lua_blank = LUA_BLANK_32},
    {FIELD(uid), .lua = {"user_id"}, .lua_only_reads = true},
    {FIELD(user), .longest = LONGEST_TEXT, .lua = {"user_name"}, .lua_only_reads = true, .json = "user_name"},
    {FIELD(wckey), .longest = LONGEST_TEXT, .until = UNTIL_END, .scontrol = {{"WCKey", 2, "wckey"}},
     .sacctmgr = {"NewWCKey"}, .lua = {"wckey"}, .json = "wckey"},
    {FIELD(work_dir), .longest = LONGEST_TEXT, .until = UNTIL_START, .scontrol = {{"WorkDir", 2, "chdir"}},
     .lua = {"work_dir"}, .json = "current_working_directory"},
};
// clang-format on

const size_t job_field_count = COUNT(job_fields);

const struct job_field *job_field_named(const char *name)
{
    EACH_JOB_FIELD (field)
        if (streq(field->name, name))
            return field;
    return NULL;
}

const struct job_field *job_field_for_lua(const char *name)
{
    EACH_JOB_FIELD (field)
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->lua[i]; i++)
            if (streq(field->lua[i], name))
                return field;
    return NULL;
}

const struct job_field *job_field_for_sacctmgr(const char *key)
{
    EACH_JOB_FIELD (field)
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->sacctmgr[i]; i++)
            if (strcaseeq(field->sacctmgr[i], key))
                return field;
    return NULL;
}

const char *job_field_text(const struct job_field *field, const JobSpec *spec)
{
    assert(field->longest);
    return *(char *const *)((const char *)spec + field->offset);
}

static bool job_field_check_length(const struct job_field *field, const char *text, struct error *err)
{
    if (strlen(text) > field->longest)
        return REFUSE(err, ERR_TOO_LONG, "a job's %s can have %zu bytes", field->name, field->longest);
    return true;
}

bool job_fields_need_operator(const JobSpec *spec)
{
    EACH_JOB_FIELD (field) {
        if (!field->needs_operator)
            continue;
        /* Those that are no text have 32 bits. */
        if (field->longest ? *job_field_text(field, spec) != '\0'
                           : *(const uint32_t *)((const char *)spec + field->offset) != 0)
            return true;
    }
    return false;
}

bool job_fields_check_sizes(const JobSpec *spec, struct error *err)
{
    if (protobuf_c_message_get_packed_size(&spec->base) > LARGEST_SPEC)
        return REFUSE(err, ERR_TOO_LONG, "all of a job's options together can have 1 MiB");
    EACH_JOB_FIELD (field)
        if (field->longest && !job_field_check_length(field, job_field_text(field, spec), err))
            return false;
    return true;
}
