#include "lib/conf/syntax/node_keys.h"

#define SET(name, type, member, ...) KEY_ROW(struct node, name, type, member, __VA_ARGS__)

// clang-format off
static const struct key rows[] = {
    SET("NodeName", KEY_TEXT, name, NULL),
    SET("NodeHostname", KEY_TEXT, hostname, NULL),
    SET("NodeAddr", KEY_TEXT, address, NULL),
    SET("Boards", KEY_NUMBER, boards, NULL),
    SET("CoresPerSocket", KEY_NUMBER, cores_per_socket, NULL),
    SET("CoreSpecCount", KEY_NUMBER, core_spec_count, NULL),
    SET("CpuBind", KEY_ENUM, binding, "off", .words = &default_binding_words),
    SET("CPUs", KEY_NUMBER, cpus, NULL),
    SET("CpuSpecList", KEY_TEXT, cpu_spec_list, NULL),
    SET("Features", KEY_TEXT, features, NULL),
    SET("Gres", KEY_TEXT, gres, NULL),
    SET("MemSpecLimit", KEY_MEGABYTES, mem_spec_mb, "0"),
    SET("Procs", KEY_NUMBER, procs, NULL),
    SET("RealMemory", KEY_MEGABYTES, mem_mb, "1"),
    SET("Reason", KEY_TEXT, reason, NULL),
    SET("RestrictedCoresPerGPU", KEY_NUMBER, cores_kept_per_gpu, NULL),
    SET("Sockets", KEY_NUMBER, sockets, NULL),
    SET("SocketsPerBoard", KEY_NUMBER, sockets_per_board, NULL),
    SET("State", KEY_ENUM, state, "UNKNOWN", .words = &configured_state_words),
    SET("SuspendTime", KEY_NUMBER, power.suspend_time_s, NULL),
    SET("ThreadsPerCore", KEY_NUMBER, threads_per_core, NULL),
    SET("TmpDisk", KEY_MEGABYTES, tmp_mb, "0"),
    SET("Weight", KEY_NUMBER, weight, "1"),
    ALIAS("Feature", "Features"),
    PLUMBING("BcastAddr"), PLUMBING("Parameters"),
    NO_EFFECT("Port", "every node listens on SlurmdPort"),
    NOT_DONE("Topology", NULL, "the topology's file says where each node is"),
};

static const struct key set_rows[] = {
    {"NodeSet", KEY_TEXT, offsetof(struct node_set, name)},
    {"Nodes", KEY_TEXT, offsetof(struct node_set, node_list)},
    {"Feature", KEY_TEXT, offsetof(struct node_set, feature)},
};
// clang-format on

const struct key_table node_keys = {.where = "on a NodeName line", .rows = rows, .count = COUNT(rows)};
const struct key_table set_keys = {.where = "on a NodeSet line", .rows = set_rows, .count = COUNT(set_rows)};
