/* Reading the config from the real files. */
#pragma once

#include "daemon/controller/server/options.h"
#include "lib/conf/conf.h"

/* As conf_load(). `network` and `earlier` are as in struct conf_source. */
struct cluster *config_files_load(const struct server_options *options, struct problems *problems,
                                  const Network *network, const struct cluster *earlier);

/* Appends an account of what a load finds, which differs for a user who cannot read one of the files. */
void config_files_describe(const struct server_options *options, const Network *network, struct buf *out);
