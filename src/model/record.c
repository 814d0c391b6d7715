#include "model/record.h"

void *record_new(const ProtobufCMessageDescriptor *type)
{
    void *record = xcalloc(1, type->sizeof_message);
    protobuf_c_message_init(type, record);
    return record;
}

void *record_clone(const void *record)
{
    SCOPED(buf, packed);
    record_pack(&packed, record);
    void *clone = record_unpack(((const ProtobufCMessage *)record)->descriptor, NULL, packed.data, packed.size);
    if (!clone)
        abort();
    return clone;
}

void record_free(void *record)
{
    protobuf_c_message_free_unpacked(record, NULL);
}

void record_set_text(char **field, const char *text)
{
    char *old = *field;
    *field = *text ? xstrdup(text) : (char *)protobuf_c_empty_string;
    if (old != protobuf_c_empty_string)
        free(old);
}

void record_set_bytes(ProtobufCBinaryData *field, ProtobufCBinaryData bytes)
{
    field->data = memcpy(xrealloc(field->data, bytes.len + 1), bytes.data, bytes.len);
    field->len = bytes.len;
}

void record_copy_field(void *to, const void *from, const ProtobufCFieldDescriptor *field)
{
    void *target = (char *)to + field->offset;
    const void *source = (const char *)from + field->offset;
    bool wide = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        record_set_text(target, *(char *const *)source);
    else
        memcpy(target, source, wide ? sizeof(uint64_t) : sizeof(uint32_t));
}

void record_pack(struct buf *out, const void *record)
{
    size_t size = protobuf_c_message_get_packed_size(record);
    protobuf_c_message_pack(record, (uint8_t *)buf_reserve(out, size));
    buf_resize(out, out->size + size);
}

struct budget {
    struct arena *arena;
    size_t left;
};

static void *take_from_budget(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left)
        return NULL;
    budget->left -= size;
    return arena_alloc(budget->arena, size);
}

static void leave_in_arena(UNUSED void *context, UNUSED void *memory)
{
}

void *record_unpack(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data, size_t size)
{
    /* Two bytes on the wire can ask for a whole struct, so memory is capped as well as size. */
    struct budget budget = {arena, ((size_t)64 << 20) + 4 * size};
    ProtobufCAllocator allocator = {take_from_budget, leave_in_arena, &budget};
    return protobuf_c_message_unpack(type, arena ? &allocator : NULL, size, data);
}

const char *record_enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(type, value);
    return found ? found->name : "UNKNOWN";
}
