#include "lib/base/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_DIGITS = 18 };
#define LARGEST_NUMBER 999999999999999999

struct expansion {
    struct arena *arena;
    struct words *names;
    struct buf name; /* what has been expanded so far */
    struct error *err;
};

static bool expand_from(struct expansion *expansion, const char *rest);

/* `at` is just inside a bracket, and `rest` just past its end. */
// NOLINTNEXTLINE(misc-no-recursion): the longest name bounds it
static bool expand_bracket(struct expansion *expansion, const char *at, const char *rest)
{
    size_t stem = expansion->name.size;
    do {
        const char *start = at;
        uint64_t first, last;
        if (!scan_number(&at, LARGEST_NUMBER, &first))
            return FAIL(expansion->err, "a bracket holds something other than numbers and ranges");
        int width = (int)(at - start);
        last = first;
        if (scan_byte(&at, '-') && (!scan_number(&at, LARGEST_NUMBER, &last) || last < first))
            return FAIL(expansion->err, "a range has no end, or ends before it starts");
        for (uint64_t number = first; number <= last; number++) {
            buf_resize(&expansion->name, stem);
            buf_printf(&expansion->name, "%0*" PRIu64, width, number);
            if (!expand_from(expansion, rest))
                return false;
        }
    } while (scan_byte(&at, ','));
    if (*at != ']')
        return FAIL(expansion->err, "a bracket holds something other than numbers and ranges");
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the longest name bounds it
static bool expand_from(struct expansion *expansion, const char *rest)
{
    size_t plain = strcspn(rest, "[]");
    buf_add(&expansion->name, rest, plain);
    rest += plain;
    if (expansion->name.size > HOSTLIST_LONGEST_NAME)
        return FAIL(expansion->err, "a name is longer than %d characters", HOSTLIST_LONGEST_NAME);
    if (*rest) {
        const char *close = strchr(rest, ']');
        if (*rest == ']' || !close)
            return FAIL(expansion->err, "its brackets do not pair up");
        return expand_bracket(expansion, rest + 1, close + 1);
    }
    if (expansion->names->count >= HOSTLIST_MAX_NAMES)
        return FAIL(expansion->err, "it names more than %d hosts", HOSTLIST_MAX_NAMES);
    VEC_PUSH(expansion->names, arena_strdup(expansion->arena, buf_text(&expansion->name)));
    return true;
}

static size_t entry_size(const char *entry)
{
    size_t size = 0;
    for (bool inside = false; entry[size] && (inside || !strchr(", \t\r\n", entry[size])); size++)
        inside = entry[size] == '[' || (inside && entry[size] != ']');
    return size;
}

bool hostlist_expand(struct arena *arena, const char *list, struct words *names, struct error *err)
{
    struct expansion expansion = {.arena = arena, .names = names, .err = err};
    bool ok = true;
    while (ok && *(list += strspn(list, ", \t\r\n"))) {
        size_t size = entry_size(list);
        const char *entry = arena_copy(arena, list, size);
        buf_resize(&expansion.name, 0);
        if (!(ok = expand_from(&expansion, entry)))
            error_prefix(err, "bad host list \"%.100s\": ", entry);
        list += size;
    }
    buf_done(&expansion.name);
    return ok;
}

/* A name cut round its last number. `digits` is 0 if it cannot be folded. */
struct parts {
    const char *name, *suffix;
    int stem, digits;
    uint64_t number;
};

static struct parts cut(const char *name, enum fold fold)
{
    size_t end = strlen(name);
    while (fold == FOLD_FOR_PEOPLE && end && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;
    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    int digits = end - start <= MAX_DIGITS ? (int)(end - start) : 0;
    return (struct parts){
        .name = name,
        .suffix = name + end,
        .stem = (int)start,
        .digits = digits,
        .number = digits ? strtoull(name + start, NULL, 10) : 0,
    };
}

static bool same_pattern(const struct parts *a, const struct parts *b)
{
    return a->digits && b->digits && a->stem == b->stem && strncmp(a->name, b->name, a->stem) == 0 &&
           streq(a->suffix, b->suffix);
}

/* Whether a range that began at `first` would expand to exactly `next` after `last`. */
static bool continues(const struct parts *first, const struct parts *last, const struct parts *next)
{
    return next->number == last->number + 1 &&
           snprintf(NULL, 0, "%0*" PRIu64, first->digits, next->number) == next->digits;
}

static void fold_family(struct buf *out, const char *const *names, size_t count, enum fold fold)
{
    struct parts head = cut(names[0], fold);
    buf_printf(out, "%.*s[", head.stem, head.name);
    for (size_t i = 0; i < count;) {
        struct parts first = cut(names[i], fold);
        struct parts last = first;
        buf_printf(out, "%s%.*s", i ? "," : "", first.digits, first.name + first.stem);
        while (++i < count) {
            struct parts next = cut(names[i], fold);
            if (!continues(&first, &last, &next))
                break;
            last = next;
        }
        if (last.number != first.number)
            buf_printf(out, "-%.*s", last.digits, last.name + last.stem);
    }
    buf_printf(out, "]%s", head.suffix);
}

void hostlist_fold(struct buf *out, const char *const *names, size_t count, enum fold fold)
{
    for (size_t first = 0, end; first < count; first = end) {
        struct parts head = cut(names[first], fold);
        for (end = first + 1; end < count; end++) {
            struct parts next = cut(names[end], fold);
            if (!same_pattern(&head, &next))
                break;
        }
        if (first)
            buf_puts(out, ",");
        if (end - first == 1)
            buf_puts(out, names[first]);
        else
            fold_family(out, names + first, end - first, fold);
    }
}

static int compare_names(const void *a, const void *b)
{
    return text_compare_natural(*(const char *const *)a, *(const char *const *)b);
}

void hostlist_sort(struct words *names)
{
    VEC_SORT(names, compare_names);
}

bool hostnames_match(const char *a, const char *b)
{
    size_t size = strcspn(a, ".");
    return size == strcspn(b, ".") && strncasecmp(a, b, size) == 0;
}
