/* metrics: /metrics, in Prometheus's text format. */
#pragma once

#include "cmd/web/snapshot.h"

void format_metrics(struct buf *out, const struct snapshot *snapshot);
