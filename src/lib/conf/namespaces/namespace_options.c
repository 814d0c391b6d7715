#include "lib/conf/namespaces/namespace_options.h"

#define SET(name, type, member, ...) KEY_ROW(struct namespace_options, name, type, member, __VA_ARGS__)
#define SET_DIR(name, type, member, ...) KEY_ROW(struct dir_options, name, type, member, __VA_ARGS__)

#define DEFAULT_DIRS "/tmp,/dev/shm"
#define NEEDS_SUPERVISOR "it is not run if the job's supervisor has been killed"

// clang-format off
static const struct key conf_rows[] = {
    SET("NodeName", KEY_TEXT, nodes, NULL),
    SET("AutoBasePath", KEY_YES_NO, makes_base_path, "false"),
    SET("BasePath", KEY_TEXT, base_path, NULL),
    READ_ELSEWHERE("CloneNSEpilog", NEEDS_SUPERVISOR),
    SET("CloneNSEpilog_Wait", KEY_SECONDS, clone_epilog_wait_s, "10"),
    READ_ELSEWHERE("CloneNSScript", AS_IN_SLURM),
    SET("CloneNSScript_Wait", KEY_SECONDS, clone_script_wait_s, "10"),
    SET("Dirs", KEY_TEXT, dirs, DEFAULT_DIRS),
    READ_ELSEWHERE("InitScript", AS_IN_SLURM),
    SET("Shared", KEY_YES_NO, is_shared, "false"),
    PLUMBING("EntireStepInNS"),
};

static const struct key yaml_rows[] = {
    SET("auto_base_path", KEY_YES_NO, makes_base_path, "false"),
    SET("base_path", KEY_TEXT, base_path, NULL),
    READ_ELSEWHERE("clone_ns_epilog", NEEDS_SUPERVISOR),
    SET("clone_ns_epilog_wait", KEY_SECONDS, clone_epilog_wait_s, "10"),
    SET("clone_ns_flags", KEY_TEXT, clone_flags, NULL, .differs = "CLONE_NEWPID and CLONE_NEWUSER are refused"),
    READ_ELSEWHERE("clone_ns_script", AS_IN_SLURM),
    SET("clone_ns_script_wait", KEY_SECONDS, clone_script_wait_s, "10"),
    READ_ELSEWHERE("dir_confs", AS_IN_SLURM),
    SET("dirs", KEY_TEXT, dirs, DEFAULT_DIRS),
    READ_ELSEWHERE("init_script", AS_IN_SLURM),
    SET("shared", KEY_YES_NO, is_shared, "false"),
    NOT_DONE("user_ns_script", NULL, "jobs get no user namespace"),
    PLUMBING("disable_bpf_token"),
};

static const struct key dir_rows[] = {
    SET_DIR("base_path", KEY_TEXT, base_path, NULL),
    SET_DIR("options", KEY_TEXT, options, NULL),
    SET_DIR("path", KEY_TEXT, path, NULL, .differs = "%S is refused"),
    SET_DIR("tmpfs", KEY_YES_NO, is_tmpfs, "false"),
};

static const char *const yaml_names[][2] = {
    {"BasePath", "base_path"}, {"CloneNSEpilog", "clone_ns_epilog"}, {"CloneNSScript", "clone_ns_script"},
    {"Dirs", "dirs"}, {"InitScript", "init_script"}, {"NodeName", "nodes"},
};
// clang-format on

const struct key_table job_container_keys = {"in job_container.conf", conf_rows, COUNT(conf_rows)};
const struct key_table namespace_yaml_keys = {"in namespace.yaml", yaml_rows, COUNT(yaml_rows)};
const struct key_table dir_conf_keys = {"in dir_confs of namespace.yaml", dir_rows, COUNT(dir_rows)};

void namespace_file_done(struct namespace_file *file)
{
    VEC_FREE(&file->for_nodes);
}

const struct origin *namespace_origin(const struct namespace_options *options, const char *key)
{
    const struct origin *origin = origin_find(options->origins, key);
    for (size_t i = 0; !origin && i < COUNT(yaml_names); i++)
        if (streq(yaml_names[i][0], key))
            origin = origin_find(options->origins, yaml_names[i][1]);
    return origin;
}
