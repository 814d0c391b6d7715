#include "lib/launch/bind_options.h"

#include <ctype.h>

enum { LARGEST_MEMBER = 65535 };

enum value { NO_VALUE, A_COUNT, A_MAP, A_MASK };

struct form {
    const char *names;
    enum bind_kind kind;
    enum value value;
};

static const struct form cpu_forms[] = {
    {"no,none,off", BIND_NONE},
    {"thread,threads", BIND_THREADS},
    {"core,cores", BIND_CORES},
    {"socket,sockets", BIND_SOCKETS},
    {"ldom,ldoms", BIND_LDOMS},
    {"board,boards", BIND_NONE},
    {"rank", BIND_RANK},
    {"rank_ldom", BIND_RANK_LDOM},
    {"map_cpu,mapcpu", BIND_LISTED, A_MAP},
    {"mask_cpu,maskcpu", BIND_LISTED, A_MASK},
    {"map_ldom,mapldom", BIND_LISTED_LDOMS, A_MAP},
    {"mask_ldom,maskldom", BIND_LISTED_LDOMS, A_MASK},
    {0},
};

static const struct form gpu_forms[] = {
    {"none", BIND_NONE},
    {"closest", BIND_CLOSEST},
    {"single", BIND_SINGLE, A_COUNT},
    {"per_task", BIND_PER_TASK, A_COUNT},
    {"map,map_gpu", BIND_LISTED, A_MAP},
    {"mask,mask_gpu", BIND_LISTED, A_MASK},
    {0},
};

void bind_method_done(struct bind_method *method)
{
    VEC_EACH (entry, &method->entries)
        numbers_done(&entry->members);
    VEC_FREE(&method->entries);
}

void bind_mask_read(const char *digits, size_t count, struct numbers *members)
{
    for (uint32_t place = 0; place < count; place++) {
        unsigned long nibble = strtoul((char[]){digits[count - 1 - place], '\0'}, NULL, 16);
        for (uint32_t bit = 0; bit < 4; bit++)
            if (nibble >> bit & 1)
                VEC_PUSH(members, 4 * place + bit);
    }
}

/* "3", "0x0f" or "3*4" */
static bool add_entry(struct bind_method *method, enum value value, const char *word)
{
    struct bind_entry entry = {.times = 1};
    const char *digits = text_after(word, "0x") ? word + 2 : word;
    bool hex = value == A_MASK || digits != word;
    size_t count = strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789");
    if (!count || count > LARGEST_MEMBER / 4 ||
        (digits[count] && (digits[count] != '*' || !parse_u32(digits + count + 1, &entry.times) || !entry.times)))
        return false;
    unsigned long number = strtoul(digits, NULL, hex ? 16 : 10);
    if (value == A_MASK)
        bind_mask_read(digits, count, &entry.members);
    else if (number <= LARGEST_MEMBER)
        VEC_PUSH(&entry.members, (uint32_t)number);
    VEC_PUSH(&method->entries, entry);
    return entry.members.count;
}

/* `*open` is the form whose list may go on after a comma. */
static bool read_word(const struct form *forms, char *word, struct bind_method *method, const struct form **open)
{
    if (list_has_ignoring_case("v,verbose,q,quiet", word)) {
        method->verbose = tolower((unsigned char)*word) == 'v';
        return true;
    }
    char *value = word + strcspn(word, ":=");
    bool has_value = *value;
    *value = '\0';
    while (forms->names && !list_has_ignoring_case(forms->names, word))
        forms++;
    if (!forms->names)
        return *open && !has_value && add_entry(method, (*open)->value, word);
    bind_method_done(method);
    method->kind = forms->kind;
    *open = forms->value >= A_MAP ? forms : NULL;
    if (has_value != (forms->value != NO_VALUE))
        return false;
    if (forms->value == A_COUNT)
        return parse_u32(value + 1, &method->count) && method->count;
    return !has_value || add_entry(method, forms->value, value + 1);
}

static bool parse(const struct form *forms, const char *text, struct bind_method *method)
{
    SCOPED(arena, arena);
    SCOPED(words, words);
    const struct form *open = NULL;
    text_split(&arena, text, ",", &words);
    VEC_EACH (word, &words)
        if (!read_word(forms, arena_strdup(&arena, *word), method, &open))
            return false;
    return true;
}

bool cpu_bind_parse(const char *text, struct bind_method *method)
{
    return parse(cpu_forms, text, method);
}

bool gpu_bind_parse(const char *text, struct bind_method *method)
{
    return parse(gpu_forms, text, method);
}

const struct numbers *bind_method_members(const struct bind_method *method, uint32_t local_rank)
{
    uint64_t total = 0;
    VEC_EACH (entry, &method->entries)
        total += entry->times;
    const struct bind_entry *entry = method->entries.items;
    for (uint64_t place = local_rank % MAX(total, 1); place >= entry->times; entry++)
        place -= entry->times;
    return &entry->members;
}
