#include "lib/format/nodes/reservations.h"

#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/base/units.h"
#include "lib/model/record_flags.h"

void format_reservation_nodes(struct buf *out, const Reservation *reservation)
{
    SCOPED(words, names);
    for (size_t i = 0; i < reservation->n_node_allocs; i++)
        VEC_PUSH(&names, reservation->node_allocs[i]->node);
    hostlist_fold(out, names.items, names.count, FOLD_FOR_PROGRAMS);
}

static const char *state_of(const Reservation *reservation, int64_t now)
{
    return reservation->start_time <= now ? "ACTIVE" : "INACTIVE";
}

static void add_text(struct buf *out, const char *before, const char *key, const char *text)
{
    buf_printf(out, "%s%s=", before, key);
    buf_puts_printable(out, text_or(text, "(null)"));
}

static void add_part(struct buf *out, const NodeAlloc *node_alloc, const char *next)
{
    SCOPED(numbers, gpus);
    if (!node_alloc->n_cpus)
        return;
    buf_printf(out, "%s  NodeName=%s CPU_IDs=", next, node_alloc->node);
    ranges_format(out, node_alloc->cpus, node_alloc->n_cpus);
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        VEC_PUSH(&gpus, node_alloc->gpus[i]->index);
    buf_puts(out, gpus.count ? " GPU_IDs=" : "");
    ranges_format(out, gpus.items, gpus.count);
}

static void add_flags(struct buf *out, const Reservation *reservation)
{
    SCOPED(arena, arena);
    SCOPED(words, flags);
    text_split(&arena, flags_text(&arena, &reservation_flag_words, reservation->flags), ",", &flags);
    VEC_EACH (flag, &flags) {
        buf_printf(out, "%s%s", flag == flags.items ? "" : ",", *flag);
        if (keyword_find(&reservation_flag_words, *flag)->value == RESERVATION_PURGE_COMP) {
            buf_puts(out, "=");
            format_seconds(out, reservation->purge_s, SPAN_FULL);
        }
    }
}

void format_reservation_record(struct buf *out, const Reservation *reservation, int64_t now, bool one_line)
{
    SCOPED(buf, nodes);
    const char *next = one_line ? " " : "\n   ";
    format_reservation_nodes(&nodes, reservation);
    add_text(out, "", "ReservationName", reservation->name);
    buf_puts(out, " StartTime=");
    format_date(out, reservation->start_time, "");
    buf_puts(out, " EndTime=");
    format_date(out, reservation->end_time, "");
    buf_puts(out, " Duration=");
    format_seconds(out, MAX(reservation->end_time - reservation->start_time, 0), SPAN_FULL);
    add_text(out, next, "Nodes", buf_text(&nodes));
    buf_printf(out, " NodeCnt=%zu CoreCnt=%u", reservation->n_node_allocs, reservation->cores);
    add_text(out, " ", "Features", reservation->features);
    add_text(out, " ", "PartitionName", reservation->partition);
    buf_puts(out, " Flags=");
    add_flags(out, reservation);
    for (size_t i = 0; i < reservation->n_node_allocs; i++)
        add_part(out, reservation->node_allocs[i], next);
    add_text(out, next, "TRES", reservation->tres);
    add_text(out, next, "AllowedPartitions", reservation->allowed_partitions);
    add_text(out, " ", "QOS", reservation->qos);
    add_text(out, next, "Users", reservation->users);
    add_text(out, " ", "Groups", reservation->groups);
    add_text(out, " ", "Accounts", reservation->accounts);
    add_text(out, " ", "Licenses", reservation->licenses);
    buf_printf(out, " State=%s BurstBuffer=(null)%sMaxStartDelay=", state_of(reservation, now), next);
    if (reservation->max_start_delay_s)
        format_seconds(out, reservation->max_start_delay_s, SPAN_FULL);
    else
        buf_puts(out, "(null)");
    if (*reservation->comment)
        add_text(out, next, "Comment", reservation->comment);
    buf_puts(out, one_line ? "\n" : "\n\n");
}

void format_reservation_table(struct buf *out, const Reservations *all, int64_t now, bool titles)
{
    static const char line[] = "%-*s  %8s  %19s  %19s  %11s  %s\n";
    int width = (int)strlen("RESV_NAME");
    for (size_t i = 0; i < all->n_list; i++)
        width = MAX(width, (int)strlen(all->list[i]->name));
    if (titles)
        buf_printf(out, line, width, "RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST");
    for (size_t i = 0; i < all->n_list; i++) {
        const Reservation *reservation = all->list[i];
        SCOPED(buf, start);
        SCOPED(buf, end);
        SCOPED(buf, length);
        SCOPED(buf, nodes);
        format_date(&start, reservation->start_time, "");
        format_date(&end, reservation->end_time, "");
        format_seconds(&length, MAX(reservation->end_time - reservation->start_time, 0), SPAN_FULL);
        format_reservation_nodes(&nodes, reservation);
        buf_printf(out, line, width, reservation->name, state_of(reservation, now), buf_text(&start), buf_text(&end),
                   length.data, buf_text(&nodes));
    }
}
