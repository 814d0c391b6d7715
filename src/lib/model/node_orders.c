#include "lib/model/node_orders.h"

#include "lib/base/text.h"

// clang-format off
const struct keywords node_order_words = KEYWORDS(
    {"DOWN", TO_DOWN},
    {"DRAIN", TO_DRAIN},
    {"FAIL", TO_FAIL},
    {"RESUME", TO_RESUME},
    {"IDLE", TO_IDLE},
    {"UNDRAIN", TO_UNDRAIN},
    {"NoResp", TO_NO_RESP},
    {"FUTURE", TO_FUTURE},
    {"CANCEL_REBOOT", TO_CANCEL_REBOOT},
    {"POWER_DOWN", TO_POWER_DOWN},
    {"POWER_DOWN_ASAP", TO_POWER_DOWN_ASAP},
    {"POWER_DOWN_FORCE", TO_POWER_DOWN_FORCE},
    {"POWER_UP", TO_POWER_UP},
    {"ALLOCATED", TO_NEVER_VALID},
    {"MIXED", TO_NEVER_VALID},
    {"UNKNOWN", TO_NEVER_VALID});
// clang-format on

const struct keyword *node_order_find(const char *text)
{
    enum { SHORTEST = 3 };
    size_t shortest = text_after(text, "POW") ? strlen("POWER_D") : SHORTEST;
    for (size_t i = 0; i < node_order_words.count; i++)
        if (text_abbreviates(text, node_order_words.rows[i].name, shortest))
            return &node_order_words.rows[i];
    return NULL;
}
