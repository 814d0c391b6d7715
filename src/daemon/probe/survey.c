#include "daemon/probe/survey.h"

#include "lib/base/host.h"
#include "lib/gpu/amd.h"
#include "lib/gpu/emulated.h"
#include "lib/gpu/machine.h"
#include "lib/gpu/nvidia_files.h"
#include "lib/gpu/nvml.h"
#include "lib/gpu/pci.h"
#include "lib/model/cluster.h"
#include "lib/model/record.h"

enum vendor_slot { SLOT_NVML, SLOT_NVIDIA_FILES, SLOT_AMD, SLOT_EMULATED = SLOT_NVML };

struct survey {
    const char *dir;
    struct ledger *ledger;
    survey_announcer *announce;
    void *context;
    NodeSetup *setup; /* on the heap */

    struct arena machine_arena;
    struct machine machine;
    const struct vendor *open[MAX_VENDORS];

    /* What the last survey_take() found. */
    struct arena card_arena;
    struct cards cards;
    struct buf notes;
    bool partial, has_gaps;

    Hardware *hardware;    /* on the heap */
    struct buf card_names; /* of the cards that `hardware` describes */
    bool hardware_is_news;
};

struct survey *survey_new(const char *dir, struct ledger *ledger, survey_announcer *announce, void *context)
{
    struct survey *survey = xcalloc(1, sizeof(*survey));
    *survey = (struct survey){.dir = dir, .ledger = ledger, .announce = announce, .context = context};
    return survey;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    survey->announce = NULL;
    survey_close(survey);
    record_free(survey->setup);
    record_free(survey->hardware);
    buf_done(&survey->notes);
    buf_done(&survey->card_names);
    arena_done(&survey->machine_arena);
    free(survey);
}

void survey_set_up(struct survey *survey, const NodeSetup *setup)
{
    record_free(survey->setup);
    survey->setup = record_clone(setup);
    survey->hardware_is_news = true;
}

const NodeSetup *survey_setup(const struct survey *survey)
{
    return survey->setup;
}

bool survey_detect_machine(struct survey *survey, struct error *err)
{
    if (survey->machine.thread_count)
        return true;
    return machine_detect(&survey->machine, &survey->machine_arena, err);
}

const struct cards *survey_cards(const struct survey *survey)
{
    return &survey->cards;
}

const struct vendor *survey_open_vendor(const struct survey *survey, size_t slot)
{
    return survey->open[slot];
}

bool survey_is_partial(const struct survey *survey)
{
    return survey->partial;
}

const char *survey_notes(const struct survey *survey)
{
    return buf_text(&survey->notes);
}

Hardware *survey_collect_hardware(struct survey *survey)
{
    if (!survey->hardware_is_news)
        return NULL;
    survey->hardware_is_news = false;
    return survey->hardware;
}

static bool enter_named(struct survey *survey, const char *name)
{
    for (size_t i = 0; i < survey->setup->n_skipped; i++)
        if (streq(survey->setup->skipped[i], name))
            return false;
    if (survey->announce)
        survey->announce(survey->context, name);
    return true;
}

bool survey_enter(struct survey *survey, const struct vendor *vendor, const struct card *card)
{
    SCOPED(arena, arena);
    return enter_named(survey, card ? arena_printf(&arena, "%s card %zu", vendor->name, card->index) : vendor->name);
}

const struct card *survey_find(const struct survey *survey, const char *uuid)
{
    VEC_EACH (card, &survey->cards)
        if (streq(card->found->uuid, uuid))
            return card;
    return NULL;
}

static void drop_cards(struct survey *survey)
{
    VEC_FREE(&survey->cards);
    arena_done(&survey->card_arena);
}

static void close_vendor(struct survey *survey, size_t slot)
{
    if (survey->open[slot] && survey->open[slot]->close && survey_enter(survey, survey->open[slot], NULL))
        survey->open[slot]->close();
    survey->open[slot] = NULL;
    buf_resize(&survey->card_names, 0);
}

void survey_close(struct survey *survey)
{
    for (size_t slot = 0; slot < MAX_VENDORS; slot++)
        close_vendor(survey, slot);
    drop_cards(survey);
}

static void note_silence(struct survey *survey, const char *name)
{
    survey->partial = true;
    buf_printf(&survey->notes, "%s did not answer, and will be tried again\n", name);
}

static void add_cards(struct survey *survey, const struct vendor *vendor, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        size_t before = survey->cards.count;
        if (!survey_enter(survey, vendor, &(struct card){.index = index}) ||
            !vendor->identify(index, &survey->card_arena, &survey->cards))
            note_silence(survey, arena_printf(&survey->card_arena, "%s card %zu", vendor->name, index));
        if (survey->cards.count == before)
            survey->has_gaps = true;
    }
}

