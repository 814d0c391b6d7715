/* What is done to all the cards at once. */
#include "daemon/probe/probe.h"

/* Events are taken first, while a card that has just been lost is still known by its handle. */
void probe_do_round(struct probe *probe)
{
    bool all_there = true;
    cards_take_events(probe);
    survey_take(probe);
    claims_sweep(probe, 0);
    VEC_EACH (card, &probe->cards) {
        card_tune(probe, card, 0, NULL);
        all_there &= card_read(probe, card, true);
    }
    if (!all_there)
        survey_take(probe);
}

void probe_done(struct probe *probe)
{
    probe->agent = NULL;
    if (probe->setup)
        survey_close(probe);
    VEC_EACH (caller, &probe->callers) {
        channel_done(&(*caller)->channel);
        free(*caller);
    }
    VEC_FREE(&probe->callers);
    record_free(probe->setup);
    record_free(probe->ledger);
    record_free(probe->hardware);
    buf_done(&probe->notes);
    buf_done(&probe->card_names);
    buf_done(&probe->told);
    buf_done(&probe->changed);
    arena_done(&probe->arena);
}
