#include "lib/model/config_words.h"

#include "lib/base/bits.h"
#include "lib/base/text.h"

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
    {"FAIL", CONFIGURED_FAIL},
    {"FAILING", CONFIGURED_FAIL});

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

const struct keywords gpu_sharing_words = KEYWORDS(
    {"auto", GPU_SHARING_AUTO},
    {"user", GPU_SHARING_USER},
    {"all", GPU_SHARING_ALL},
    {"no", GPU_SHARING_NO});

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
const struct keywords gres_line_flag_words = KEYWORDS(
    {"no_gpu_env", GRES_LINE_NO_GPU_ENV},
    {"nvidia_gpu_env", GRES_LINE_NVIDIA_GPU_ENV},
    {"amd_gpu_env", GRES_LINE_AMD_GPU_ENV},
    {"intel_gpu_env", GRES_LINE_INTEL_GPU_ENV},
    {"opencl_env", GRES_LINE_OPENCL_ENV},
    {"env_uuid", GRES_LINE_ENV_UUID},
    {"explicit", GRES_LINE_EXPLICIT},
    {"one_sharing", GRES_LINE_ONE_SHARING},
    {"all_sharing", GRES_LINE_ALL_SHARING});

static const struct keywords auto_detect_words = KEYWORDS(
    {"", DETECT_NOT_SET},
    {"off", DETECT_OFF},
    {"full", DETECT_FULL},
    {"nvml", DETECT_NVML},
    {"nvidia", DETECT_NVIDIA},
    {"rsmi", DETECT_RSMI},
    {"oneapi", DETECT_ONEAPI});

enum { PREEMPT_MODES = PREEMPT_SUSPEND + 1 };

/* A bit for each mode, and then one for each word that may stand beside a mode. */
static const struct keywords preempt_words = KEYWORDS(
    {"OFF", 1 << PREEMPT_OFF},
    {"CANCEL", 1 << PREEMPT_CANCEL},
    {"REQUEUE", 1 << PREEMPT_REQUEUE},
    {"SUSPEND", 1 << PREEMPT_SUSPEND},
    {"GANG", 1 << PREEMPT_MODES},
    {"WITHIN", 2 << PREEMPT_MODES},
    {"PRIORITY", 4 << PREEMPT_MODES});
// clang-format on

enum auto_detect auto_detect_parse(const char *text)
{
    const struct keyword *word = keyword_find(&auto_detect_words, text);
    return word ? word->value : DETECT_UNKNOWN;
}

bool preempt_mode_parse(const char *text, enum preempt_mode *mode)
{
    uint32_t words = flags_parse(&preempt_words, text);
    uint64_t modes = words & first_bits(PREEMPT_MODES);
    *mode = PREEMPT_OFF;
    EACH_BIT (named, modes)
        *mode = (enum preempt_mode)named;
    return words && count_bits(words) == list_count(text) && count_bits(modes) <= 1;
}
