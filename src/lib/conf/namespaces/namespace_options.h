/* namespace_options: what job_container.conf and namespace.yaml both say of some nodes, and the keys of each. */
#pragma once

#include "lib/conf/loader.h"

enum { MAX_PRIVATE_DIRS = 64 };

/* An entry of dir_confs. */
struct dir_options {
    const char *path, *base_path, *options;
    bool is_tmpfs;
    const struct origin *origins;
};

struct namespace_options {
    const char *nodes, *base_path, *dirs, *clone_flags;
    bool makes_base_path, is_shared;
    uint32_t clone_script_wait_s, clone_epilog_wait_s;
    const struct dir_options *dir_confs; /* if there are any, `dirs` does not count */
    size_t dir_conf_count;
    const struct origin *origins;
};

/* One file. Each of `for_nodes` began as a copy of `defaults`. */
struct namespace_file {
    struct namespace_options defaults;
    VEC(struct namespace_options) for_nodes;
};

void namespace_file_done(struct namespace_file *file);

extern const struct key_table job_container_keys, namespace_yaml_keys, dir_conf_keys;

/* The entry for one of job_container.conf's keys, or for the same in namespace.yaml; or NULL. */
const struct origin *namespace_origin(const struct namespace_options *options, const char *key);
