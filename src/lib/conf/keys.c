#include "lib/conf/keys.h"

#include <inttypes.h>

#include "lib/model/gpu_freq.h"
#include "lib/model/links.h"

static const struct key *find_row(const struct key_table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcaseeq(table->rows[i].name, name))
            return &table->rows[i];
    return NULL;
}

const struct key *key_find(const struct key_table *table, const char *name)
{
    const struct key *key = find_row(table, name);
    return key && key->type == KEY_ALIAS ? find_row(table, key->note) : key;
}

static bool is_unlimited(const char *text)
{
    return list_has_ignoring_case("unlimited,infinite", text);
}

static bool read_choice(struct arena *arena, const char *choices, const char *text, const char **choice)
{
    SCOPED(words, words);
    text_split(arena, choices, ",", &words);
    VEC_EACH (word, &words) {
        if (strcaseeq(*word, text)) {
            *choice = *word;
            return true;
        }
    }
    return false;
}

static bool read_number(const char *text, uint32_t *number)
{
    uint64_t count = UNLIMITED;
    if (!is_unlimited(text) && !streq(text, "-1") && (!parse_count(text, &count) || count > UINT32_MAX))
        return false;
    *number = (uint32_t)count;
    return true;
}

static bool read_percent(const char *text, double *percent)
{
    enum { MOST = 1000000 };
    char *end;
    *percent = strtod(text, &end);
    return end > text && (!*end || streq(end, "%")) && *percent >= 0 && *percent <= MOST;
}

/* These two return NULL, or what the value should have been. */
static const char *read_enum(struct arena *arena, const struct keywords *words, const char *text, uint32_t *value)
{
    const struct keyword *word = keyword_find(words, text);
    if (word) {
        *value = word->value;
        return NULL;
    }
    SCOPED(buf, known);
    keywords_list(&known, words);
    return arena_printf(arena, "one of %s", known.data);
}

static const char *read_value(struct arena *arena, const struct key *key, const char *text, void *field)
{
    switch (key->type) {
    case KEY_TEXT:
        *(const char **)field = text;
        return NULL;
    case KEY_LINKS:
        *(const char **)field = text;
        return !*text || link_policy_parse(text, &(struct link_policy){0}) ? NULL : LINKS_GRAMMAR;
    case KEY_FREQ:
        *(const char **)field = text;
        return gpu_freq_parse(text, &(struct gpu_freq){0}) ? NULL : GPU_FREQ_GRAMMAR;
    case KEY_PERCENT:
        return read_percent(text, field) ? NULL : "a percentage, such as 95.5";
    case KEY_SHARE:
        *(uint32_t *)field = SHARE_OF_CORES;
        return strcaseeq(text, "auto") || read_number(text, field) ? NULL : "a whole number, or auto";
    case KEY_CHOICE:
        return read_choice(arena, key->note, text, field) ? NULL : arena_printf(arena, "one of %s", key->note);
    case KEY_ENUM:
        return read_enum(arena, key->words, text, field);
    case KEY_FLAGS:
        *(uint32_t *)field = flags_parse(key->words, text);
        return NULL;
    case KEY_NUMBER:
    case KEY_SECONDS:
        return read_number(text, field) ? NULL : "a whole number";
    case KEY_MEGABYTES:
        return parse_megabytes(is_unlimited(text) ? "0" : text, field) ? NULL : "a whole number of megabytes";
    case KEY_TIME:
        return parse_minutes(strcaseeq(text, "none") ? "0" : text, field)
                   ? NULL
                   : "minutes, HH:MM:SS, D-HH:MM:SS or UNLIMITED";
    case KEY_AGE:
        *(struct age *)field = (struct age){0};
        return !*text || list_has_ignoring_case("none,-1", text) || parse_age(text, field)
                   ? NULL
                   : "an age such as 12months, 30days or 12hours";
    case KEY_YES_NO:
        return parse_yes_no(text, field) ? NULL : "YES or NO";
    default:
        return NULL;
    }
}

void keys_set_defaults(const struct key_target *target)
{
    for (const struct key *key = target->table->rows; key < target->table->rows + target->table->count; key++) {
        void *field = (char *)target->record + key->offset;
        if (key->usual || key->type == KEY_TEXT || key->type == KEY_FREQ || key->type == KEY_FLAGS)
            read_value(target->arena, key, key->usual ? key->usual : "", field);
        else if (key->type == KEY_MEGABYTES)
            *(uint64_t *)field = MEMORY_NOT_SET;
    }
}

