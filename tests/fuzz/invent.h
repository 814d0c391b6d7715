/* Well-formed records of any content, made of a fuzzer's bytes. Changing a packed one at random rarely leaves it whole.
 */
#pragma once

#include "lib/model/record.h"

struct dice {
    const uint8_t *at, *end;
};

/* 0 once they have run out. */
uint8_t dice_roll(struct dice *dice);
/* Appends one field of the record, packed. */
void invent_field(struct dice *dice, const ProtobufCFieldDescriptor *field, struct buf *out);
