/* probe: a ledger and a survey together, and the round that brings every card up to date.
 *
 * It has no socket and no timer, so the seeded simulation runs the same code as berth-probe does. */
#pragma once

#include "daemon/probe/survey.h"

struct probe {
    struct ledger *ledger;
    struct survey *survey;
};

/* `dir` is the node's state directory. `announce` may be NULL. */
struct probe probe_open(const char *dir, survey_announcer *announce, void *context);
void probe_done(struct probe *probe);

/* Lists the cards, ends the claims of dead supervisors, gives each card the settings that it should have, and reads it.
 */
void probe_do_round(struct probe *probe);
/* Whether a card is to be read each second: one that is shared, or an emulated one with a claim, whose loads are brief.
 */
bool probe_has_watch(const struct probe *probe);
/* Ends the claims of dead supervisors, and reads those cards. */
void probe_do_watch(struct probe *probe);