static void report_unknown(const struct key_target *target, const struct origin *entry)
{
    const struct key_table *const tables[] = {&node_keys, &partition_keys, &site_keys, &cgroup_keys};
    struct nearest nearest = {.typed = entry->key};
    for (size_t i = 0; i < target->table->count; i++)
        nearest_offer(&nearest, target->table->rows[i].name);
    const char *const line_starts[] = {"NodeName", "PartitionName", "NodeSet", "DownNodes"};
    for (size_t i = 0; target->table == &site_keys && i < COUNT(line_starts); i++)
        nearest_offer(&nearest, line_starts[i]);
    const char *hint = nearest.best ? arena_printf(target->arena, "did you mean %s?", nearest.best)
                                    : "check its spelling in Slurm's manual, or remove it";
    for (size_t i = 0; i < COUNT(tables); i++) {
        if (find_row(tables[i], entry->key)) {
            hint = arena_printf(target->arena, "it belongs %s", tables[i]->where);
            nearest.best = NULL;
        }
    }
    problem_error(target->problems, entry, hint, "there is no such key %s", target->table->where);
    problem_name(target->problems, "unknown-key", NULL, nearest.best);
}

static bool is_harmless(const struct key *key, const char *text)
{
    return !*text || (key->usual && list_has_ignoring_case(key->usual, text));
}

void keys_set(const struct key_target *target, const struct origin *entry)
{
    const struct key *key = key_find(target->table, entry->key);
    if (!key) {
        report_unknown(target, entry);
        return;
    }
    const char *expected = read_value(target->arena, key, entry->text, (char *)target->record + key->offset);
    if (expected) {
        problem_error(target->problems, entry, arena_printf(target->arena, "write %s", expected), "%s",
                      *entry->text ? "the value is not valid" : "the value is missing");
        return;
    }
    if (key->type == KEY_OBSOLETE) {
        problem_warning(target->problems, entry, "", "this key is obsolete and has no effect");
        problem_name(target->problems, "obsolete-key", NULL, NULL);
    }
    if (key->type == KEY_UNUSED && !is_harmless(key, entry->text))
        problem_warning(target->problems, entry, "", "Berth does not act on this: %s", key->note);
    if (key->type == KEY_UNENFORCED && !is_harmless(key, entry->text))
        problem_unenforced(target->problems, entry, key->name, key->note);
    if (target->origins) {
        struct origin *origin = ARENA_NEW(target->arena, struct origin, 1);
        *origin = (struct origin){
            .key = key->name,
            .text = entry->text,
            .at = entry->at,
            .earlier = *target->origins,
        };
        *target->origins = origin;
    }
}

void key_format(struct buf *out, const struct key *key, const void *record, const struct origin *origins)
{
    const void *field = (const char *)record + key->offset;
    const struct origin *origin = origin_find(origins, key->name);
    switch (key->type) {
    case KEY_TEXT:
    case KEY_CHOICE:
    case KEY_FREQ:
        buf_puts(out, text_or(*(const char *const *)field, "(null)"));
        break;
    case KEY_ENUM:
        buf_puts(out, keyword_name(key->words, *(const uint32_t *)field));
        break;
    case KEY_FLAGS:
        buf_puts(out, text_or(origin ? origin->text : key->usual, "(null)"));
        break;
    case KEY_LINKS:
        buf_puts(out, *(const char *const *)field);
        break;
    case KEY_PERCENT:
        buf_printf(out, "%.1f%%", *(const double *)field);
        break;
    case KEY_NUMBER:
    case KEY_SECONDS:
    case KEY_SHARE:
        if (*(const uint32_t *)field >= (key->type == KEY_SHARE ? SHARE_OF_CORES : UNLIMITED))
            buf_puts(out, *(const uint32_t *)field == UNLIMITED ? "UNLIMITED" : "auto");
        else
            buf_printf(out, "%u%s", *(const uint32_t *)field, key->type == KEY_SECONDS ? " sec" : "");
        break;
    case KEY_MEGABYTES:
        if (origin)
            buf_printf(out, *(const uint64_t *)field ? "%" PRIu64 : "UNLIMITED", *(const uint64_t *)field);
        break;
    case KEY_TIME:
        format_minutes(out, *(const uint32_t *)field, SPAN_FULL);
        break;
    case KEY_YES_NO:
        buf_puts(out, *(const bool *)field ? "YES" : "NO");
        break;
    case KEY_AGE:
    case KEY_NOTED:
    case KEY_UNUSED:
    case KEY_UNENFORCED:
        buf_puts(out, origin ? origin->text : "");
        break;
    default:
        break;
    }
}

static const char *status_of(const struct key *key)
{
    bool is_plumbing = (key->type == KEY_NOTED || key->type == KEY_SECRET) && !key->differs;
    if (key->type == KEY_UNUSED)
        return "missing";
    if (key->type == KEY_UNENFORCED)
        return "refused";
    return key->type == KEY_OBSOLETE || is_plumbing ? "ignored" : "supported";
}

void keys_format_table(struct buf *out)
{
    const struct key_table *const tables[] = {&site_keys,   &node_keys,   &set_keys,   &partition_keys, &gres_keys,
                                              &cgroup_keys, &switch_keys, &block_keys, &slurmdbd_keys};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct key *key = tables[i]->rows; key < tables[i]->rows + tables[i]->count; key++)
            buf_printf(out, "key\t%s\t%s\t%s\t%s\n", tables[i]->where, key->name, status_of(key),
                       text_or(key->type == KEY_UNUSED || key->type == KEY_UNENFORCED ? key->note : key->differs, ""));
}
