#include "daemon/probe/faults.h"

#include <inttypes.h>

#include "daemon/probe/drains.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/model/record.h"
#include "lib/model/tenancy.h"
#include "lib/model/xids.h"

enum { MAX_XIDS = 16, MAX_EVENTS_AT_ONCE = 1000, SAME_BURST_MS = 500, RECURRENCE_MS = 24 * 3600 * 1000 };

/* The first is the likeliest cause. */
static void note_fault(const struct survey *survey, CardRecord *record, const char *fault)
{
    if (!*record->reading->fault && !setup_has_faulted(survey_setup(survey), record->reading->uuid))
        record_set_text(&record->reading->fault, fault);
}

void cards_drop_faults(const struct survey *survey, struct ledger *ledger)
{
    for (size_t i = 0; i < ledger_card_count(ledger); i++) {
        CardRecord *record = ledger_card_at(ledger, i);
        if (!setup_has_faulted(survey_setup(survey), record->reading->uuid))
            continue;
        record_set_text(&record->reading->fault, "");
        record->link_error_ms = 0;
        record->links_up = 0;
    }
}

bool xid_is_recent(const struct survey *survey, int64_t ms)
{
    const NodeSetup *setup = survey_setup(survey);
    return ms && clock_steady_ms() - ms <= ((int64_t)setup->deadline_s + setup->sample_period_s) * 1000;
}

static void keep_with_jobs(struct ledger *ledger, const char *uuid, uint32_t xid)
{
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        ClaimRecord *claim = ledger_claim(ledger, i);
        int place = claim_find_gpu(claim, uuid);
        if (place >= 0 && !gpu_is_shared(claim->claim->gpus[place]) && claim->uses[place]->n_xids < MAX_XIDS)
            RECORD_APPEND(claim->uses[place], xids, xid);
    }
}

static bool is_named(const struct card *card, struct instance instance, enum xid_effect effect)
{
    if (instance.gpu == EVERY_INSTANCE || card->instance.gpu == EVERY_INSTANCE)
        return true;
    /* The compute instances of a GPU instance share its memory. */
    return instance.gpu == card->instance.gpu &&
           (effect >= XID_FAULT || instance.compute == EVERY_INSTANCE || instance.compute == card->instance.compute);
}

static void take_xid(const struct survey *survey, struct ledger *ledger, const struct card *card,
                     const struct card_event *event)
{
    SCOPED(arena, arena);
    CardRecord *record = ledger_card(ledger, card->found->uuid);
    struct xid_rule rule = xid_rule(event->xid, survey_setup(survey)->gpu_xids);
    /* A driver that gives verdicts will say so if the other slices are harmed too. */
    bool spreads = rule.effect == XID_CARD_FAULT && !record->advises;
    if (!spreads && !is_named(card, event->instance, rule.effect))
        return;

    int64_t now = clock_steady_ms();
    int64_t gap_ms = record->link_error_ms ? now - record->link_error_ms : 0;
    bool is_back = rule.effect == XID_LINK_IF_AGAIN && gap_ms > SAME_BURST_MS && gap_ms < RECURRENCE_MS;
    if (rule.effect >= XID_FAULT || is_back) {
        note_fault(
            survey, record,
            arena_printf(&arena, "Xid %u: %s%s", event->xid, rule.meaning, is_back ? ", and not its first" : ""));
        return;
    }
    if (rule.effect == XID_CONTAINED)
        record->contained_ms = now;
    bool is_of_link = rule.effect == XID_LINK || rule.effect == XID_LINK_IF_AGAIN;
    if (is_of_link && (!record->link_error_ms || gap_ms > SAME_BURST_MS)) {
        record->link_error_ms = now;
        record->link_xid = event->xid;
    }
    keep_with_jobs(ledger, card->found->uuid, event->xid);
}

static void take_event(const struct survey *survey, struct ledger *ledger, size_t slot, const struct card_event *event)
{
    const struct cards *cards = survey_recall(survey, slot, event->index);
    if (!cards)
        return;
    VEC_EACH (card, cards) {
        if (event->xid)
            take_xid(survey, ledger, card, event);
        else
            note_fault(survey, ledger_card(ledger, card->found->uuid),
                       "its driver says that it is no longer available");
    }
}

void cards_take_events(struct survey *survey, struct ledger *ledger)
{
    for (size_t slot = 0; slot < MAX_VENDORS; slot++) {
        const struct vendor *vendor = survey_open_vendor(survey, slot);
        struct card_event event;
        if (!vendor || !vendor->next_event || !survey_enter(survey, vendor, NULL))
            continue;
        for (size_t taken = 0; taken < MAX_EVENTS_AT_ONCE && vendor->next_event(&event); taken++)
            take_event(survey, ledger, slot, &event);
    }
}

/* The card also counts the errors that it has contained, and does not announce each of them. */
static void judge_errors(struct survey *survey, struct ledger *ledger, CardRecord *record, uint64_t errors)
{
    SCOPED(arena, arena);
    if (errors > record->errors && !record->recounts) {
        cards_take_events(survey, ledger);
        if (!xid_is_recent(survey, record->contained_ms))
            note_fault(survey, record,
                       arena_printf(&arena, "ECC: %" PRIu64 " memory error(s) could not be corrected",
                                    errors - record->errors));
    }
    record->errors = errors;
    record->recounts = false;
}

/* A link also goes down when the card at its other end is reset, so that alone is no fault. */
static void judge_links(struct survey *survey, struct ledger *ledger, CardRecord *record, uint32_t links_up)
{
    SCOPED(arena, arena);
    uint32_t lost = count_bits(record->links_up & ~links_up);
    if (lost)
        cards_take_events(survey, ledger);
    if (lost && xid_is_recent(survey, record->link_error_ms))
        note_fault(survey, record,
                   arena_printf(&arena, "Xid %u: an NVLink error, with %u of its %u links down", record->link_xid, lost,
                                count_bits(record->links_up)));
    record->links_up = links_up;
}

void card_judge(struct survey *survey, struct ledger *ledger, const struct card *card, const struct observation *seen)
{
    CardRecord *record = ledger_card(ledger, card->found->uuid);
    if (card->is_let_go) {
        record->recounts |= setup_has_faulted(survey_setup(survey), card->found->uuid);
        return;
    }
    if (seen->counts_errors)
        judge_errors(survey, ledger, record, seen->errors);
    judge_links(survey, ledger, record, card->links_up);
    record_set_text(&record->reading->wear, text_or(seen->wear, ""));
    record_set_text(&record->unready, text_or(seen->unready, ""));
    record->needs_restart = seen->needs_restart;
    record->advises = seen->advises;
    if (seen->verdict)
        note_fault(survey, record, seen->verdict);
}
