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
