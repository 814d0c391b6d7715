/* A licence as `scontrol show licenses` shows it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

uint64_t license_free(const LicenseInfo *license);
void format_license_record(struct buf *out, const LicenseInfo *license, bool one_line);
