/* faults: which of the things that the drivers say mean that a GPU has failed.
 *
 * A fault goes into the GPU's record in the ledger, and stays until the controller has drained the GPU for it. An error
 * that is no fault is kept with the jobs that have the GPU. */
#pragma once

#include "daemon/probe/survey.h"

/* Takes the errors that the drivers have announced. */
void cards_take_events(struct survey *survey, struct ledger *ledger);
/* Takes what a reading says of the card's health. */
void card_judge(struct survey *survey, struct ledger *ledger, const struct card *card, const struct observation *seen);
/* Whether what a card shows now may still be the result of an Xid at that time, which is 0 for none. */
bool xid_is_recent(const struct survey *survey, int64_t ms);
/* Forgets the faults that the setup shows to have been acted on. */
void cards_drop_faults(const struct survey *survey, struct ledger *ledger);
