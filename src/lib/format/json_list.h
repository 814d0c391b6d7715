/* json_list: the document that --json prints on Slurm's commands, as Slurm 25.05 does with data_parser/v0.0.41.
 *
 * It has one list. Each entry is written as it comes, so a long queue takes no more memory than a short one. */
#pragma once

#include "lib/format/json.h"

struct json_list {
    struct buf *out;
    size_t count;
};

struct json_list json_list_begin(struct buf *out, const char *key);
/* Frees the entry. */
void json_list_add(struct json_list *list, json_t *entry);
void json_list_end(struct json_list *list, const char *cluster);
/* For a document of another shape: adds what all of them end with. */
void json_document_end(json_t *document, const char *cluster);
