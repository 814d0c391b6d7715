/* readings: what the cards say: their use, and which processes are on them.
 *
 * All of it goes into the ledger: the last reading into the card's record, and the use since the one before into the
 * totals of each claim on the card. A claim on all of the card gets the card's figures, and one on a part gets those of
 * its own processes. */
#pragma once

#include "daemon/probe/survey.h"

/* A reading at a job's start or end is not `typical`, and says nothing of its utilisation. False if the card has gone.
 */
bool card_read(struct survey *survey, struct ledger *ledger, const struct card *card, bool typical);
