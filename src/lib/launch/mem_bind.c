#include "lib/launch/mem_bind.h"

#include <ctype.h>

#include "lib/launch/bind_options.h"

/* The list must fit in a variable. */
enum { MAX_ENTRIES = 2048, LONGEST_LIST = 65536 };

static const struct form {
    const char *name; /* as it is printed */
    const char *words;
} forms[] = {
    [MEM_BIND_NOT_SET] = {"", ""},
    [MEM_BIND_NONE] = {"none", "no,none"},
    [MEM_BIND_RANK] = {"rank", "rank"},
    [MEM_BIND_LOCAL] = {"local", "local"},
    [MEM_BIND_MAP] = {"map_mem:", "map_mem,mapmem"},
    [MEM_BIND_MASK] = {"mask_mem:", "mask_mem,maskmem"},
};

void mem_bind_done(struct mem_bind *bind)
{
    words_done(&bind->entries);
    arena_done(&bind->arena);
}

static bool has_list(const struct mem_bind *bind)
{
    return bind->kind == MEM_BIND_MAP || bind->kind == MEM_BIND_MASK;
}

/* "3", "0x0f" or "3*4" */
static bool add_entry(struct mem_bind *bind, const char *word, struct error *err)
{
    const char *digits = text_after(word, "0x") ? word + 2 : word;
    bool is_hex = bind->kind == MEM_BIND_MASK || digits != word;
    size_t count = strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    uint32_t times = 1;
    if (!count || (digits[count] && (digits[count] != '*' || !parse_u32(digits + count + 1, &times) || !times)))
        return FAIL(err, "Failed to validate number: %s, the offending character is %.1s", word, digits + count);

    const char *entry = arena_copy(&bind->arena, digits, count);
    unsigned long number = strtoul(entry, NULL, is_hex ? 16 : 10);
    if (bind->kind == MEM_BIND_MAP ? number >= MAX_NUMA_NODES : count > MAX_NUMA_NODES / 4)
        return FAIL(err, "--mem-bind can name NUMA nodes up to %d", MAX_NUMA_NODES - 1);
    if (times > MAX_ENTRIES - bind->entries.count)
        return FAIL(err, "the list of --mem-bind can have %d entries", MAX_ENTRIES);
    if (bind->kind == MEM_BIND_MAP)
        entry = arena_printf(&bind->arena, "%lu", number);
    while (times--)
        VEC_PUSH(&bind->entries, entry);
    return true;
}

static bool read_word(struct mem_bind *bind, const char *word, struct error *err)
{
    if (list_has_ignoring_case("v,verbose,q,quiet", word)) {
        bind->verbose = tolower((unsigned char)*word) == 'v';
        return true;
    }
    if (list_has_ignoring_case("p,prefer", word)) {
        bind->prefers = true;
        return true;
    }
    const char *value = word + strcspn(word, ":=");
    const char *name = arena_copy(&bind->arena, word, (size_t)(value - word));
    for (enum mem_bind_kind kind = MEM_BIND_NONE; kind < COUNT(forms); kind++) {
        if (!list_has_ignoring_case(forms[kind].words, name) || (*value && kind < MEM_BIND_MAP))
            continue;
        bind->kind = kind;
        bind->entries.count = 0;
        if (has_list(bind) && (!*value || !value[1]))
            return FAIL(err, "missing list for \"--mem-bind=%s<list>\"", forms[kind].name);
        return !has_list(bind) || add_entry(bind, value + 1, err);
    }
    if (has_list(bind) && isxdigit((unsigned char)*word))
        return add_entry(bind, word, err);
    return FAIL(err, "unrecognized --mem-bind argument \"%s\"", word);
}

bool mem_bind_parse(const char *text, struct mem_bind *bind, struct error *err)
{
    SCOPED(words, words);
    text_split(&bind->arena, text, ",", &words);
    VEC_EACH (word, &words)
        if (!read_word(bind, *word, err))
            return false;
    size_t size = 0;
    VEC_EACH (entry, &bind->entries)
        size += strlen(*entry) + 1;
    return size <= LONGEST_LIST || FAIL(err, "the list of --mem-bind can have %d bytes", LONGEST_LIST);
}

static void add_word(struct buf *out, const char *word, bool is_wanted)
{
    if (!is_wanted)
        return;
    buf_separate(out, ",");
    buf_puts(out, word);
}

void mem_bind_format(struct buf *out, const struct mem_bind *bind)
{
    add_word(out, "verbose", bind->verbose);
    add_word(out, "prefer", bind->prefers);
    add_word(out, forms[bind->kind].name, bind->kind != MEM_BIND_NOT_SET);
    text_join(out, bind->entries.items, bind->entries.count, ",");
}

void mem_bind_set_variables(struct env *env, const struct mem_bind *bind)
{
    SCOPED(buf, whole);
    SCOPED(buf, list);
    add_word(&whole, "quiet", !bind->verbose);
    mem_bind_format(&whole, bind);
    text_join(&list, bind->entries.items, bind->entries.count, ",");
    env_set(env, "SLURM_MEM_BIND", "%s", buf_text(&whole));
    env_set(env, "SLURM_MEM_BIND_LIST", "%s", buf_text(&list));
    env_set(env, "SLURM_MEM_BIND_TYPE", "%s", forms[bind->kind].name);
    env_set_text(env, "SLURM_MEM_BIND_PREFER", bind->prefers ? "prefer" : "");
    env_set_text(env, "SLURM_MEM_BIND_VERBOSE", bind->verbose ? "verbose" : "quiet");
}

void mem_bind_list_nodes(const struct mem_bind *bind, uint32_t local_rank, const struct numbers *near,
                         const struct numbers *all, struct numbers *nodes)
{
    const char *entry = has_list(bind) ? bind->entries.items[local_rank % bind->entries.count] : "";
    if (bind->kind == MEM_BIND_MASK)
        bind_mask_read(entry, strlen(entry), nodes);
    if (bind->kind == MEM_BIND_MAP)
        VEC_PUSH(nodes, (uint32_t)strtoul(entry, NULL, 10));
    if (bind->kind == MEM_BIND_RANK && all->count)
        VEC_PUSH(nodes, all->items[local_rank % all->count]);
    for (size_t i = 0; bind->kind == MEM_BIND_LOCAL && i < near->count; i++)
        VEC_PUSH(nodes, near->items[i]);
    if (bind->prefers)
        nodes->count = MIN(nodes->count, 1);
}
