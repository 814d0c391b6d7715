/* Host lists and ranges. What is folded must expand to the same names. */
#include "lib/base/hostlist.h"
#include "fuzz.h"
#include "lib/base/ranges.h"

static void fold_and_expand(struct arena *arena, const struct words *names, enum fold fold)
{
    SCOPED(buf, folded);
    SCOPED(words, again);
    struct error err;
    hostlist_fold(&folded, names->items, names->count, fold);
    if (!hostlist_expand(arena, buf_text(&folded), &again, &err) || again.count != names->count)
        abort();
    for (size_t i = 0; i < names->count; i++)
        if (!streq(names->items[i], again.items[i]))
            abort();
}

void fuzz(struct arena *arena, const char *text, UNUSED size_t size)
{
    SCOPED(words, names);
    SCOPED(numbers, numbers);
    SCOPED(buf, out);
    struct error err;
    if (ranges_parse(text, 100000, &numbers))
        ranges_format(&out, numbers.items, numbers.count);
    if (!hostlist_expand(arena, text, &names, &err))
        return;
    fold_and_expand(arena, &names, FOLD_FOR_PROGRAMS);
    hostlist_sort(&names);
    fold_and_expand(arena, &names, FOLD_FOR_PEOPLE);
}