/* Returns whether the vendor's cards are accounted for. */
static bool list_vendor(struct survey *survey, size_t slot, const struct vendor *vendor)
{
    struct error err;
    if (!survey_enter(survey, vendor, NULL)) {
        note_silence(survey, vendor->name);
        return true;
    }
    enum presence presence = survey->open[slot] ? VENDOR_OPEN : vendor->open(&err);
    if (presence == VENDOR_BROKEN)
        survey->partial = true;
    if (presence == VENDOR_BROKEN ||
        (presence == VENDOR_ABSENT && strcaseeq(ledger_detect(survey->ledger), vendor->name)))
        buf_printf(&survey->notes, "%s cannot be used: %s\n", vendor->name, err.text);
    if (presence != VENDOR_OPEN)
        return presence == VENDOR_BROKEN;
    survey->open[slot] = vendor;
    size_t count = vendor->count();
    if (count == SIZE_MAX)
        note_silence(survey, vendor->name);
    else
        add_cards(survey, vendor, count);
    if (!count || count == SIZE_MAX) /* so that it looks again next time */
        close_vendor(survey, slot);
    return count != 0;
}

static void list_cards(struct survey *survey)
{
    const NodeSetup *setup = survey->setup;
    if (setup->emulated) {
        emulated_provide(survey->dir, setup->emulated_uuids, setup->n_emulated_uuids);
        list_vendor(survey, SLOT_EMULATED, &emulated_vendor);
        return;
    }

    enum auto_detect detect = auto_detect_parse(ledger_detect(survey->ledger));
    bool all = detect == DETECT_NOT_SET || detect == DETECT_FULL;
    bool has_nvml = false;
    if (all || detect == DETECT_NVML)
        has_nvml = list_vendor(survey, SLOT_NVML, &nvml_vendor);
    if (!has_nvml && (all || detect == DETECT_NVML || detect == DETECT_NVIDIA)) {
        bool has_files = list_vendor(survey, SLOT_NVIDIA_FILES, &nvidia_files_vendor);
        if (has_files && all && !survey->partial)
            buf_puts(&survey->notes,
                     "without libnvidia-ml.so.1, the GPUs' links, clocks, health and use are unknown\n");
    }
    if (all || detect == DETECT_RSMI)
        list_vendor(survey, SLOT_AMD, &amd_vendor);
}

static const char *last_file(const FoundGpu *found)
{
    return found->n_files ? found->files[found->n_files - 1] : "";
}

/* Slices of one card differ only in their last file. */
static int by_address(const void *a, const void *b)
{
    const struct card *x = a, *y = b;
    int order = COMPARE(x->found->vendor, y->found->vendor);
    if (!order)
        order = strcmp(x->found->pci, y->found->pci);
    if (!order)
        order = COMPARE(x->index, y->index);
    if (!order)
        order = text_compare_natural(last_file(x->found), last_file(y->found));
    return order;
}

static void trace_wiring(struct survey *survey, struct card *card)
{
    FoundGpu *found = card->found;
    size_t count = survey->cards.count;
    found->links = ARENA_NEW(&survey->card_arena, uint32_t, count);
    found->n_links = count;
    found->paths = ARENA_NEW(&survey->card_arena, Path, count);
    found->n_paths = count;
    pci_locate(&survey->card_arena, found);
    for (size_t i = 0; i < count; i++)
        if (survey->cards.items[i].found != found)
            found->paths[i] = pci_path_between(found->pci, survey->cards.items[i].found->pci);
    if (card->vendor->wire && survey_enter(survey, card->vendor, card))
        card->vendor->wire(&survey->cards, card, &survey->card_arena);
}

static void describe(struct survey *survey)
{
    Hardware hardware = HARDWARE__INIT;
    hardware.source = "detection";
    hardware.detected = hardware.links_known = true;
    hardware.partial = survey->partial;
    hardware.has_gaps = survey->has_gaps;
    hardware.detect = (char *)ledger_detect(survey->ledger);
    hardware.threads = survey->machine.threads;
    hardware.mem_mb = machine_memory_mb();
    hardware.n_threads = survey->machine.thread_count;
    hardware.gpus = ARENA_NEW(&survey->card_arena, FoundGpu *, survey->cards.count);
    VEC_EACH (card, &survey->cards) {
        trace_wiring(survey, card);
        hardware.gpus[hardware.n_gpus++] = card->found;
        if (!card->vendor->wire)
            hardware.links_known = false;
    }
    record_free(survey->hardware);
    survey->hardware = record_clone(&hardware);
    survey->hardware_is_news = true;
}

/* The old way of detecting is kept for as long as it is needed to undo a setting. */
static void follow_setup(struct survey *survey)
{
    if (streq(ledger_detect(survey->ledger), survey->setup->detect) || !ledger_may_change_detect(survey->ledger))
        return;
    survey_close(survey);
    ledger_change_detect(survey->ledger, survey->setup->detect);
}

void survey_take(struct survey *survey)
{
    SCOPED(buf, names);
    follow_setup(survey);
    drop_cards(survey);
    buf_resize(&survey->notes, 0);
    survey->partial = survey->has_gaps = false;
    list_cards(survey);
    VEC_SORT(&survey->cards, by_address);
    survey->cards.count = MIN(survey->cards.count, NODE_MAX_GPUS);
    buf_printf(&names, "%d %d", survey->partial, survey->has_gaps);
    VEC_EACH (card, &survey->cards)
        buf_printf(&names, " %s %s %s", card->vendor->name, card->found->uuid,
                   card->found->n_files ? card->found->files[0] : "");
    if (survey->setup->emulated || streq(names.data, buf_text(&survey->card_names)))
        return;
    describe(survey);
    buf_resize(&survey->card_names, 0);
    buf_puts(&survey->card_names, names.data);
}
