/* Working with the records that protobuf-c generates.
 *
 * A record on the heap owns its strings and parts, and is freed by record_free(). A record on the stack borrows them.
 * Strings are never NULL; a part that is a record may be. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/base/arena.h"
#include "lib/base/buf.h"

/* A heap record with every field at its default. */
void *record_new(const ProtobufCMessageDescriptor *type) __attribute__((returns_nonnull));
void *record_clone(const void *record) __attribute__((returns_nonnull));
void record_free(void *record);

/* Replaces a string of a heap record with a copy of `text`. */
void record_set_text(char **field, const char *text);
void record_set_bytes(ProtobufCBinaryData *field, ProtobufCBinaryData bytes);
/* Copies one string or number between two records of a type; `to` is on the heap. */
void record_copy_field(void *to, const void *from, const ProtobufCFieldDescriptor *field);
/* For any field outside a oneof. Both are on the heap. */
void record_swap_field(void *one, void *other, const ProtobufCFieldDescriptor *field);

/* Appends to a repeated field of a heap record, which takes over the value. */
#define RECORD_APPEND(record, field, value)                                                                            \
    do {                                                                                                               \
        (record)->field = xrealloc((record)->field, ((record)->n_##field + 1) * sizeof(__typeof__(*(record)->field))); \
        (record)->field[(record)->n_##field++] = (value);                                                              \
    } while (0)

/* Points a repeated field of a stack record at a vector's items. */
#define RECORD_BORROW(record, field, vec)                                                                              \
    ((record)->field = (__typeof__((record)->field))(vec)->items, (record)->n_##field = (vec)->count)

void record_pack(struct buf *out, const void *record);
/* Into the arena, or onto the heap if that is NULL. NULL for bytes that are not such a record, or that would take
 * far more memory than any honest record of their size. */
void *record_unpack(const ProtobufCMessageDescriptor *type, struct arena *arena, const void *data, size_t size);

/* An enum value's name, or "UNKNOWN". */
const char *record_enum_name(const ProtobufCEnumDescriptor *type, int value);
