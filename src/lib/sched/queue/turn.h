/* turn: a job's place in the order of one tier, as a number. The lowest goes first: by priority, then by id. */
#pragma once

#include <stdint.h>

#define NO_TURN UINT64_MAX

static inline uint64_t queue_turn(uint32_t priority, uint32_t id)
{
    return (uint64_t)~priority << 32 | id;
}

static inline uint32_t turn_priority(uint64_t turn)
{
    return ~(uint32_t)(turn >> 32);
}

static inline uint32_t turn_id(uint64_t turn)
{
    return (uint32_t)turn;
}
