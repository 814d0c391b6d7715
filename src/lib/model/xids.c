#include "lib/model/xids.h"

#include "lib/base/ranges.h"
#include "lib/base/text.h"

enum { LONGEST_LIST = 1024 };

#define NVLINK "an NVLink error"

static const struct row {
    uint32_t first, last;
    struct xid_rule rule;
} rows[] = {
    {46, 46, {XID_CARD_FAULT, "it has stopped processing"}},
    {48, 48, {XID_FAULT, "a memory error that could not be corrected"}},
    {54, 54, {XID_CARD_FAULT, "its power cable is not connected"}},
    {62, 62, {XID_CARD_FAULT, "its controller has halted"}},
    {64, 64, {XID_CARD_FAULT, "it could not replace bad memory"}},
    {74, 74, {XID_LINK_IF_AGAIN, NVLINK}},
    {79, 79, {XID_CARD_FAULT, "it has fallen off the bus"}},
    {94, 94, {XID_CONTAINED, "a memory error that was contained"}},
    {95, 95, {XID_CARD_FAULT, "a memory error that could not be contained"}},
    {110, 110, {XID_CARD_FAULT, "a security fault"}},
    {119, 119, {XID_CARD_FAULT, "its firmware did not answer"}},
    {120, 120, {XID_CARD_FAULT, "its firmware has crashed"}},
    {136, 136, {XID_CARD_FAULT, "a link could not be trained"}},
    {140, 140, {XID_CARD_FAULT, "a memory error that it did not recover from"}},
    {143, 143, {XID_CARD_FAULT, "it failed to start"}},
    {144, 150, {XID_LINK, NVLINK}},
    {151, 151, {XID_CARD_FAULT, "it could not change its keys"}},
    {155, 155, {XID_CARD_FAULT, "an NVLink has gone down unasked"}},
    {156, 156, {XID_CARD_FAULT, "it has retired a part of itself"}},
    {158, 158, {XID_CARD_FAULT, "a fatal timeout"}},
};

static bool parse_entry(const char *entry, struct numbers *xids)
{
    bool is_signed = *entry == '+' || *entry == '-';
    return ranges_parse(entry + is_signed, HIGHEST_XID, xids);
}

bool gpu_xids_are_valid(const char *gpu_xids)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    if (strlen(gpu_xids) > LONGEST_LIST)
        return false;
    text_split(&arena, gpu_xids, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(numbers, xids);
        if (!parse_entry(*entry, &xids))
            return false;
    }
    return true;
}

struct xid_rule xid_rule(uint32_t xid, const char *gpu_xids)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    struct xid_rule rule = {XID_HARMLESS, "GpuXids makes it a fault"};
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        if (row->first <= xid && xid <= row->last)
            rule = row->rule;
    enum xid_effect as_fault = MAX(rule.effect, XID_FAULT);
    enum xid_effect as_none = rule.effect == XID_CONTAINED ? XID_CONTAINED : XID_HARMLESS;
    text_split(&arena, gpu_xids, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(numbers, xids);
        if (parse_entry(*entry, &xids) && numbers_has(&xids, xid))
            rule.effect = **entry == '-' ? as_none : as_fault;
    }
    return rule;
}
