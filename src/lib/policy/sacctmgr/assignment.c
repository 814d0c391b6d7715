#include "lib/policy/sacctmgr/assignment.h"

#include "lib/model/record.h"

enum { LONGEST_TEXT = 4096, LARGEST_FACTOR = 1000000 };

#define NO_FEDERATIONS "dropped, with a warning"

// clang-format off
const struct edit_key_row edit_keys[] = {
    {"Ad[minLevel]", EDIT_ADMIN_LEVEL, OF_PERSON},
    {"Al[lowed],PercentAl[lowed]", EDIT_ALLOWED, OF_RESOURCE},
    {"Co[mment]", EDIT_COMMENT, OF_PLACE},
    {"Coord[inators]", EDIT_COORDINATOR, OF_PERSON},
    {"Cou[nt]", EDIT_COUNT, OF_RESOURCE},
    {"D[escriptions]", EDIT_DESCRIPTION, OF_ACCOUNT | OF_QOS | OF_RESOURCE},
    {"DefaultA[ccount]", EDIT_DEFAULT_ACCOUNT, OF_PERSON},
    {"DefaultQ[OS],DefQ[OS]", EDIT_DEFAULT_QOS, OF_PLACE},
    {"DefaultW[CKey]", EDIT_DEFAULT_WCKEY, OF_PERSON},
    {"F[airShare],S[hares]", EDIT_SHARES, OF_PLACE},
    {"Fl[ags]", EDIT_FLAGS, OF_ACCOUNT | OF_QOS | OF_RESOURCE},
    {"Gra[ceTime]", EDIT_GRACE_TIME, OF_QOS},
    {"LastCons[umed]", EDIT_LAST_CONSUMED, OF_RESOURCE},
    {"LimitF[actor]", EDIT_LIMIT_FACTOR, OF_QOS},
    {"NewN[ame]", EDIT_NEW_NAME, OF_PERSON},
    {"O[rganization]", EDIT_ORGANIZATION, OF_ACCOUNT},
    {"P[arent]", EDIT_PARENT, OF_SUBACCOUNT},
    {"Pr[iority]", EDIT_PRIORITY, OF_PLACE | OF_QOS},
    {"Preempt", EDIT_PREEMPT, OF_QOS},
    {"PreemptE[xemptTime]", EDIT_PREEMPT_EXEMPT_TIME, OF_QOS},
    {"PreemptM[ode]", EDIT_PREEMPT_MODE, OF_QOS},
    {"Q[osLevel]", EDIT_QOS, OF_PLACE},
    {"RawU[sage]", EDIT_RAW_USAGE, OF_PLACE | OF_QOS, "only 0"},
    {"ServerT[ype]", EDIT_SERVER_TYPE, OF_RESOURCE},
    {"T[ype]", EDIT_TYPE, OF_RESOURCE},
    {"UsageF[actor]", EDIT_USAGE_FACTOR, OF_QOS},
    {"UsageT[hreshold]", EDIT_USAGE_THRESHOLD, OF_QOS, "kept, with no effect"},
    {"W[CKeys]", EDIT_WCKEYS, OF_PERSON, "kept, but a job may name any key"},
    {"Cla[ssification]", EDIT_PASSED_OVER, OF_SUBACCOUNT, NO_FEDERATIONS},
    {"Fea[tures]", EDIT_PASSED_OVER, OF_SUBACCOUNT, NO_FEDERATIONS},
    {"Fed[eration]", EDIT_PASSED_OVER, OF_SUBACCOUNT, NO_FEDERATIONS},
    {"FedS[tate]", EDIT_PASSED_OVER, OF_SUBACCOUNT, NO_FEDERATIONS},
};
// clang-format on

const size_t edit_key_count = COUNT(edit_keys);

struct assignment assignment_of(struct editor *editor, const Setting *setting, unsigned takers, struct error *err)
{
    size_t size = strcspn(setting->key, "+-");
    struct assignment edit = {
        .editor = editor,
        .name = setting->key[size] ? arena_copy(&editor->arena, setting->key, size) : setting->key,
        .value = setting->value,
        .sign = setting->key[size],
        .err = err,
    };
    for (const struct edit_key_row *row = edit_keys; row < edit_keys + COUNT(edit_keys); row++) {
        if ((row->takers & takers) && spelling_matches(row->spellings, edit.name)) {
            edit.key = row->key;
            return edit;
        }
    }
    edit.limit = takers & (OF_PLACE | OF_QOS) ? limit_word_find(edit.name) : NULL;
    if (edit.limit && ((takers & OF_QOS) || limit_kinds[edit.limit->kind].on_others))
        edit.key = EDIT_LIMIT;
    return edit;
}

static struct assignment nth(const struct applying *applying, unsigned takers, size_t index)
{
    return assignment_of(applying->editor, applying->change->set[index], takers, applying->err);
}

bool change_sets_any(const struct applying *applying, unsigned takers)
{
    for (size_t i = 0; i < applying->change->n_set; i++) {
        enum edit_key key = nth(applying, takers, i).key;
        if (key != EDIT_UNKNOWN && key != EDIT_RAW_USAGE)
            return true;
    }
    return false;
}

