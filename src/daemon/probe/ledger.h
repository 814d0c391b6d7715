/* ledger: what the probe keeps on disk, so that the next probe can carry on where a killed one stopped.
 *
 * It has a record for each card, with its last reading and what is needed to undo its settings, and one for each claim,
 * which is a job's or a step's hold on some GPUs. Changes are made in memory and written by ledger_save(). A setting
 * must be saved before it is made. No setting outlasts a boot, so the file is not flushed, and counts only in the boot
 * that wrote it. */
#pragma once

#include "daemon/probe/ledger.pb-c.h"
#include "lib/base/error.h"

struct ledger;

/* Starts empty if the node's directory has no ledger of this boot. With a NULL `dir` it must never be saved. */
struct ledger *ledger_open(const char *dir);
void ledger_free(struct ledger *ledger);
bool ledger_save(struct ledger *ledger, struct error *err);

/* Made if there is none. It lasts as long as the ledger. */
CardRecord *ledger_card(struct ledger *ledger, const char *uuid);
size_t ledger_card_count(const struct ledger *ledger);
CardRecord *ledger_card_at(const struct ledger *ledger, size_t index);
bool undo_has_changes(const Undo *undo);

/* Claims are in order of age, the oldest first. The ledger takes over a heap record, and gives it back on removal. */
size_t ledger_claim_count(const struct ledger *ledger);
ClaimRecord *ledger_claim(const struct ledger *ledger, size_t index);
void ledger_add_claim(struct ledger *ledger, ClaimRecord *claim);
ClaimRecord *ledger_remove_claim(struct ledger *ledger, size_t index);
bool ledger_has_claim_on(const struct ledger *ledger, const char *uuid);
/* The claim's place for the GPU, or -1. */
int claim_find_gpu(const ClaimRecord *claim, const char *uuid);
/* Whether it has only a part of some GPU. */
bool claim_shares(const ClaimRecord *claim);
/* What is to hold the claim to its part of the GPU at that place; `none` if it has no part of a known size. */
GpuLimit claim_limit(const ClaimRecord *claim, size_t place);

/* The AutoDetect under which the cards were found. It cannot change while it is needed to undo a setting. */
const char *ledger_detect(const struct ledger *ledger);
bool ledger_may_change_detect(const struct ledger *ledger);
void ledger_change_detect(struct ledger *ledger, const char *detect);

/* Whether NVIDIA's library has listed a card in this boot. */
bool ledger_has_had_nvml(const struct ledger *ledger);
void ledger_note_nvml(struct ledger *ledger);
