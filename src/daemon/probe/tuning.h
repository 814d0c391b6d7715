/* tuning: sets a card's clocks and power limit, and puts them back.
 *
 * Each change is saved in the ledger, with the way to undo it, before the card is touched. So whenever a probe is
 * killed, the next one can restore the card. A card that cannot be restored is kept from jobs until it can. */
#pragma once

#include "daemon/probe/complaints.h"
#include "daemon/probe/survey.h"

/* Gives the card the settings of its newest claim that has any, or else restores it. `index` is its number in the
 * complaints, which may be NULL. */
void card_tune(struct survey *survey, struct ledger *ledger, const struct card *card, uint32_t index,
               struct complaints *complaints);
