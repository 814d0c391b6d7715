#include "lib/format/nodes/license_record.h"

#include <inttypes.h>

#include "lib/base/dates.h"

uint64_t license_free(const LicenseInfo *license)
{
    return license->total - MIN(license->used + license->last_deficit, license->total);
}

void format_license_record(struct buf *out, const LicenseInfo *license, bool one_line)
{
    const char *next = one_line ? " " : "\n    ";
    buf_printf(out,
               "LicenseName=%s%sTotal=%" PRIu64 " Used=%" PRIu64 " Free=%" PRIu64 " Reserved=%" PRIu64 " Remote=%s",
               license->name, next, license->total, license->used, license_free(license), license->reserved,
               license->remote ? "yes" : "no");
    if (license->remote) {
        buf_printf(out, "%sLastConsumed=%u LastDeficit=%u LastUpdate=", next, license->last_consumed,
                   license->last_deficit);
        format_date(out, license->last_update, "Unknown");
    }
    buf_puts(out, "\n");
}
