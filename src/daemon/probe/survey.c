/* Which cards there are. They are listed at every round, and their wiring is traced when the list changes. */
#include "daemon/probe/probe.h"
#include "lib/base/host.h"
#include "lib/base/sysfs.h"
#include "lib/gpu/pci.h"
#include "lib/model/cluster.h"

static bool enter_named(struct probe *probe, const char *name)
{
    for (size_t i = 0; i < probe->setup->n_skipped; i++)
        if (streq(probe->setup->skipped[i], name))
            return false;
    if (probe->agent)
        channel_send(&probe->agent->channel, MESSAGE(BUSY, busy, (char *)name));
    return true;
}

bool probe_enter(struct probe *probe, const struct vendor *vendor, const struct card *card)
{
    SCOPED(arena, arena);
    return enter_named(probe, card ? arena_printf(&arena, "%s card %zu", vendor->name, card->index) : vendor->name);
}

const struct card *card_find(const struct probe *probe, const char *uuid)
{
    VEC_EACH (card, &probe->cards)
        if (streq(card->found->uuid, uuid))
            return card;
    return NULL;
}

static void drop_cards(struct probe *probe)
{
    VEC_FREE(&probe->cards);
    arena_done(&probe->card_arena);
}

static void close_vendor(struct probe *probe, size_t slot)
{
    if (probe->open[slot] && probe->open[slot]->close && probe_enter(probe, probe->open[slot], NULL))
        probe->open[slot]->close();
    probe->open[slot] = NULL;
    buf_resize(&probe->card_names, 0);
}

void survey_close(struct probe *probe)
{
    for (size_t slot = 0; slot < MAX_VENDORS; slot++)
        close_vendor(probe, slot);
    drop_cards(probe);
}

static void note_silence(struct probe *probe, const char *name)
{
    probe->partial = true;
    buf_printf(&probe->notes, "%s did not answer, and will be tried again\n", name);
}

static void add_cards(struct probe *probe, const struct vendor *vendor, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        size_t before = probe->cards.count;
        if (!probe_enter(probe, vendor, &(struct card){.index = index}) ||
            !vendor->identify(index, &probe->card_arena, &probe->cards))
            note_silence(probe, arena_printf(&probe->card_arena, "%s card %zu", vendor->name, index));
        probe->has_gaps |= probe->cards.count == before;
    }
}

/* Returns whether the vendor's cards are accounted for. */
static bool list_vendor(struct probe *probe, size_t slot, const struct vendor *vendor)
{
    struct error err;
    if (!probe_enter(probe, vendor, NULL)) {
        note_silence(probe, vendor->name);
        return true;
    }
    enum presence presence = probe->open[slot] ? VENDOR_OPEN : vendor->open(&err);
    probe->partial |= presence == VENDOR_BROKEN;
    if (presence == VENDOR_BROKEN || (presence == VENDOR_ABSENT && strcaseeq(probe->ledger->detect, vendor->name)))
        buf_printf(&probe->notes, "%s cannot be used: %s\n", vendor->name, err.text);
    if (presence != VENDOR_OPEN)
        return presence == VENDOR_BROKEN;
    probe->open[slot] = vendor;
    size_t count = vendor->count();
    if (count == SIZE_MAX)
        note_silence(probe, vendor->name);
    else
        add_cards(probe, vendor, count);
    if (!count || count == SIZE_MAX) /* so that it looks again next time */
        close_vendor(probe, slot);
    return count;
}

static void list_cards(struct probe *probe)
{
    const NodeSetup *setup = probe->setup;
    const char *detect = probe->ledger->detect;
    bool all = !*detect || strcaseeq(detect, "full");
    if (setup->emulated) {
        emulated_provide(probe->dir, setup->emulated_uuids, setup->n_emulated_uuids);
        list_vendor(probe, 0, &emulated_vendor);
        return;
    }
    bool listed = (all || strcaseeq(detect, "nvml")) && list_vendor(probe, 0, &nvml_vendor);
    if (!listed && (all || list_has_ignoring_case("nvml,nvidia", detect)) &&
        list_vendor(probe, 1, &nvidia_files_vendor) && all && !probe->partial)
        buf_puts(&probe->notes, "without libnvidia-ml.so.1, the GPUs' links, clocks, health and use are unknown\n");
    if (all || strcaseeq(detect, "rsmi"))
        list_vendor(probe, 2, &amd_vendor);
}

