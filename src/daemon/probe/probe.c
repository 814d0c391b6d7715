#include "daemon/probe/probe.h"

#include "daemon/probe/claims.h"
#include "daemon/probe/faults.h"
#include "daemon/probe/readings.h"
#include "daemon/probe/tuning.h"

struct probe probe_open(const char *dir, survey_announcer *announce, void *context)
{
    struct ledger *ledger = ledger_open(dir);
    return (struct probe){.ledger = ledger, .survey = survey_new(dir, ledger, announce, context)};
}

void probe_done(struct probe *probe)
{
    survey_free(probe->survey);
    ledger_free(probe->ledger);
    *probe = (struct probe){0};
}

void probe_do_round(struct probe *probe)
{
    struct survey *survey = probe->survey;
    struct ledger *ledger = probe->ledger;
    cards_take_events(survey, ledger);
    survey_take(survey);
    claims_sweep(survey, ledger, 0);

    bool all_there = true;
    VEC_EACH (card, survey_cards(survey)) {
        card_tune(survey, ledger, card, 0, NULL);
        if (!card_read(survey, ledger, card, true))
            all_there = false;
    }
    if (!all_there)
        survey_take(survey);
}

static bool is_watched(const struct probe *probe, const ClaimRecord *record)
{
    return survey_setup(probe->survey)->emulated || claim_shares(record);
}

bool probe_has_watch(const struct probe *probe)
{
    for (size_t i = 0; i < ledger_claim_count(probe->ledger); i++)
        if (is_watched(probe, ledger_claim(probe->ledger, i)))
            return true;
    return false;
}

static bool has_watched_claim(const struct probe *probe, const struct card *card)
{
    for (size_t i = 0; i < ledger_claim_count(probe->ledger); i++) {
        const ClaimRecord *record = ledger_claim(probe->ledger, i);
        if (claim_find_gpu(record, card->found->uuid) >= 0 && is_watched(probe, record))
            return true;
    }
    return false;
}

void probe_do_watch(struct probe *probe)
{
    bool all_there = true;
    claims_sweep(probe->survey, probe->ledger, 0);
    VEC_EACH (card, survey_cards(probe->survey))
        if (has_watched_claim(probe, card) && !card_read(probe->survey, probe->ledger, card, true))
            all_there = false;
    if (!all_there)
        survey_take(probe->survey);
}
