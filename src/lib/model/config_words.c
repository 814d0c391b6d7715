#include "lib/model/config_words.h"

// clang-format off
const struct keywords partition_state_words = KEYWORDS(
    {"UP", PARTITION_UP},
    {"DOWN", PARTITION_DOWN},
    {"DRAIN", PARTITION_DRAIN},
    {"INACTIVE", PARTITION_INACTIVE});

const struct keywords configured_state_words = KEYWORDS(
    {"UNKNOWN", CONFIGURED_UP},
    {"IDLE", CONFIGURED_UP},
    {"CLOUD", CONFIGURED_UP},
    {"FUTURE", CONFIGURED_FUTURE},
    {"DOWN", CONFIGURED_DOWN},
    {"DRAIN", CONFIGURED_DRAIN},
    {"DRAINED", CONFIGURED_DRAIN},
    {"DRAINING", CONFIGURED_DRAIN},
    {"FAIL", CONFIGURED_DRAIN},
    {"FAILING", CONFIGURED_DRAIN});

const struct keywords enforce_part_limits_words = KEYWORDS(
    {"NO", ENFORCE_IN_NONE},
    {"FALSE", ENFORCE_IN_NONE},
    {"0", ENFORCE_IN_NONE},
    {"ANY", ENFORCE_IN_ANY},
    {"YES", ENFORCE_IN_ANY},
    {"TRUE", ENFORCE_IN_ANY},
    {"1", ENFORCE_IN_ANY},
    {"ALL", ENFORCE_IN_ALL});

const struct keywords usage_reset_words = KEYWORDS(
    {"NONE", RESET_NONE},
    {"NOW", RESET_NOW},
    {"DAILY", RESET_DAILY},
    {"WEEKLY", RESET_WEEKLY},
    {"MONTHLY", RESET_MONTHLY},
    {"QUARTERLY", RESET_QUARTERLY},
    {"YEARLY", RESET_YEARLY});

const struct keywords gpu_strays_words = KEYWORDS(
    {"avoid", STRAYS_AVOID},
    {"report", STRAYS_REPORT});

const struct keywords private_data_words = KEYWORDS(
    {"accounts", PRIVATE_ACCOUNTS},
    {"events", PRIVATE_EVENTS},
    {"jobs", PRIVATE_JOBS},
    {"nodes", PRIVATE_NODES},
    {"partitions", PRIVATE_PARTITIONS},
    {"reservations", PRIVATE_RESERVATIONS},
    {"usage", PRIVATE_USAGE},
    {"users", PRIVATE_USERS},
    {"none", 0},
    {"cloud", 0});

const struct keywords priority_flag_words = KEYWORDS(
    {"ACCRUE_ALWAYS", PRIORITY_ACCRUE_ALWAYS},
    {"NO_FAIR_TREE", PRIORITY_NO_FAIR_TREE},
    {"DEPTH_OBLIVIOUS", PRIORITY_NO_FAIR_TREE},
    {"MAX_TRES", PRIORITY_MAX_TRES},
    {"MAX_TRES_GRES", PRIORITY_MAX_TRES_GRES},
    {"SMALL_RELATIVE_TO_TIME", PRIORITY_SMALL_RELATIVE_TO_TIME},
    {"NO_NORMAL_ASSOC", PRIORITY_NO_NORMAL_ASSOC},
    {"NO_NORMAL_PART", PRIORITY_NO_NORMAL_PART},
    {"NO_NORMAL_QOS", PRIORITY_NO_NORMAL_QOS},
    {"NO_NORMAL_TRES", PRIORITY_NO_NORMAL_TRES},
    {"NO_NORMAL_ALL", PRIORITY_NO_NORMAL_ASSOC | PRIORITY_NO_NORMAL_PART | PRIORITY_NO_NORMAL_QOS | PRIORITY_NO_NORMAL_TRES},
    {"FAIR_TREE", 0});

const struct keywords health_check_state_words = KEYWORDS(
    {"IDLE", HEALTH_CHECK_IDLE},
    {"NONDRAINED_IDLE", HEALTH_CHECK_NONDRAINED_IDLE},
    {"MIXED", HEALTH_CHECK_MIXED},
    {"ALLOC", HEALTH_CHECK_ALLOC},
    {"ANY", HEALTH_CHECK_ANY},
    {"CYCLE", 0});
// clang-format on
