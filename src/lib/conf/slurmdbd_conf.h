/* slurmdbd_conf: the rules in slurmdbd.conf: privacy, purging and coordinators.
 *
 * Its other keys set up a daemon that Berth does not have. The file holds a password, so no value is ever quoted but
 * those of the table's keys. */
#pragma once

#include "lib/conf/loader.h"

extern const struct key_table slurmdbd_keys;

void slurmdbd_conf_read(struct loader *loader, const struct line_reader *reader);
