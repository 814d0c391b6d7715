/* survey: which cards this machine has, by asking each vendor's library.
 *
 * Cards are listed afresh at every survey_take(), since one can vanish or be cut into slices at any time. Their wiring
 * is traced only when the list or the state of a link has changed.
 *
 * Any call on a vendor may hang for ever. So each is announced first, through survey_enter(). The agent then knows what
 * to blame, and names it in the next probe's setup as something to skip. */
#pragma once

#include "daemon/probe/drains.h"
#include "daemon/probe/ledger.h"
#include "lib/gpu/vendor.h"
#include "lib/wire/probe.pb-c.h"

enum { MAX_VENDORS = 3 };

struct survey;

typedef void survey_announcer(void *context, const char *name);

/* It borrows the directory and the ledger. `announce` may be NULL. */
struct survey *survey_new(const char *dir, struct ledger *ledger, survey_announcer *announce, void *context);
void survey_free(struct survey *survey);

/* Copies the setup. No function below survey_setup() may be called before there is one. */
void survey_set_up(struct survey *survey, const NodeSetup *setup);
const NodeSetup *survey_setup(const struct survey *survey);

/* Finds the CPUs, unless they are known. */
bool survey_detect_machine(struct survey *survey, struct error *err);
/* Opens what it can, and lists the cards. Every earlier pointer to a card becomes invalid. Those that have been let go
 * stay so. */
void survey_take(struct survey *survey);
/* Has the next survey_take() open every card. */
void survey_open_all(struct survey *survey);
struct spare_cards survey_spare_cards(const struct survey *survey);
/* Closes the spare cards, and takes a survey. */
void survey_let_go(struct survey *survey);
/* Lets go of the drivers, so that they can be reloaded. */
void survey_close(struct survey *survey);

/* Call before any call on a vendor. `card` may be NULL. False if that call has hung before, and must not be made. */
bool survey_enter(struct survey *survey, const struct vendor *vendor, const struct card *card);

/* In PCI order. */
const struct cards *survey_cards(const struct survey *survey);
/* These two return NULL if there is none. `slot` is below MAX_VENDORS. */
const struct card *survey_find(const struct survey *survey, const char *uuid);
const struct vendor *survey_open_vendor(const struct survey *survey, size_t slot);
/* The card or slices that were last listed at one of that vendor's indexes, even if they have gone; or NULL. */
const struct cards *survey_recall(const struct survey *survey, size_t slot, size_t index);

/* Whether a driver or a card did not answer, and lines about that for the administrator. */
bool survey_is_partial(const struct survey *survey);
const char *survey_notes(const struct survey *survey);
/* Why a vendor's library does not work, or "". */
const char *survey_driver_trouble(const struct survey *survey);
/* Why no program can start on the card just now, or "". */
const char *survey_why_unready(const struct survey *survey, const struct card *card);
/* Whether the limit of one of the claim's cards is no longer what the last survey found. */
bool survey_has_stale_limit(const struct survey *survey, const Claim *claim);
/* Whether this process should make way for one that loads the vendors' libraries anew. While jobs run on a driver that
 * has been updated, only the old library can still watch them. */
bool survey_is_outdated(const struct survey *survey);

/* The machine's hardware, if that or the setup has changed since the last call; or else NULL. */
Hardware *survey_collect_hardware(struct survey *survey);
