#include "lib/base/text.h"

#include <ctype.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncasecmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool text_abbreviates(const char *word, const char *full, size_t shortest)
{
    return strlen(word) >= shortest && text_after(full, word);
}

const char *text_or(const char *text, const char *if_empty)
{
    return text && *text ? text : if_empty;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool scan_number(const char **cursor, uint64_t max, uint64_t *number)
{
    const char *at = *cursor;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*at); at++) {
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value) ||
            value > max)
            return false;
    }
    if (at == *cursor)
        return false;
    *cursor = at;
    *number = value;
    return true;
}

bool scan_byte(const char **cursor, char byte)
{
    if (**cursor != byte)
        return false;
    (*cursor)++;
    return true;
}

bool parse_u32(const char *text, uint32_t *number)
{
    uint64_t value;
    if (!scan_number(&text, UINT32_MAX, &value) || *text)
        return false;
    *number = (uint32_t)value;
    return true;
}

bool parse_yes_no(const char *text, bool *yes)
{
    *yes = list_has_ignoring_case("yes,y,true,up,on,1", text);
    return *yes || list_has_ignoring_case("no,n,false,down,off,0", text);
}

void text_split(struct arena *arena, const char *text, const char *separators, struct words *pieces)
{
    while (*(text += strspn(text, separators))) {
        size_t size = strcspn(text, separators);
        VEC_PUSH(pieces, arena_copy(arena, text, size));
        text += size;
    }
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *scan_shell_word(const char *at, struct buf *word)
{
    char quote = 0;
    for (; *at && (quote || (!isspace((unsigned char)*at) && *at != '#')); at++) {
        if (*at == '\\' && at[1] && quote != '\'')
            buf_add(word, ++at, 1);
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
        else
            buf_add(word, at, 1);
    }
    return quote ? NULL : at;
}

bool text_split_shell(struct arena *arena, const char *line, struct words *pieces)
{
    while (*(line += strspn(line, " \t\r\n\v\f")) && *line != '#') {
        SCOPED(buf, word);
        if (!(line = scan_shell_word(line, &word)))
            return false;
        VEC_PUSH(pieces, arena_strdup(arena, buf_text(&word)));
    }
    return true;
}

void text_join(struct buf *out, const char *const *words, size_t count, const char *separator)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_puts(out, separator);
        buf_puts(out, words[i]);
    }
}

static bool list_find(const char *list, const char *word, int (*compare)(const char *, const char *, size_t))
{
    size_t wanted = strlen(word);
    while (*list) {
        size_t size = strcspn(list, ",");
        if (size == wanted && compare(list, word, size) == 0)
            return true;
        list += size + (list[size] == ',');
    }
    return false;
}

bool list_has(const char *list, const char *word)
{
    return list_find(list, word, strncmp);
}

bool list_has_ignoring_case(const char *list, const char *word)
{
    return list_find(list, word, strncasecmp);
}

size_t list_count(const char *list)
{
    size_t count = 0;
    for (const char *at = list; *at; at++)
        count += *at != ',' && (at[1] == ',' || !at[1]);
    return count;
}

void list_change(struct buf *list, const char *changes)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    SCOPED(words, kept);
    text_split(&arena, changes, ",", &entries);
    if (entries.count && strchr("+-", *entries.items[0]))
        text_split(&arena, buf_text(list), ",", &kept);
    VEC_EACH (entry, &entries) {
        const char *name = *entry + (strchr("+-", **entry) != NULL);
        for (size_t i = kept.count; i--;)
            if (streq(kept.items[i], name))
                VEC_SWAP_OUT(&kept, i);
        if (**entry != '-' && *name)
            VEC_PUSH(&kept, name);
    }
    VEC_SORT(&kept, compare_texts);
    buf_resize(list, 0);
    text_join(list, kept.items, kept.count, ",");
}

void text_lower(char *text)
{
    for (; text && *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int text_compare_natural(const char *a, const char *b)
{
    const char *left = a, *right = b;
    while (*left && *right) {
        const char *left_end = left, *right_end = right;
        uint64_t x, y;
        if (scan_number(&left_end, UINT64_MAX, &x) && scan_number(&right_end, UINT64_MAX, &y)) {
            if (x != y)
                return COMPARE(x, y);
            left = left_end;
            right = right_end;
        } else if (*left == *right) {
            left++;
            right++;
        } else {
            break;
        }
    }
    return *left == *right ? strcmp(a, b) : COMPARE((unsigned char)*left, (unsigned char)*right);
}

/* Edits between two words, ignoring case; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 48 };
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    if (rows > LONGEST || columns > LONGEST)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = (unsigned char)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (strncasecmp(a + i - 1, b + j - 1, 1) != 0));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->typed, candidate);
    if (distance <= MAX(1, strlen(nearest->typed) / 3) && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
