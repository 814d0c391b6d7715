#include "cmd/admin/token.h"

#include <assert.h>
#include <ctype.h>

static_assert(sizeof(struct token) == KEY_SIZE + TOKEN_SECRET_SIZE, "a token's text is its bytes");

/* Hexadecimal, which no shell, chat program or double click takes apart. */
void token_format(struct buf *out, char *const *addresses, size_t count, const struct token *token)
{
    SCOPED(buf, list);
    text_join(&list, (const char *const *)addresses, count, ",");
    bool has_ipv6 = strchr(buf_text(&list), '[') != NULL;
    buf_printf(out, has_ipv6 ? "'%s' " : "%s ", buf_text(&list));
    const uint8_t *bytes = (const uint8_t *)token;
    for (size_t i = 0; i < sizeof(*token); i++)
        buf_printf(out, "%02x", bytes[i]);
}

bool token_parse(const char *text, struct token *token, struct error *err)
{
    size_t digits = 0;
    while (isxdigit((unsigned char)text[digits]))
        digits++;
    const char *rest = text + digits + strspn(text + digits, " \t\r\n");
    if (digits != 2 * sizeof(*token) || *rest)
        return FAIL_HINTED(err, "that is not a whole token", "copy the whole line that `berth token` printed");
    uint8_t *bytes = (uint8_t *)token;
    for (size_t i = 0; i < sizeof(*token); i++) {
        char pair[] = {text[2 * i], text[2 * i + 1], '\0'};
        bytes[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}
