/* The GPU probe: the only process that calls a vendor's library. It finds the node's hardware, sets and restores
 * clocks, and watches health and use. It outlives the agent for as long as a job has a GPU. */
#pragma once

#include <sys/types.h>

#include "daemon/probe/ledger.pb-c.h"
#include "lib/gpu/machine.h"
#include "lib/gpu/vendor.h"
#include "lib/model/job.h"
#include "lib/wire/channel.h"

enum { MAX_VENDORS = 3 };

struct caller {
    struct channel channel;
    pid_t pid;
};

struct probe {
    struct arena arena;
    const char *dir;
    struct machine machine;
    NodeSetup *setup; /* on the heap; NULL until the agent has sent one */
    Ledger *ledger;   /* on the heap */

    const struct vendor *open[MAX_VENDORS];
    struct arena card_arena;
    struct cards cards;
    struct buf notes, card_names;
    bool partial, has_gaps;
    struct buf changed; /* the text of the file that names the cards with settings */
    Hardware *hardware; /* on the heap */

    VEC(struct caller *) callers;
    struct caller *agent;
    bool hardware_is_news;
    struct buf told; /* what the agent has heard that bears on placing jobs */
    uint64_t sample;
};

/* ---- serve.c ---- */

int probe_serve(const char *dir, int listener);
int probe_describe(void);

/* ---- probe.c ---- */

/* Lists the cards, gives each the settings that it should have, and reads it. */
void probe_do_round(struct probe *probe);
void probe_done(struct probe *probe);

/* ---- config.c ---- */

int probe_write_config(const char *dir, bool emulate);

/* ---- survey.c ---- */

/* Tells the agent what is about to be called on, so that it knows what to blame. False if that has hung before. */
bool probe_enter(struct probe *probe, const struct vendor *vendor, const struct card *card);
/* Opens what it can, and lists the cards afresh. */
void survey_take(struct probe *probe);
void survey_close(struct probe *probe);
const struct card *card_find(const struct probe *probe, const char *uuid);

/* ---- ledger.c ---- */

void ledger_load(struct probe *probe);
bool ledger_save(struct probe *probe, struct error *err);
bool undo_has_changes(const Undo *undo);
/* Made if there is none. */
CardRecord *ledger_card(struct probe *probe, const char *uuid);
/* The claim's place for the GPU, or -1. */
int claim_find_gpu(const ClaimRecord *claim, const char *uuid);

/* ---- readings.c ---- */

/* Reads a card and adds to its claims' totals. A reading at a job's start or end says nothing of its utilisation.
 * False if the card has gone. */
bool card_read(struct probe *probe, const struct card *card, bool typical);
void cards_take_events(struct probe *probe);
/* Forgets the faults that have been acted on. */
void cards_drop_faults(struct probe *probe);

/* ---- tuning.c ---- */

/* What could not be done as asked, and to which GPUs. */
struct complaint {
    const char *text;
    struct numbers gpus;
};

struct complaints {
    struct arena arena;
    VEC(struct complaint) list;
};

void complaints_done(struct complaints *complaints);
void complaints_add(struct complaints *complaints, uint32_t gpu, const char *format, ...) PRINTF(3, 4);
void complaints_format(struct buf *out, const struct complaints *complaints);
/* Gives the card the settings of its newest claim that has any, or else restores it. `complaints` may be NULL. */
void card_tune(struct probe *probe, const struct card *card, uint32_t index, struct complaints *complaints);

/* ---- claims.c ---- */

/* Fills in the answer, from the arena. */
void claim_handle(struct probe *probe, pid_t pid, const Claim *claim, struct arena *arena, ClaimAnswer *answer);
/* Ends the claims of supervisors that have gone, and of `pid` if that is not 0. */
void claims_sweep(struct probe *probe, pid_t pid);
