/* The keys of the machines that have been shut out.
 *
 * They are in a file, since a tunnel outlives the relay that forked it and must still hear of them. A tunnel may be
 * unable to enter the state directory, so it keeps the file open, and the file is therefore written in place. */
#pragma once

#include "lib/base/error.h"
#include "lib/net/keys.h"

struct revoked_file {
    int reader;
    int writer; /* no tunnel keeps this one */
};

/* Makes the file if there is none. For before root is given up. */
bool revoked_open(const char *state, struct revoked_file *file, struct error *err);
void revoked_close(struct revoked_file *file);

/* An empty list changes nothing: a restored controller may not know of the keys yet. A failure is logged. */
void revoked_write(const struct revoked_file *file, ProtobufCBinaryData keys);
/* Appends them, one after another. */
void revoked_read(int reader, struct buf *keys);
bool revoked_has(int reader, const struct key32 *key);
