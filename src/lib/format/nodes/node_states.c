#include "lib/format/nodes/node_states.h"

#include "lib/base/keywords.h"
#include "lib/base/text.h"

enum fact {
    /* A node has one of these. */
    IS_FUTURE = 1 << 0,
    IS_DOWN = 1 << 1,
    IS_ALLOCATED = 1 << 2,
    IS_MIXED = 1 << 3,
    IS_IDLE = 1 << 4,
    /* Its flags. */
    CLOUD = 1 << 5,
    COMPLETES = 1 << 6,
    DRAIN = 1 << 7,
    FAILS = 1 << 8,
    MAINTENANCE = 1 << 9,
    POWER_DOWN = 1 << 10,
    POWER_UP = 1 << 11,
    POWERED_DOWN = 1 << 12,
    REBOOT_REQUESTED = 1 << 13,
    REBOOT_ISSUED = 1 << 14,
    RESERVED = 1 << 15,
    NOT_RESPONDING = 1 << 16,
    PLANNED = 1 << 17,
    POWERING_UP = 1 << 18,
    POWERING_DOWN = 1 << 19,
    /* Only for `sinfo -t`. */
    DRAINED = 1 << 20,
    DRAINING = 1 << 21,
    NEVER_SO = 1 << 22,
    ANY_FACT = NEVER_SO - 1,
};

// clang-format off
/* In the order in which they are printed. */
static const struct keyword fact_names[] = {
    {"FUTURE", IS_FUTURE}, {"DOWN", IS_DOWN}, {"ALLOCATED", IS_ALLOCATED}, {"MIXED", IS_MIXED}, {"IDLE", IS_IDLE},
    {"CLOUD", CLOUD}, {"COMPLETING", COMPLETES}, {"DRAIN", DRAIN}, {"FAIL", FAILS}, {"MAINTENANCE", MAINTENANCE},
    {"POWER_DOWN", POWER_DOWN}, {"POWER_UP", POWER_UP}, {"POWERED_DOWN", POWERED_DOWN},
    {"REBOOT_REQUESTED", REBOOT_REQUESTED}, {"REBOOT_ISSUED", REBOOT_ISSUED}, {"RESERVED", RESERVED},
    {"NOT_RESPONDING", NOT_RESPONDING}, {"PLANNED", PLANNED}, {"POWERING_UP", POWERING_UP},
    {"POWERING_DOWN", POWERING_DOWN},
};

/* A node must have one of a word's facts. A word that is cut short is the first that starts so. */
static const struct keywords filter_words = KEYWORDS(
    {"unknown", NEVER_SO}, {"down", IS_DOWN}, {"idle", IS_IDLE}, {"allocated", IS_ALLOCATED | IS_MIXED},
    {"mixed", IS_MIXED}, {"future", IS_FUTURE}, {"drain", DRAIN}, {"drained", DRAINED}, {"draining", DRAINING},
    {"no_respond", NOT_RESPONDING}, {"reserved", RESERVED}, {"planned", PLANNED}, {"blocked", NEVER_SO},
    {"cloud", CLOUD}, {"completing", COMPLETES}, {"powering_down", POWERING_DOWN}, {"powered_down", POWERED_DOWN},
    {"power_down", POWER_DOWN}, {"powering_up", POWERING_UP}, {"power_up", POWER_UP}, {"invalid_reg", NEVER_SO},
    {"fail", FAILS}, {"maintenance", MAINTENANCE}, {"reboot_requested", REBOOT_REQUESTED},
    {"reboot_issued", REBOOT_ISSUED}, {"reboot^", REBOOT_ISSUED}, {"external", NEVER_SO},
    {"dynamic_future", NEVER_SO}, {"dynamic_norm", NEVER_SO}, {"boot", REBOOT_REQUESTED}, {"boot^", REBOOT_ISSUED},
    {"drng", DRAINING}, {"futr", IS_FUTURE}, {"plnd", PLANNED}, {"resv", RESERVED}, {"all", ANY_FACT});