static int by_address(const void *a, const void *b)
{
    const struct card *x = a, *y = b;
    int order = COMPARE(x->found->vendor, y->found->vendor);
    if (!order)
        order = strcmp(x->found->pci, y->found->pci);
    if (!order)
        order = COMPARE(x->index, y->index);
    if (order)
        return order;
    return text_compare_natural(x->found->n_files ? x->found->files[x->found->n_files - 1] : "",
                                y->found->n_files ? y->found->files[y->found->n_files - 1] : "");
}

static void trace_wiring(struct probe *probe, struct card *card)
{
    FoundGpu *found = card->found;
    size_t count = probe->cards.count;
    found->links = ARENA_NEW(&probe->card_arena, uint32_t, found->n_links = count);
    found->paths = ARENA_NEW(&probe->card_arena, Path, found->n_paths = count);
    pci_locate(&probe->card_arena, found);
    for (size_t i = 0; i < count; i++)
        if (probe->cards.items[i].found != found)
            found->paths[i] = pci_path_between(found->pci, probe->cards.items[i].found->pci);
    if (card->vendor->wire && probe_enter(probe, card->vendor, card))
        card->vendor->wire(&probe->cards, card, &probe->card_arena);
}

static void describe(struct probe *probe)
{
    Hardware hardware = HARDWARE__INIT;
    hardware.source = "detection";
    hardware.detected = hardware.links_known = true;
    hardware.partial = probe->partial;
    hardware.has_gaps = probe->has_gaps;
    hardware.detect = probe->ledger->detect;
    hardware.threads = probe->machine.threads;
    hardware.mem_mb = machine_memory_mb();
    hardware.n_threads = probe->machine.thread_count;
    hardware.gpus = ARENA_NEW(&probe->card_arena, FoundGpu *, probe->cards.count);
    VEC_EACH (card, &probe->cards) {
        trace_wiring(probe, card);
        hardware.gpus[hardware.n_gpus++] = card->found;
        hardware.links_known &= card->vendor->wire != NULL;
    }
    record_free(probe->hardware);
    probe->hardware = record_clone(&hardware);
    probe->hardware_is_news = true;
}

/* The old way of detecting is kept for as long as it is needed to undo a setting. */
static void follow_setup(struct probe *probe)
{
    Ledger *ledger = probe->ledger;
    if (streq(ledger->detect, probe->setup->detect))
        return;
    for (size_t i = 0; i < ledger->n_cards; i++)
        if (undo_has_changes(ledger->cards[i]->undo))
            return;
    survey_close(probe);
    record_set_text(&ledger->detect, probe->setup->detect);
    for (size_t i = 0; i < ledger->n_claims; i++)
        ledger->claims[i]->seen = 0;
}

void survey_take(struct probe *probe)
{
    SCOPED(buf, names);
    follow_setup(probe);
    drop_cards(probe);
    buf_resize(&probe->notes, 0);
    probe->partial = probe->has_gaps = false;
    list_cards(probe);
    VEC_SORT(&probe->cards, by_address);
    probe->cards.count = MIN(probe->cards.count, NODE_MAX_GPUS);
    buf_printf(&names, "%d %d", probe->partial, probe->has_gaps);
    VEC_EACH (card, &probe->cards)
        buf_printf(&names, " %s %s %s", card->vendor->name, card->found->uuid,
                   card->found->n_files ? card->found->files[0] : "");
    if (probe->setup->emulated || streq(names.data, buf_text(&probe->card_names)))
        return;
    describe(probe);
    buf_resize(&probe->card_names, 0);
    buf_puts(&probe->card_names, names.data);
}
