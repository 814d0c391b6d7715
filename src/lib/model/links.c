#include "lib/model/links.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

static bool parse_patience(const char *text, uint32_t *seconds)
{
    const char *unit = text;
    uint64_t count;
    if (!scan_number(&unit, UINT16_MAX, &count) || !list_has_ignoring_case("s,m,min,h", unit))
        return parse_seconds(text, seconds);
    uint32_t unit_s = 60;
    if (strcaseeq(unit, "s"))
        unit_s = 1;
    else if (strcaseeq(unit, "h"))
        unit_s = 3600;
    *seconds = (uint32_t)count * unit_s;
    return true;
}

bool link_policy_parse(const char *text, struct link_policy *policy)
{
    const char *time = text_after(text, "prefer:");
    *policy = (struct link_policy){strcaseeq(text, "any") ? LINKS_ANY : LINKS_PREFER, 0};
    if (time && !parse_patience(time, &policy->patience_s))
        return false;
    if (policy->patience_s || strcaseeq(text, "require"))
        policy->mode = LINKS_REQUIRE;
    return time || list_has_ignoring_case("prefer,require,any", text);
}
