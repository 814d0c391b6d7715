#include "cmd/accounting/sacctmgr_fields.h"

#include "cmd/common/reference.h"

// clang-format off
static const struct plain_field {
    const char *spellings, *title;
    int width;
    enum support support; /* those that are not supported are always blank, or the same */
} plain_fields[] = {
    {"Acc[ount],Acct", "Account", 10},
    {"Acti[on]", "Action", 20},
    {"ActionR[aw]", "ActionRaw", 10, WORD_MISSING},
    {"Acto[r]", "Actor", 10},
    {"Ad[minLevel]", "Admin", 9},
    {"Al[lowed]", "Allowed", 8},
    {"Allocat[ed]", "Allocated", 9},
    {"As[sociations]", "Assocs", 10},
    {"Cla[ssification]", "Class", 9, WORD_PLUMBING},
    {"Cl[uster],Clusters", "Cluster", 10},
    {"ClusterN[odes]", "Cluster Nodes", 20, WORD_MISSING},
    {"Com[ment]", "Comment", 20},
    {"ControlH[ost]", "ControlHost", 15},
    {"ControlP[ort]", "ControlPort", 12, WORD_PLUMBING},
    {"Coo[rdinators]", "Coord Accounts", 20},
    {"Cou[nt]", "Count", 6},
    {"CountA[llowed]", "# Allowed", 10},
    {"CountU[sed]", "# Used", 10, WORD_MISSING},
    {"CP[UCount]", "CPU Cnt", 7},
    {"DefaultA[ccount],DefAcct", "Def Acct", 10},
    {"DefaultQ[OS],DefQOS", "Def QOS", 9},
    {"DefaultW[CKey]", "Def WCKey", 10},
    {"Des[cription]", "Descr", 20},
    {"Du[ration]", "Duration", 13},
    {"En[d],TimeEn[d]", "TimeEnd", 19},
    {"Ev[ent]", "Event", 7},
    {"EventR[aw]", "EventRaw", 8},
    {"Ex[tra]", "Extra", 20, WORD_MISSING},
    {"Fa[irShare],Sh[ares]", "Share", 9},
    {"Fea[tures]", "Features", 20, WORD_PLUMBING},
    {"Fed[eration]", "Federation", 10, WORD_PLUMBING},
    {"FedS[tate]", "FedState", 12, WORD_PLUMBING},
    {"FedStateR[aw]", "FedStateRaw", 11, WORD_PLUMBING},
    {"Fl[ags]", "Flags", 20},
    {"Gra[ceTime]", "GraceTime", 10},
    {"ID", "ID", 6},
    {"Inf[o]", "Info", 20},
    {"InstanceI[d]", "InstanceId", 20, WORD_MISSING},
    {"InstanceT[ype]", "InstanceType", 20, WORD_MISSING},
    {"LastCons[umed]", "LastConsumed", 12},
    {"L[ineage]", "Lineage", -20},
    {"LimitF[actor]", "LimitFactor", 11},
    {"Na[me]", "Name", 10},
    {"NodeC[ount]", "NodeCount", 9},
    {"NodeI[nx]", "NodeInx", 9, WORD_PLUMBING},
    {"NodeN[ames]", "NodeName", -15},
    {"O[rganization]", "Org", 20},
    {"ParentI[D]", "ParentID", 8},
    {"Pare[ntName]", "ParentName", 10},
    {"Part[ition]", "Partition", 10},
    {"Preempt", "Preempt", 10},
    {"PreemptE[xemptTime]", "PreemptExemptTime", 19},
    {"PreemptM[ode]", "PreemptMode", 11},
    {"Pri[ority]", "Priority", 10},
    {"P[roblem]", "Problem", 40},
    {"QOS[Level]", "QOS", 20},
    {"QOSR[awLevel]", "QOS_RAW", 10},
    {"R[eason]", "Reason", 30},
    {"RP[C]", "RPC", 5, WORD_PLUMBING},
    {"Ser[ver]", "Server", 10},
    {"ServerT[ype]", "ServerType", 10},
    {"Star[t],TimeStar[t]", "TimeStart", 19},
    {"St[ate]", "State", 6},
    {"StateR[aw]", "StateRaw", 8},
    {"Ti[meStamp]", "Time", 19},
    {"TimeEl[igible]", "TimeEligible", 19, WORD_PLUMBING},
    {"TimeSu[bmit]", "TimeSubmit", 19, WORD_PLUMBING},
    {"TR[ES]", "TRES", 20},
    {"Ty[pe]", "Type", 8},
    {"Un[usedWall]", "UnusedWall", 10},
    {"UsageF[actor]", "UsageFactor", 11},
    {"UsageT[hreshold]", "UsageThres", 10},
    {"U[ser],Users", "User", 10},
    {"WC[Keys]", "WCKeys", 20},
    {"Wh[ere]", "Where", 20},
};
// clang-format on

