/* readings: what the cards say: their use, their faults, and which processes are on them.
 *
 * All of it goes into the ledger: the last reading into the card's record, and the use since the one before into the
 * totals of each claim on the card. A fault stays until the controller has drained the card for it. */
#pragma once

#include "daemon/probe/survey.h"

/* A reading at a job's start or end is not `typical`, and says nothing of its utilisation. False if the card has gone.
 */
bool card_read(struct survey *survey, struct ledger *ledger, const struct card *card, bool typical);
/* Takes the Xid errors that the drivers have reported. */
void cards_take_events(struct survey *survey, struct ledger *ledger);
/* Forgets the faults that the setup shows to have been acted on. */
void cards_drop_faults(struct survey *survey, struct ledger *ledger);
