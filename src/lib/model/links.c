#include "lib/model/links.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

static bool parse_patience(const char *text, uint32_t *seconds)
{
    const char *unit = text;
    uint64_t count;
    if (!scan_number(&unit, UINT16_MAX, &count) || !list_has_ignoring_case("s,m,min,h", unit))
        return parse_seconds(text, seconds);
    *seconds = (uint32_t)count * (strcaseeq(unit, "s") ? 1 : strcaseeq(unit, "h") ? 3600 : 60);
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
