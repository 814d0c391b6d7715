/* The grammar of --gpu-bind. */
#include "model/environment.h"

enum { MASK_BITS = 64 };

/* "0,1*2,3": the entry for a task, going round the list. */
static bool pick_entry(const char *list, int base, uint32_t local_rank, uint64_t *picked)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    uint64_t total = 0, place = local_rank;
    text_split(&arena, list, ",", &entries);
    for (int round = 0; round < 2 && entries.count; round++, place %= MAX(total, 1)) {
        VEC_EACH (entry, &entries) {
            char *end;
            uint32_t times = 1;
            *picked = strtoull(*entry, &end, text_after(*entry, "0x") ? 16 : base);
            if (end == *entry || (*end && (*end != '*' || !parse_u32(end + 1, &times) || !times)))
                return false;
            if (round && place < times)
                return true;
            place -= round ? times : 0;
            total += times;
        }
    }
    return false;
}

bool gpu_bind_choose(const char *text, uint32_t local_rank, size_t count, uint64_t *mask)
{
    text = text_after(text, "verbose,") ? text_after(text, "verbose,") : text;
    const char *value = strchrnul(text, ':') + (strchr(text, ':') != NULL);
    uint32_t number = 0;
    uint64_t picked = 0;
    *mask = 0;
    count = MAX(count, 1);
    if (text_after(text, "single:") && parse_u32(value, &number) && number)
        *mask = UINT64_C(1) << local_rank / number % count;
    else if (text_after(text, "per_task:") && parse_u32(value, &number) && number)
        for (uint64_t i = 0; i < MIN(number, MASK_BITS); i++)
            *mask |= UINT64_C(1) << ((uint64_t)local_rank * number + i) % count;
    else if (text_after(text, "map_gpu:") && pick_entry(value, 10, local_rank, &picked))
        *mask = UINT64_C(1) << picked % count;
    else if (text_after(text, "mask_gpu:") && pick_entry(value, 16, local_rank, &picked))
        *mask = picked;
    /* A task that is not bound to cores is as close to one GPU as to another. */
    else if (!*text || list_has_ignoring_case("none,closest,verbose", text))
        *mask = UINT64_MAX;
    return *mask;
}
