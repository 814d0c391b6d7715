#include "lib/model/launch_rules.h"

// clang-format off
const struct keywords default_binding_words = KEYWORDS(
    {"off", BINDING_NOT_SET},
    {"none", BINDING_NONE},
    {"sockets", BINDING_SOCKETS}, {"socket", BINDING_SOCKETS},
    {"ldoms", BINDING_LDOMS}, {"ldom", BINDING_LDOMS},
    {"cores", BINDING_CORES}, {"core", BINDING_CORES},
    {"threads", BINDING_THREADS}, {"thread", BINDING_THREADS});

const struct keywords cpu_governor_words = KEYWORDS(
    {"Conservative", GOVERNOR_CONSERVATIVE},
    {"OnDemand", GOVERNOR_ON_DEMAND},
    {"Performance", GOVERNOR_PERFORMANCE},
    {"PowerSave", GOVERNOR_POWER_SAVE},
    {"UserSpace", GOVERNOR_USER_SPACE},
    {"SchedUtil", GOVERNOR_SCHED_UTIL},
    {"Unknown", GOVERNOR_NOT_SET});

const struct keywords propagate_priority_words = KEYWORDS(
    {"0", PRIORITY_OF_DAEMON},
    {"1", PRIORITY_OF_COMMAND},
    {"2", PRIORITY_BELOW_DAEMON});
// clang-format on
