/* request_key: a request as part of a hash table's key. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/request.h"

/* Appends bytes that are equal only for equal requests. They are made from the whole struct, so a new field of it
 * cannot be left out. */
void request_key_add(struct buf *key, const struct request *request);