/* The first that holds is shown. */
static const struct keyword suffixes[] = {
    {"$", MAINTENANCE}, {"@", REBOOT_REQUESTED}, {"^", REBOOT_ISSUED}, {"#", POWERING_UP}, {"%", POWERING_DOWN},
    {"~", POWERED_DOWN}, {"!", POWER_DOWN}, {"*", NOT_RESPONDING}, {"-", PLANNED},
};

/* In the order that sinfo lists them. */
enum word {
    WORD_DOWN, WORD_REBOOT_ISSUED, WORD_REBOOT, WORD_FAILING, WORD_FAIL, WORD_DRAINING, WORD_DRAINED, WORD_FUTURE,
    WORD_MAINTENANCE, WORD_RESERVED, WORD_COMPLETING, WORD_PLANNED, WORD_MIXED, WORD_ALLOCATED, WORD_IDLE,
};

static const struct {
    const char *brief, *full;
    uint32_t takes; /* the facts that may add a suffix */
} words[] = {
    [WORD_DOWN] = {"down", "down", ANY_FACT},
    [WORD_REBOOT_ISSUED] = {"boot^", "reboot^", 0},
    [WORD_REBOOT] = {"boot", "reboot", NOT_RESPONDING},
    [WORD_FAILING] = {"failg", "failing", ANY_FACT},
    [WORD_FAIL] = {"fail", "fail", ANY_FACT},
    [WORD_DRAINING] = {"drng", "draining", ANY_FACT},
    [WORD_DRAINED] = {"drain", "drained", ANY_FACT},
    [WORD_FUTURE] = {"futr", "future", 0},
    [WORD_MAINTENANCE] = {"maint", "maint", NOT_RESPONDING},
    [WORD_RESERVED] = {"resv", "reserved", 0},
    [WORD_COMPLETING] = {"comp", "completing", ANY_FACT},
    [WORD_PLANNED] = {"plnd", "planned", 0},
    [WORD_MIXED] = {"mix", "mixed", ANY_FACT},
    [WORD_ALLOCATED] = {"alloc", "allocated", ANY_FACT},
    [WORD_IDLE] = {"idle", "idle", ANY_FACT},
};
// clang-format on

bool node_is_busy(const NodeInfo *node)
{
    return node->alloc_cpus || node->alloc_gpus;
}

bool node_is_silent(const NodeInfo *node)
{
    Power power = node->status->power;
    if (power == POWER__GOING_UP || (power == POWER__REBOOTING && node->status->reboots_for_job))
        return true;
    return !node->responding && !node->future && power != POWER__OFF && power != POWER__GOING_DOWN;
}

static enum fact base_of(const NodeInfo *node)
{
    if (node->future)
        return IS_FUTURE;
    if (node->status->down)
        return IS_DOWN;
    if (node_is_busy(node))
        return node->alloc_cpus >= node->usable_cpus ? IS_ALLOCATED : IS_MIXED;
    return !node->responding && !node->status->drain && node->status->power == POWER__ON ? IS_DOWN : IS_IDLE;
}

static uint32_t facts_of(const NodeInfo *node)
{
    static const uint32_t of_power[] = {[POWER__GOING_DOWN] = POWERING_DOWN,
                                        [POWER__OFF] = POWERED_DOWN,
                                        [POWER__GOING_UP] = POWERING_UP,
                                        [POWER__REBOOTING] = REBOOT_ISSUED};
    static const uint32_t of_wish[] = {[POWER_WISH__POWER_DOWN] = POWER_DOWN,
                                       [POWER_WISH__POWER_UP] = POWER_UP,
                                       [POWER_WISH__REBOOT] = REBOOT_REQUESTED};
    const NodeStatus *status = node->status;
    uint32_t facts = base_of(node);
    facts |= (size_t)status->power < COUNT(of_power) ? of_power[status->power] : 0;
    facts |= (size_t)status->wish < COUNT(of_wish) ? of_wish[status->wish] : 0;
    facts |= status->reboots_for_job ? REBOOT_ISSUED | POWERING_UP : 0;
    if (status->drain)
        facts |= status->fail ? FAILS : DRAIN | (node_is_busy(node) ? DRAINING : DRAINED);
    facts |= node->is_cloud ? CLOUD : 0;
    facts |= node->completing ? COMPLETES : 0;
    facts |= node->maintenance ? MAINTENANCE : 0;
    facts |= *node->reservation ? RESERVED : 0;
    facts |= node_is_silent(node) ? NOT_RESPONDING : 0;
    return facts | (node->is_planned && facts & (IS_IDLE | IS_MIXED) ? PLANNED : 0);
}

