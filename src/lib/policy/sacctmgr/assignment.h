/* assignment: one Key=value of sacctmgr: which key it is, and reading its value.
 *
 * A key may end in + or -, and a value of -1 clears it. */
#pragma once

#include "lib/base/keywords.h"
#include "lib/policy/sacctmgr/editor.h"
#include "lib/policy/sacctmgr/spelling.h"

/* The kinds of record that take a key. */
enum {
    OF_PLACE = 1 << 0,      /* any association */
    OF_SUBACCOUNT = 1 << 1, /* an account's association */
    OF_ACCOUNT = 1 << 2,    /* the account itself, though its association holds these too */
    OF_PERSON = 1 << 3,
    OF_QOS = 1 << 4,
    OF_RESOURCE = 1 << 5,
};

enum edit_key {
    EDIT_UNKNOWN,
    EDIT_LIMIT,
    EDIT_ADMIN_LEVEL,
    EDIT_ALLOWED,
    EDIT_COMMENT,
    EDIT_COORDINATOR,
    EDIT_COUNT,
    EDIT_DEFAULT_ACCOUNT,
    EDIT_DEFAULT_QOS,
    EDIT_DEFAULT_WCKEY,
    EDIT_DESCRIPTION,
    EDIT_FLAGS,
    EDIT_GRACE_TIME,
    EDIT_LAST_CONSUMED,
    EDIT_LIMIT_FACTOR,
    EDIT_NEW_NAME,
    EDIT_ORGANIZATION,
    EDIT_PARENT,
    EDIT_PASSED_OVER,
    EDIT_PREEMPT,
    EDIT_PREEMPT_EXEMPT_TIME,
    EDIT_PREEMPT_MODE,
    EDIT_PRIORITY,
    EDIT_QOS,
    EDIT_RAW_USAGE,
    EDIT_SERVER_TYPE,
    EDIT_SHARES,
    EDIT_TYPE,
    EDIT_USAGE_FACTOR,
    EDIT_USAGE_THRESHOLD,
    EDIT_WCKEYS,
};

struct edit_key_row {
    const char *spellings;
    enum edit_key key;
    unsigned takers;
    const char *differs; /* how, from Slurm's; or NULL */
};

/* All but the limits, which are in spelling.h. */
extern const struct edit_key_row edit_keys[];
extern const size_t edit_key_count;

struct assignment {
    struct editor *editor;
    enum edit_key key;
    const struct limit_word *limit; /* for EDIT_LIMIT */
    const char *name, *value;       /* the first is the key as it was typed, without its sign */
    char sign;
    struct error *err;
};

/* The key is EDIT_UNKNOWN unless one of those kinds of record takes it. */
struct assignment assignment_of(struct editor *editor, const Setting *setting, unsigned takers, struct error *err);
/* Whether the change sets that key; or with the first, any key but RawUsage that those records take. */
bool change_sets_any(const struct applying *applying, unsigned takers);
bool change_sets(const struct applying *applying, unsigned takers, enum edit_key key);
bool change_sets_limit(const struct applying *applying, unsigned takers, Limit__Kind kind);

/* Lists, flags and limits on resources take += and -=. */
bool assignment_takes_sign(const struct assignment *edit);
bool assignment_clears(const struct assignment *edit);
/* Both always return false. */
bool assignment_refuse(const struct assignment *edit, const char *expected);
bool assignment_refuse_key(const struct applying *applying, const Setting *setting);
/* "SUBJECT text", once. */
void assignment_warn(const struct assignment *edit, const char *text, const char *subject);

bool assignment_read_number(const struct assignment *edit, uint32_t if_cleared, uint32_t *number);
bool assignment_read_factor(const struct assignment *edit, double if_cleared, double *factor);
bool assignment_set_text(const struct assignment *edit, char **field, bool lower);
bool assignment_set_flags(const struct assignment *edit, const struct keywords *words, uint32_t *flags);
/* In lower case, with the key's sign in front of each entry. */
const char *assignment_signed_list(const struct assignment *edit);