bool change_sets(const struct applying *applying, unsigned takers, enum edit_key key)
{
    for (size_t i = 0; i < applying->change->n_set; i++)
        if (nth(applying, takers, i).key == key)
            return true;
    return false;
}

bool change_sets_limit(const struct applying *applying, unsigned takers, Limit__Kind kind)
{
    for (size_t i = 0; i < applying->change->n_set; i++) {
        struct assignment edit = nth(applying, takers, i);
        if (edit.key == EDIT_LIMIT && edit.limit && edit.limit->kind == kind)
            return true;
    }
    return false;
}

bool assignment_takes_sign(const struct assignment *edit)
{
    switch (edit->key) {
    case EDIT_COORDINATOR:
    case EDIT_FLAGS:
    case EDIT_PASSED_OVER:
    case EDIT_PREEMPT:
    case EDIT_QOS:
    case EDIT_WCKEYS:
        return true;
    default:
        return edit->limit && limit_names_tres(edit->limit->kind);
    }
}

bool assignment_clears(const struct assignment *edit)
{
    return streq(edit->value, "-1");
}

bool assignment_refuse(const struct assignment *edit, const char *expected)
{
    error_set(edit->err, "Bad value for %s: %s", edit->name, edit->value);
    error_hint(edit->err, "write %s", expected);
    return false;
}

bool assignment_refuse_key(const struct applying *applying, const Setting *setting)
{
    if (applying->change->verb == ACCOUNT_CHANGE__VERB__LOAD)
        return FAIL(applying->err, "Unknown option: %s=%s", setting->key, setting->value);
    error_set(applying->err, "Use keyword 'where' to modify condition");
    error_lead(applying->err, "Unknown option: %s=%s", setting->key, setting->value);
    error_hint(applying->err, "sacctmgr --help lists what can be set");
    return false;
}

void assignment_warn(const struct assignment *edit, const char *text, const char *subject)
{
    const char *line = arena_printf(&edit->editor->arena, "%s %s\n", subject, text);
    if (!strstr(buf_text(&edit->editor->warnings), line))
        buf_puts(&edit->editor->warnings, line);
}

bool assignment_read_number(const struct assignment *edit, uint32_t if_cleared, uint32_t *number)
{
    *number = if_cleared;
    if (assignment_clears(edit) || parse_u32(edit->value, number))
        return true;
    return assignment_refuse(edit, "a whole number, or -1 to clear it");
}

bool assignment_read_factor(const struct assignment *edit, double if_cleared, double *factor)
{
    char *end;
    *factor = if_cleared;
    if (assignment_clears(edit))
        return true;
    *factor = strtod(edit->value, &end);
    if (*edit->value && !*end && *factor >= 0 && *factor <= LARGEST_FACTOR)
        return true;
    return assignment_refuse(edit, "a number such as 0.5");
}

bool assignment_set_text(const struct assignment *edit, char **field, bool lower)
{
    char *text = arena_strdup(&edit->editor->arena, assignment_clears(edit) ? "" : edit->value);
    if (lower)
        text_lower(text);
    record_set_text(field, text);
    if (!strpbrk(text, "\n\r") && strlen(text) <= LONGEST_TEXT)
        return true;
    return assignment_refuse(edit, "one line of at most 4,096 bytes");
}

const char *assignment_signed_list(const struct assignment *edit)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    text_split(&edit->editor->arena, assignment_clears(edit) ? "" : edit->value, ", ", &names);
    VEC_EACH (name, &names)
        buf_printf(&list, "%s%.*s%s", list.size ? "," : "", edit->sign != 0, &edit->sign, *name);
    char *text = arena_strdup(&edit->editor->arena, buf_text(&list));
    text_lower(text);
    return text;
}

static const struct keyword *flag_starting(const struct keywords *words, const char *typed)
{
    enum { SHORTEST = 3 };
    const struct keyword *found = NULL;
    for (const struct keyword *word = words->rows; word < words->rows + words->count; word++) {
        if (!text_abbreviates(typed, word->name, SHORTEST))
            continue;
        if (found)
            return NULL;
        found = word;
    }
    return found;
}

bool assignment_set_flags(const struct assignment *edit, const struct keywords *words, uint32_t *flags)
{
    struct arena *arena = &edit->editor->arena;
    SCOPED(words, entries);
    text_split(arena, assignment_signed_list(edit), ",", &entries);
    if (edit->sign && !entries.count)
        return assignment_refuse(edit, "the flags to add or to take away");
    if (!entries.count || !strchr("+-", *entries.items[0]))
        *flags = 0;
    VEC_EACH (entry, &entries) {
        bool removes = **entry == '-';
        const struct keyword *flag = flag_starting(words, *entry + (removes || **entry == '+'));
        if (!flag && !removes)
            return assignment_refuse(edit, arena_printf(arena, "some of %s", flags_text(arena, words, UINT32_MAX)));
        if (flag)
            *flags = removes ? *flags & ~flag->value : *flags | flag->value;
    }
    return true;
}
