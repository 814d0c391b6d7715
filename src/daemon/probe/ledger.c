#include "daemon/probe/ledger.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/model/tenancy.h"
#include "lib/statedir/paths.h"
#include "lib/wire/channel.h"

struct ledger {
    const char *dir;
    Ledger *record;
    char *changed_cards; /* the text of the file that names the cards with settings; NULL until it is written */
};

static bool is_whole(const Ledger *record)
{
    for (size_t i = 0; i < record->n_cards; i++) {
        const CardRecord *card = record->cards[i];
        if (!card->reading || !card->undo || !card->applied)
            return false;
    }
    for (size_t i = 0; i < record->n_claims; i++) {
        const ClaimRecord *claim = record->claims[i];
        if (!claim->claim || claim->n_uses != claim->claim->n_gpus)
            return false;
    }
    return true;
}

/* NULL unless the file is whole and of this boot. */
static Ledger *read_record(const char *dir, const char *boot_id)
{
    SCOPED(arena, arena);
    SCOPED(buf, bytes);
    if (!file_read(state_probe_ledger(&arena, dir), LARGEST_MESSAGE, &bytes))
        return NULL;
    Ledger *record = record_unpack(&ledger__descriptor, NULL, buf_text(&bytes), bytes.size);
    if (record && streq(record->boot_id, boot_id) && is_whole(record))
        return record;
    record_free(record);
    return NULL;
}

struct ledger *ledger_open(const char *dir)
{
    SCOPED(arena, arena);
    const char *boot_id = machine_boot_id(&arena);
    struct ledger *ledger = xcalloc(1, sizeof(*ledger));
    ledger->dir = dir;
    if (dir)
        ledger->record = read_record(dir, boot_id);
    if (!ledger->record) {
        ledger->record = record_new(&ledger__descriptor);
        record_set_text(&ledger->record->boot_id, boot_id);
    }
    /* A card that nobody has had open may have forgotten its settings, so they are made again. Its driver may
     * be another by now, so its limit is tried again too. */
    for (size_t i = 0; i < ledger->record->n_cards; i++) {
        CardRecord *card = ledger->record->cards[i];
        if (card->trial)
            record_set_text(&card->trial->terms, "");
        if (undo_has_changes(card->undo)) {
            record_free(card->tuning);
            card->tuning = NULL;
        }
    }
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    record_free(ledger->record);
    free(ledger->changed_cards);
    free(ledger);
}

bool undo_has_changes(const Undo *undo)
{
    return undo->core_lock || undo->memory_lock || undo->application_core_mhz || *undo->mode || undo->power_mw;
}

/* For `berth down`, which has nobody left to ask. */
static void name_changed_cards(struct ledger *ledger)
{
    SCOPED(arena, arena);
    SCOPED(buf, names);
    for (size_t i = 0; i < ledger->record->n_cards; i++) {
        const CardRecord *card = ledger->record->cards[i];
        if (undo_has_changes(card->undo)) {
            buf_separate(&names, ", ");
            buf_puts(&names, card->reading->uuid);
        }
    }
    if (ledger->changed_cards && streq(buf_text(&names), ledger->changed_cards))
        return;

    const char *path = state_changed_gpus_file(&arena, ledger->dir);
    if (names.size)
        file_replace(path, names.data, 0644);
    else
        unlink(path);
    free(ledger->changed_cards);
    ledger->changed_cards = xstrdup(buf_text(&names));
}

bool ledger_save(struct ledger *ledger, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, bytes);
    assert(ledger->dir);
    const char *path = state_probe_ledger(&arena, ledger->dir);
    name_changed_cards(ledger);
    record_pack(&bytes, ledger->record);
    if (!file_replace_bytes(path, bytes.data, bytes.size, 0600))
        return FAIL(err, "the change cannot be recorded in %s: %s", path, strerror(errno));
    return true;
}

CardRecord *ledger_card(struct ledger *ledger, const char *uuid)
{
    for (size_t i = 0; i < ledger->record->n_cards; i++)
        if (streq(ledger->record->cards[i]->reading->uuid, uuid))
            return ledger->record->cards[i];

    CardRecord *card = record_new(&card_record__descriptor);
    card->reading = record_new(&gpu_reading__descriptor);
    card->undo = record_new(&undo__descriptor);
    card->tuning = record_new(&tuning__descriptor);
    card->applied = record_new(&gpu_use__descriptor);
    record_set_text(&card->reading->uuid, uuid);
    RECORD_APPEND(ledger->record, cards, card);
    return card;
}

size_t ledger_card_count(const struct ledger *ledger)
{
    return ledger->record->n_cards;
}

CardRecord *ledger_card_at(const struct ledger *ledger, size_t index)
{
    assert(index < ledger->record->n_cards);
    return ledger->record->cards[index];
}

size_t ledger_claim_count(const struct ledger *ledger)
{
    return ledger->record->n_claims;
}

ClaimRecord *ledger_claim(const struct ledger *ledger, size_t index)
{
    assert(index < ledger->record->n_claims);
    return ledger->record->claims[index];
}

void ledger_add_claim(struct ledger *ledger, ClaimRecord *claim)
{
    assert(claim->n_uses == claim->claim->n_gpus);
    RECORD_APPEND(ledger->record, claims, claim);
}

ClaimRecord *ledger_remove_claim(struct ledger *ledger, size_t index)
{
    Ledger *record = ledger->record;
    ClaimRecord *claim = ledger_claim(ledger, index);
    record->n_claims--;
    memmove(record->claims + index, record->claims + index + 1, (record->n_claims - index) * sizeof(ClaimRecord *));
    return claim;
}

int claim_find_gpu(const ClaimRecord *claim, const char *uuid)
{
    for (size_t i = 0; i < claim->claim->n_gpus; i++)
        if (streq(claim->claim->gpus[i]->uuid, uuid))
            return (int)i;
    return -1;
}

bool claim_shares(const ClaimRecord *claim)
{
    for (size_t i = 0; i < claim->claim->n_gpus; i++)
        if (gpu_is_shared(claim->claim->gpus[i]))
            return true;
    return false;
}

GpuLimit claim_limit(const ClaimRecord *claim, size_t place)
{
    bool has_limit = place < claim->claim->n_limits && claim->claim->gpus[place]->part_mb;
    return has_limit ? claim->claim->limits[place] : GPU_LIMIT__none;
}

bool ledger_has_claim_on(const struct ledger *ledger, const char *uuid)
{
    for (size_t i = 0; i < ledger->record->n_claims; i++)
        if (claim_find_gpu(ledger->record->claims[i], uuid) >= 0)
            return true;
    return false;
}

const char *ledger_detect(const struct ledger *ledger)
{
    return ledger->record->detect;
}

bool ledger_may_change_detect(const struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->record->n_cards; i++)
        if (undo_has_changes(ledger->record->cards[i]->undo))
            return false;
    return true;
}

void ledger_change_detect(struct ledger *ledger, const char *detect)
{
    assert(ledger_may_change_detect(ledger));
    record_set_text(&ledger->record->detect, detect);
    /* A GPU that is no longer looked for has not vanished. */
    for (size_t i = 0; i < ledger->record->n_claims; i++)
        ledger->record->claims[i]->seen = 0;
}

bool ledger_has_had_nvml(const struct ledger *ledger)
{
    return ledger->record->has_had_nvml;
}

void ledger_note_nvml(struct ledger *ledger)
{
    ledger->record->has_had_nvml = true;
}
