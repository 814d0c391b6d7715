#include "cmd/accounting/sacctmgr_service.h"

#include <inttypes.h>
#include <time.h>

#include "cmd/common/output.h"
#include "lib/base/dates.h"

static void add_setting(struct buf *out, const char *key, const char *value)
{
    buf_printf(out, "%-22s = ", key);
    buf_puts_printable(out, value);
    buf_puts(out, "\n");
}

static void add_rule(struct buf *out, const Setting *rule, struct arena *arena)
{
    struct age age;
    char *value = arena_strdup(arena, rule->value);
    if (list_has_ignoring_case("yes,no", value))
        text_lower(value);
    if (!text_after(rule->key, "Purge"))
        add_setting(out, rule->key, text_or(value, streq(rule->key, "PrivateData") ? "none" : "(null)"));
    else if (!parse_age(value, &age) || (!age.months && !age.seconds))
        add_setting(out, rule->key, "NONE");
    else if (age.months)
        add_setting(out, rule->key, arena_printf(arena, "%u months", age.months));
    else if (age.seconds % 86400 == 0)
        add_setting(out, rule->key, arena_printf(arena, "%" PRId64 " days", age.seconds / 86400));
    else
        add_setting(out, rule->key, arena_printf(arena, "%" PRId64 " hours", age.seconds / 3600));
}

bool show_configuration(struct listing *listing)
{
    SCOPED(buf, text);
    buf_puts(&text, "Configuration data as of ");
    format_date_iso(&text, clock_wall_ms() / 1000);
    buf_puts(&text, "\n");
    add_setting(&text, "AccountingStorageHost", "localhost");
    add_setting(&text, "AccountingStorageType", "accounting_storage/slurmdbd");
    add_setting(&text, "SLURM_VERSION", SLURM_VERSION);
    buf_puts(&text, "\nSlurmDBD configuration:\n");
    for (size_t i = 0; i < listing->list->n_history_rules; i++)
        add_rule(&text, listing->list->history_rules[i], &listing->sheet.arena);
    add_setting(&text, "SLURMDBD_VERSION", SLURM_VERSION);
    print(&text);
    return true;
}

static void add_time(struct buf *out, const char *label, time_t time)
{
    char text[64];
    struct tm parts;
    strftime(text, sizeof(text), "%a %b %d %H:%M:%S %Y", localtime_r(&time, &parts));
    buf_printf(out, "%s%s (%" PRId64 ")\n", label, text, (int64_t)time);
}

static uint64_t weight_of(const Calls *calls, const char *order)
{
    if (spelling_matches("a[ve_time]", order))
        return calls->total_us / MAX(calls->count, 1);
    return spelling_matches("t[otal_time]", order) ? calls->total_us : calls->count;
}

static int by_weight(const void *a, const void *b, void *order)
{
    return COMPARE(weight_of(*(Calls *const *)b, order), weight_of(*(Calls *const *)a, order));
}

static void add_calls(struct buf *out, bool by_user, Calls **list, size_t count, const char *order)
{
    buf_printf(out, "\nRemote Procedure Call statistics by %s\n", by_user ? "user" : "message type");
    if (count)
        qsort_r(list, count, sizeof(Calls *), by_weight, (void *)order);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "\t%-*s(%*u) count:%-6" PRIu64 " ave_time:%-6" PRIu64 " total_time:%" PRIu64 "\n",
                   by_user ? 20 : 25, list[i]->name, by_user ? 10 : 5, list[i]->id, list[i]->count,
                   weight_of(list[i], "ave_time"), list[i]->total_us);
}

static const Statistics *diagnose(struct sacctmgr *sacctmgr, bool resets, struct error *err)
{
    const Message *answer =
        client_call(&sacctmgr->client, MESSAGE(DIAGNOSE, diagnose, resets), MESSAGE__BODY_STATISTICS, err);
    return answer ? answer->statistics : NULL;
}

/* They are sdiag's. */
bool show_statistics(struct listing *listing)
{
    static const char rule[] = "*******************************************************************\n";
    SCOPED(buf, text);
    const char *order = listing->where_count ? listing->where[0]->value : "";
    const Statistics *counts = diagnose(listing->sacctmgr, false, listing->err);
    if (!counts)
        return false;
    buf_puts(&text, rule);
    add_time(&text, "sacctmgr show stats output at ", time(NULL));
    add_time(&text, "Data since                    ", counts->since);
    buf_printf(&text, "All statistics are in microseconds\n%s", rule);
    add_calls(&text, false, counts->by_kind, counts->n_by_kind, order);
    add_calls(&text, true, counts->by_user, counts->n_by_user, order);
    print(&text);
    return true;
}

bool sacctmgr_clear_statistics(struct sacctmgr *sacctmgr, struct error *err)
{
    return diagnose(sacctmgr, true, err) != NULL;
}

/* A runaway job has ended in the queue and not in the history. Here one record serves both. */
bool show_runaway_jobs(struct listing *listing)
{
    print_line("Runaway Jobs: No runaway jobs found on cluster %s", listing->list->cluster);
    return true;
}

bool sacctmgr_ping(struct sacctmgr *sacctmgr, struct error *err)
{
    bool is_up = client_list_reservations(&sacctmgr->client, err) != NULL;
    print_line("slurmdbd(primary) at localhost is %s", is_up ? "UP" : "DOWN");
    return is_up;
}
