/* hardware: looking things up in what was detected on a machine. */
#pragma once

#include "lib/base/text.h"
#include "lib/model/hardware.pb-c.h"

/* An index, or -1. `hardware` may be NULL. */
static inline int hardware_find_gpu(const Hardware *hardware, const char *uuid)
{
    for (size_t i = 0; hardware && i < hardware->n_gpus; i++)
        if (streq(hardware->gpus[i]->uuid, uuid))
            return (int)i;
    return -1;
}
