#include "daemon/probe/survey.h"

#include <fcntl.h>
#include <unistd.h>

#include "daemon/probe/card_limits.h"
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
    struct known_cards known[MAX_VENDORS];
    struct numbers held_files;    /* descriptors that keep cards started while their library is being opened */
    bool has_failed[MAX_VENDORS]; /* to open, when it was last tried */
    bool opens_all;

    /* What the last survey_take() found. */
    struct arena card_arena;
    struct cards cards;
    struct buf notes, driver_trouble;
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
    for (size_t slot = 0; slot < MAX_VENDORS; slot++)
        known_cards_done(&survey->known[slot]);
    buf_done(&survey->notes);
    buf_done(&survey->driver_trouble);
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

const char *survey_driver_trouble(const struct survey *survey)
{
    return buf_text(&survey->driver_trouble);
}

const struct cards *survey_recall(const struct survey *survey, size_t slot, size_t index)
{
    return index < survey->known[slot].count ? &survey->known[slot].items[index].cards : NULL;
}

const char *survey_why_unready(const struct survey *survey, const struct card *card)
{
    if (card->vendor->check_library && card->vendor->check_library() == LIBRARY_UPDATED)
        return "its driver has been updated, and no longer matches the one that is loaded; reload it or restart the "
               "machine";
    return ledger_card(survey->ledger, card->found->uuid)->unready;
}

