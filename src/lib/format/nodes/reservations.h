/* Reservations as scontrol and sinfo show them. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/policy.pb-c.h"

void format_reservation_nodes(struct buf *out, const Reservation *reservation);
void format_reservation_record(struct buf *out, const Reservation *reservation, int64_t now, bool one_line);
void format_reservation_table(struct buf *out, const Reservations *all, int64_t now, bool titles);
