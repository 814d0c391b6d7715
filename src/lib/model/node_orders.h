/* node_orders: what `scontrol update NodeName=... State=` takes. */
#pragma once

#include "lib/base/keywords.h"

enum node_order {
    TO_DOWN,
    TO_DRAIN,
    TO_FAIL,
    TO_RESUME,
    TO_IDLE,
    TO_UNDRAIN,
    TO_NO_RESP,
    TO_FUTURE,
    TO_CANCEL_REBOOT,
    TO_POWER_UP,
    TO_POWER_DOWN,
    TO_POWER_DOWN_ASAP,
    TO_POWER_DOWN_FORCE,
    TO_NEVER_VALID, /* a state that only jobs give a node */
};

extern const struct keywords node_order_words;

/* The first word that `text` is a start of, with at least three letters; or NULL. */
const struct keyword *node_order_find(const char *text);
