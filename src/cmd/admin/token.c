#include "cmd/admin/token.h"

#include <ctype.h>

/* Hexadecimal, which no shell, chat program or double click takes apart. */
void invitation_format(struct buf *out, char *const *addresses, size_t count, const struct invitation *invitation)
{
    SCOPED(buf, list);
    text_join(&list, (const char *const *)addresses, count, ",");
    buf_printf(out, strchr(buf_text(&list), '[') ? "'%s' " : "%s ", buf_text(&list));
    for (size_t i = 0; i < sizeof(*invitation); i++)
        buf_printf(out, "%02x", ((const uint8_t *)invitation)[i]);
}

bool invitation_read(const char *token, struct invitation *invitation, struct error *err)
{
    size_t digits = 0;
    while (isxdigit((unsigned char)token[digits]))
        digits++;
    if (digits != 2 * sizeof(*invitation) || token[digits + strspn(token + digits, " \t\r\n")])
        return FAIL_HINTED(err, "that is not a whole token", "copy the whole line that `berth token` printed");
    for (size_t i = 0; i < sizeof(*invitation); i++)
        ((uint8_t *)invitation)[i] = (uint8_t)strtoul((char[]){token[2 * i], token[2 * i + 1], '\0'}, NULL, 16);
    return true;
}