static const char *suffix_of(uint32_t facts)
{
    for (const struct keyword *suffix = suffixes; suffix < suffixes + COUNT(suffixes); suffix++)
        if (facts & suffix->value)
            return suffix->name;
    return "";
}

static enum word word_of_idle(uint32_t facts)
{
    if (facts & MAINTENANCE)
        return WORD_MAINTENANCE;
    if (*suffix_of(facts & ~(uint32_t)PLANNED))
        return WORD_IDLE;
    if (facts & RESERVED)
        return WORD_RESERVED;
    return facts & PLANNED ? WORD_PLANNED : WORD_IDLE;
}

static enum word word_of(const NodeInfo *node)
{
    uint32_t facts = facts_of(node);
    bool is_busy = node_is_busy(node);
    if (facts & IS_FUTURE)
        return WORD_FUTURE;
    if (!is_busy && facts & (REBOOT_ISSUED | REBOOT_REQUESTED))
        return facts & REBOOT_ISSUED ? WORD_REBOOT_ISSUED : WORD_REBOOT;
    if (facts & FAILS)
        return is_busy ? WORD_FAILING : WORD_FAIL;
    if (facts & DRAIN)
        return is_busy ? WORD_DRAINING : WORD_DRAINED;
    if (facts & IS_DOWN)
        return WORD_DOWN;
    if (facts & COMPLETES)
        return WORD_COMPLETING;
    if (facts & IS_IDLE)
        return word_of_idle(facts);
    return facts & IS_MIXED ? WORD_MIXED : WORD_ALLOCATED;
}

void format_node_state(struct buf *out, const NodeInfo *node, bool in_full)
{
    enum word word = word_of(node);
    buf_puts(out, in_full ? words[word].full : words[word].brief);
    buf_puts(out, suffix_of(facts_of(node) & words[word].takes));
}

const char *node_state_name(const NodeInfo *node)
{
    return words[word_of(node)].full;
}

/* Those of one word that have a suffix come before those that have none. A plain "down" comes last of all. */
int node_state_rank(const NodeInfo *node)
{
    enum word word = word_of(node);
    bool has_suffix = *suffix_of(facts_of(node) & words[word].takes);
    if (word == WORD_DOWN && !has_suffix)
        return -2 * (int)COUNT(words);
    return -2 * (int)word + has_suffix;
}

bool node_is_open(const NodeInfo *node)
{
    return word_of(node) >= WORD_MAINTENANCE;
}

void format_node_flags(struct buf *out, const NodeInfo *node)
{
    uint32_t facts = facts_of(node);
    size_t start = out->size;
    for (const struct keyword *fact = fact_names; fact < fact_names + COUNT(fact_names); fact++)
        if (facts & fact->value)
            buf_printf(out, "%s%s", out->size > start ? "+" : "", fact->name);
}

const char *node_next_state(const NodeInfo *node)
{
    if (node->status->next_state)
        return node->status->next_state == NEXT_STATE__DOWN ? "DOWN" : "RESUME";
    return node->status->undrains ? "UNDRAIN" : "";
}

static const struct keyword *find_filter(const char *word)
{
    const struct keyword *found = keyword_find(&filter_words, word);
    for (size_t i = 0; !found && i < filter_words.count; i++)
        if (text_abbreviates(word, filter_words.rows[i].name, 1))
            return &filter_words.rows[i];
    return found;
}

bool is_node_state(const char *word)
{
    return find_filter(word) != NULL;
}

bool node_is_in_state(const NodeInfo *node, const char *word)
{
    const struct keyword *filter = find_filter(word);
    return filter && facts_of(node) & filter->value;
}
