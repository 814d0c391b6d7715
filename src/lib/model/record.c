#include "lib/model/record.h"

#include <assert.h>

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

static size_t size_of_field(const ProtobufCFieldDescriptor *field)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return sizeof(void *);
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

void record_copy_field(void *to, const void *from, const ProtobufCFieldDescriptor *field)
{
    void *target = (char *)to + field->offset;
    const void *source = (const char *)from + field->offset;
    assert(field->label != PROTOBUF_C_LABEL_REPEATED);
    assert(field->type != PROTOBUF_C_TYPE_MESSAGE && field->type != PROTOBUF_C_TYPE_BYTES);
    if (field->type == PROTOBUF_C_TYPE_STRING)
        record_set_text(target, *(char *const *)source);
    else
        memcpy(target, source, size_of_field(field));
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) /* which member is there */
        memcpy((char *)to + field->quantifier_offset, (const char *)from + field->quantifier_offset, sizeof(uint32_t));
}

static void swap_bytes(char *one, char *other, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char byte = one[i];
        one[i] = other[i];
        other[i] = byte;
    }
}

void record_swap_field(void *one, void *other, const ProtobufCFieldDescriptor *field)
{
    assert(!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF));
    swap_bytes((char *)one + field->offset, (char *)other + field->offset, size_of_field(field));
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        swap_bytes((char *)one + field->quantifier_offset, (char *)other + field->quantifier_offset, sizeof(size_t));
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
