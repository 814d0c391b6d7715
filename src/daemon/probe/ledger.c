/* No setting outlasts a boot, so the ledger need not reach the disk before one is made. */
#include <errno.h>
#include <unistd.h>

#include "daemon/probe/probe.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/statedir/paths.h"

static bool is_whole(const Ledger *ledger)
{
    bool whole = true;
    for (size_t i = 0; i < ledger->n_cards; i++)
        whole &= ledger->cards[i]->reading && ledger->cards[i]->undo && ledger->cards[i]->applied;
    for (size_t i = 0; i < ledger->n_claims; i++)
        whole &= ledger->claims[i]->claim && ledger->claims[i]->n_uses == ledger->claims[i]->claim->n_gpus;
    return whole;
}

void ledger_load(struct probe *probe)
{
    SCOPED(arena, arena);
    SCOPED(buf, bytes);
    const char *boot_id = machine_boot_id(&arena);
    if (file_read(path_join(&arena, probe->dir, "probe.ledger"), LARGEST_MESSAGE, &bytes))
        probe->ledger = record_unpack(&ledger__descriptor, NULL, buf_text(&bytes), bytes.size);
    if (probe->ledger && streq(probe->ledger->boot_id, boot_id) && is_whole(probe->ledger))
        return;
    record_free(probe->ledger);
    probe->ledger = record_new(&ledger__descriptor);
    record_set_text(&probe->ledger->boot_id, boot_id);
}

bool undo_has_changes(const Undo *undo)
{
    return undo->core_lock || undo->memory_lock || undo->application_core_mhz || *undo->mode || undo->power_mw;
}

/* For `berth down`, which has nobody left to ask. */
static void name_changed_cards(struct probe *probe)
{
    SCOPED(arena, arena);
    SCOPED(buf, names);
    const char *path = state_changed_gpus_file(&arena, probe->dir);
    for (size_t i = 0; i < probe->ledger->n_cards; i++)
        if (undo_has_changes(probe->ledger->cards[i]->undo))
            buf_printf(&names, "%s%s", names.size ? ", " : "", probe->ledger->cards[i]->reading->uuid);
    if (probe->changed.data && streq(buf_text(&names), probe->changed.data))
        return;
    if (names.size)
        file_replace(path, names.data, 0644);
    else
        unlink(path);
    buf_resize(&probe->changed, 0);
    buf_reserve(&probe->changed, 1);
    buf_puts(&probe->changed, buf_text(&names));
}

bool ledger_save(struct probe *probe, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, bytes);
    const char *path = path_join(&arena, probe->dir, "probe.ledger");
    name_changed_cards(probe);
    record_pack(&bytes, probe->ledger);
    if (!file_replace_bytes(path, bytes.data, bytes.size, 0600))
        return FAIL(err, "the change cannot be recorded in %s: %s", path, strerror(errno));
    return true;
}

CardRecord *ledger_card(struct probe *probe, const char *uuid)
{
    for (size_t i = 0; i < probe->ledger->n_cards; i++)
        if (streq(probe->ledger->cards[i]->reading->uuid, uuid))
            return probe->ledger->cards[i];
    CardRecord *record = record_new(&card_record__descriptor);
    record->reading = record_new(&gpu_reading__descriptor);
    record->undo = record_new(&undo__descriptor);
    record->tuning = record_new(&tuning__descriptor);
    record->applied = record_new(&gpu_use__descriptor);
    record_set_text(&record->reading->uuid, uuid);
    RECORD_APPEND(probe->ledger, cards, record);
    return record;
}

int claim_find_gpu(const ClaimRecord *claim, const char *uuid)
{
    for (size_t i = 0; i < claim->claim->n_gpus; i++)
        if (streq(claim->claim->gpus[i]->uuid, uuid))
            return (int)i;
    return -1;
}