bool survey_is_outdated(const struct survey *survey)
{
    enum library_change change = nvml_vendor.check_library();
    bool watches_jobs = survey->open[SLOT_NVML] == &nvml_vendor && ledger_claim_count(survey->ledger);
    return change == LIBRARY_REINSTALLED || (change == LIBRARY_UPDATED && !watches_jobs);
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
    VEC_EACH (known, &survey->known[slot])
        known->is_held = false;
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

static enum card_need need_of(const struct survey *survey, size_t slot, size_t index)
{
    return drains_need(&survey->known[slot], index, survey->setup, survey->ledger);
}

/* False if the call has hung before. */
static bool add_card(struct survey *survey, size_t slot, size_t index)
{
    const struct vendor *vendor = survey->open[slot];
    struct known_card *known = &survey->known[slot].items[index];
    if (!survey_enter(survey, vendor, &(struct card){.index = index}))
        return false;
    if (!survey->opens_all && !known->is_held && need_of(survey, slot, index) != CARD_IN_USE)
        known_card_recall(known, &survey->card_arena, &survey->cards);
    else
        known_card_ask(known, vendor, index, &survey->card_arena, &survey->cards);
    return true;
}

static void add_cards(struct survey *survey, size_t slot, size_t count)
{
    const struct vendor *vendor = survey->open[slot];
    bool *has_hung = ARENA_NEW(&survey->card_arena, bool, count);
    known_cards_set_count(&survey->known[slot], count);
    for (size_t index = 0; index < count; index++) {
        size_t before = survey->cards.count;
        has_hung[index] = !add_card(survey, slot, index);
        survey->has_gaps |= survey->cards.count == before;
    }

    known_cards_excuse_silence(&survey->known[slot]);
    for (size_t index = 0; index < count; index++) {
        const struct known_card *known = &survey->known[slot].items[index];
        bool is_lost = vendor->silence_is_loss && known_card_is_lost(known, survey->setup->deadline_s);
        if (has_hung[index] || (known->is_silent && !is_lost))
            note_silence(survey, arena_printf(&survey->card_arena, "%s card %zu", vendor->name, index));
        known_card_advise(known, need_of(survey, slot, index), &survey->notes);
    }
}

/* Without persistence mode, a card takes seconds to start when it is first opened, and loses its settings when it is
 * last closed. Opened here, each has a deadline to itself, and keeps its settings while its library is reopened. */
static void hold_files(struct survey *survey, size_t slot, const struct vendor *vendor)
{
    SCOPED(arena, arena);
    SCOPED(words, files);
    if (vendor->list_files)
        vendor->list_files(&arena, &files);
    VEC_EACH (file, &files) {
        if (drains_spare_file(&survey->known[slot], survey->setup, survey->ledger, *file) ||
            !enter_named(survey, *file))
            continue;
        int fd = open(*file, O_RDWR | O_CLOEXEC);
        if (fd >= 0)
            VEC_PUSH(&survey->held_files, (uint32_t)fd);
    }
}

static void release_files(struct survey *survey)
{
    VEC_EACH (fd, &survey->held_files)
        close((int)*fd);
    VEC_FREE(&survey->held_files);
}

/* Returns whether the vendor's cards are accounted for. */
static bool list_vendor(struct survey *survey, size_t slot, const struct vendor *vendor)
{
    struct error err;
    if (!survey->open[slot] && !survey->has_failed[slot] && !survey->held_files.count &&
        survey_enter(survey, vendor, NULL))
        hold_files(survey, slot, vendor);
    if (!survey_enter(survey, vendor, NULL)) {
        note_silence(survey, vendor->name);
        return true;
    }
    enum presence presence = survey->open[slot] ? VENDOR_OPEN : vendor->open(&err);
    survey->has_failed[slot] = presence != VENDOR_OPEN;
    /* Its packages have been removed from under a loaded driver, so CUDA has gone too. */
    if (presence == VENDOR_ABSENT && vendor == &nvml_vendor && ledger_has_had_nvml(survey->ledger) &&
        nvidia_files_vendor.count())
        presence = VENDOR_BROKEN;
    if (presence == VENDOR_BROKEN) {
        survey->partial = true;
        buf_separate(&survey->driver_trouble, "; ");
        buf_puts(&survey->driver_trouble, err.text);
    }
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
        add_cards(survey, slot, count);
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
    if (survey->cards.count)
        ledger_note_nvml(survey->ledger);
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
    if (card->vendor->wire && !card->is_let_go && survey_enter(survey, card->vendor, card))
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
    cards_recall_wiring(&survey->cards, survey->hardware, &survey->card_arena);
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

/* Cards that are alike mostly have the same trouble, which is told once. */
static void find_limits(struct survey *survey)
{
    VEC_EACH (card, &survey->cards) {
        CardRecord *record = ledger_card(survey->ledger, card->found->uuid);
        if (!card->is_let_go && card_limit_trial_is_due(survey->setup, card, record) &&
            survey_enter(survey, card->vendor, card))
            card_limit_try(survey->setup, survey->dir, card, record);
        card->found->limit = card_limit_on_offer(survey->ledger, card);
        if (record->trial && !record->trial->limit && *record->trial->trouble &&
            !strstr(survey_notes(survey), record->trial->trouble))
            buf_printf(&survey->notes, "a job's part of a GPU can only be watched: %s\n", record->trial->trouble);
    }
}

bool survey_has_stale_limit(const struct survey *survey, const Claim *claim)
{
    for (size_t i = 0; !survey->setup->emulated && i < claim->n_gpus; i++) {
        const struct card *card = survey_find(survey, claim->gpus[i]->uuid);
        if (card && card->found->limit != card_limit_on_offer(survey->ledger, card))
            return true;
    }
    return false;
}

/* All that the description of the hardware follows from. */
static void format_names(struct buf *names, const struct survey *survey)
{
    buf_printf(names, "%s %d %d", ledger_detect(survey->ledger), survey->partial, survey->has_gaps);
    VEC_EACH (card, &survey->cards)
        buf_printf(names, " %s %s %s %x %d %d %d", card->vendor->name, card->found->uuid,
                   card->found->n_files ? card->found->files[0] : "", card->links_up, card->is_let_go,
                   card->found->limit, card->found->takes_one_process);
}

void survey_take(struct survey *survey)
{
    SCOPED(buf, names);
    follow_setup(survey);
    drop_cards(survey);
    buf_resize(&survey->notes, 0);
    buf_resize(&survey->driver_trouble, 0);
    survey->partial = survey->has_gaps = false;
    list_cards(survey);
    release_files(survey);
    survey->opens_all = false;
    VEC_SORT(&survey->cards, by_address);
    survey->cards.count = MIN(survey->cards.count, NODE_MAX_GPUS);
    if (survey->setup->emulated)
        return;
    find_limits(survey);
    format_names(&names, survey);
    if (streq(names.data, buf_text(&survey->card_names)))
        return;
    describe(survey);
    buf_resize(&survey->card_names, 0);
    buf_puts(&survey->card_names, names.data);
}

void survey_open_all(struct survey *survey)
{
    survey->opens_all = true;
}

struct spare_cards survey_spare_cards(const struct survey *survey)
{
    return drains_find_spare(&survey->known[SLOT_NVML], survey->setup, survey->ledger);
}

/* NVML cannot close one card. It opens each when that is first asked for. */
void survey_let_go(struct survey *survey)
{
    hold_files(survey, SLOT_NVML, &nvml_vendor);
    close_vendor(survey, SLOT_NVML);
    survey_take(survey);
}
