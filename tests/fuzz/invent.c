#include "invent.h"

#include "lib/base/text.h"

uint8_t dice_roll(struct dice *dice)
{
    return dice->at < dice->end ? *dice->at++ : 0;
}

static void put_varint(struct buf *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buf_fill(out, (char)(value | 0x80), 1);
    buf_fill(out, (char)value, 1);
}

static uint64_t invent_number(struct dice *dice)
{
    static const uint64_t edges[] = {64,         65,        1000,       2048,       65536,      1800000000,
                                     1800000600, INT32_MAX, 1U << 31,   0xFFFFFFFB, 0xFFFFFFFE, UINT32_MAX,
                                     1ULL << 40, INT64_MAX, 1ULL << 63, UINT64_MAX};
    uint8_t roll = dice_roll(dice);
    return roll < 192 ? roll % 12 : edges[roll % COUNT(edges)];
}

/* Mostly what the cluster knows, so that requests get deep into their handlers. */
static void invent_text(struct dice *dice, struct buf *out)
{
    static const char words[] =
        "n1 n2 n[1-2] main high gpu:1 gpu:a100:2 shard:1 1 2 0-3 0-7%2 afterok:1 afterany:2?after:3+1 singleton root "
        "lab "
        "user normal r ALL fast [fast*1&slow*1] tool:1 low require prefer:10 enforce-binding Name Account User Parent "
        "QOS Partition GrpTRES MaxTRES GrpTRESMins MaxJobs MaxWall Fairshare Priority Preempt PreemptMode Flags cpu=2 "
        "gres/gpu=1 -1 State Reason DRAIN DOWN RESUME Weight Gres MaxTime Nodes NodeCnt CoreCnt TRES Licenses "
        "ReservationName StartTime EndTime Duration Users Accounts now now+1hour DAILY MAINT Comment comment partition "
        "time_limit_min min_nodes ntasks gres dependency nice qos account reservation array_throttle n1:0";
    static struct arena arena;
    static struct words list;
    uint8_t roll = dice_roll(dice);
    if (!list.count)
        text_split(&arena, words, " ", &list);
    if (roll < 128)
        buf_puts(out, list.items[roll % list.count]);
    for (int left = roll < 128 ? 0 : roll % 32; left--;)
        buf_fill(out, (char)dice_roll(dice), 1);
}

/* NOLINTBEGIN(misc-no-recursion): no type contains itself */
static void invent_body(struct dice *dice, const ProtobufCFieldDescriptor *field, struct buf *out)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        invent_text(dice, out);
    else
        for (int left = type->n_fields ? dice_roll(dice) % 12 : 0; left-- && dice->at < dice->end;)
            invent_field(dice, &type->fields[dice_roll(dice) % type->n_fields], out);
}

void invent_field(struct dice *dice, const ProtobufCFieldDescriptor *field, struct buf *out)
{
    SCOPED(buf, body);
    uint64_t tag = (uint64_t)field->id << 3;
    if (field->type >= PROTOBUF_C_TYPE_STRING) {
        invent_body(dice, field, &body);
        put_varint(out, tag | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        put_varint(out, body.size);
        buf_add(out, buf_text(&body), body.size);
    } else if (field->type == PROTOBUF_C_TYPE_FIXED64 || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        uint64_t number = invent_number(dice);
        put_varint(out, tag | PROTOBUF_C_WIRE_TYPE_64BIT);
        buf_add(out, &number, sizeof(number));
    } else {
        put_varint(out, tag | PROTOBUF_C_WIRE_TYPE_VARINT);
        put_varint(out, invent_number(dice));
    }
}
/* NOLINTEND(misc-no-recursion) */
