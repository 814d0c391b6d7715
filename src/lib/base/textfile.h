/* Reading text files as editors really save them. */
#pragma once

#include "lib/base/buf.h"

/* Appends the file as UTF-8 with plain line ends: no byte-order mark, UTF-16 converted, CRLF and CR made LF, and
 * no-break spaces made spaces. False with errno set; EILSEQ means that it is not text. */
bool textfile_read(const char *path, size_t limit, struct buf *out);
/* The same, for bytes that have been read. */
bool textfile_decode(const struct buf *bytes, struct buf *out);