static bool refuse_field(struct listing *listing, const char *name)
{
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < COUNT(plain_fields); i++)
        nearest_offer(&nearest, spelling_in_full(&listing->sheet.arena, plain_fields[i].spellings));
    for (size_t i = 0; i < limit_word_count; i++)
        nearest_offer(&nearest, limit_words[i].title);
    error_set(listing->err, "Unknown field '%s'", name);
    if (nearest.best)
        error_hint(listing->err, "did you mean %s?", nearest.best);
    return false;
}

static bool find_field(struct listing *listing, const char *name, struct arena *arena, struct field *found)
{
    const struct limit_word *limit = limit_word_find(name);
    if (limit) {
        *found = (struct field)CELL(limit->title, limit->title, limit->width);
        VEC_PUSH(&listing->limits, limit);
        return true;
    }
    for (const struct plain_field *field = plain_fields; field < plain_fields + COUNT(plain_fields); field++) {
        if (spelling_matches(field->spellings, name)) {
            *found = (struct field)CELL(spelling_in_full(arena, field->spellings), field->title, field->width);
            if ((listing->flags & AS_TREE) && streq(field->title, "Account"))
                found->width = -20;
            return true;
        }
    }
    return refuse_field(listing, name);
}

/* The table is made to fit the format, which is then spelt in full. */
bool sacctmgr_choose_columns(struct listing *listing, const char *format, struct columns *columns)
{
    SCOPED(words, entries);
    SCOPED(buf, in_full);
    text_split(&columns->arena, format, ", ", &entries);
    struct field *fields = ARENA_NEW(&columns->arena, struct field, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        const char *width = strchrnul(entries.items[i], '%');
        const char *name = arena_copy(&columns->arena, entries.items[i], (size_t)(width - entries.items[i]));
        if (!find_field(listing, name, &columns->arena, &fields[i]))
            return false;
        buf_printf(&in_full, "%s%s,", fields[i].names, width);
    }
    return report_columns(&listing->sacctmgr->report, &(struct field_table){fields, entries.count}, buf_text(&in_full),
                          columns, listing->err);
}

void sacctmgr_set_limits(struct listing *listing, Limit *const *limits, size_t count)
{
    for (size_t i = 0; count && i < listing->limits.count; i++) {
        SCOPED(buf, text);
        const struct limit_word *column = listing->limits.items[i];
        const Limit *one = column->tres ? limit_find(limits, count, column->kind, column->tres) : NULL;
        if (one)
            buf_number(&text, one->most);
        else if (!column->tres)
            limits_format(&text, limits, count, column->kind);
        if (text.size)
            sheet_set_text(&listing->sheet, column->title, text.data);
    }
}

void sacctmgr_set_span(struct listing *listing, const char *name, int64_t seconds)
{
    SCOPED(buf, text);
    format_seconds(&text, seconds, SPAN_FULL);
    sheet_set_text(&listing->sheet, name, text.data);
}

void sacctmgr_print_fields(void)
{
    for (const struct plain_field *field = plain_fields; field < plain_fields + COUNT(plain_fields); field++)
        print_spelt_row("show: fields", field->spellings, field->support, NULL);
    for (const struct limit_word *limit = limit_words; limit < limit_words + limit_word_count; limit++)
        print_spelt_row("limits, as keys and as fields", limit->spellings, WORD_SUPPORTED,
                        limit_kinds[limit->kind].measure == MEASURE_UNUSED ? "kept and shown, with no effect" : NULL);
}
