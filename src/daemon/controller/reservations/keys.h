/* Reading the Key=value words of `scontrol create reservation` and `scontrol update` into a draft. */
#pragma once

#include "daemon/controller/reservations/draft.h"
#include "lib/base/arena.h"

/* `sign` is + or - for Key+= and Key-=, and else 0. */
struct reservation_key {
    const char *key, *value;
    char sign;
};

bool reservation_key_is_name(const struct reservation_key *entry);
bool draft_set(struct draft *draft, const struct reservation_key *entry);
struct reservation_key reservation_key_of(struct arena *arena, const Setting *setting);
