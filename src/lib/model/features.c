#include "lib/model/features.h"

enum { DEEPEST = 8, MAX_NAMES = 256 };

struct feature_term {
    const char *name; /* or NULL for a group */
    struct feature_term *group, *next;
    bool or_previous, is_choice, has_quota;
};

void constraint_done(struct constraint *constraint)
{
    VEC_FREE(&constraint->quotas);
    VEC_FREE(&constraint->names);
    arena_done(&constraint->arena);
}

static struct feature_term *scan_terms(const char **cursor, struct constraint *constraint, int depth);

/* Square brackets round "a|b" ask for all of one or all of the other. Only one such choice is allowed. */
static bool note_choice(struct feature_term *term, struct constraint *constraint)
{
    uint32_t choices = 1;
    for (const struct feature_term *part = term->group; part; part = part->next)
        choices += part->or_previous;
    if (choices == 1)
        return true;
    term->is_choice = constraint->choices == 1;
    constraint->choices = choices;
    return term->is_choice;
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it
static struct feature_term *scan_term(const char **cursor, struct constraint *constraint, int depth)
{
    struct feature_term *term = ARENA_NEW(&constraint->arena, struct feature_term, 1);
    bool square = scan_byte(cursor, '[');
    if (square || scan_byte(cursor, '(')) {
        term->group = depth < DEEPEST ? scan_terms(cursor, constraint, depth + 1) : NULL;
        if (!term->group || !scan_byte(cursor, square ? ']' : ')'))
            return NULL;
        if (square && !note_choice(term, constraint))
            return NULL;
    } else {
        size_t size = strcspn(*cursor, "&|,()[]* ");
        if (!size || constraint->names.count == MAX_NAMES)
            return NULL;
        term->name = arena_copy(&constraint->arena, *cursor, size);
        VEC_PUSH(&constraint->names, term->name);
        *cursor += size;
    }
    if (scan_byte(cursor, '*')) {
        uint64_t count;
        if (!scan_number(cursor, UINT32_MAX, &count))
            return NULL;
        term->has_quota = true;
        VEC_PUSH(&constraint->quotas, (struct feature_quota){term, (uint32_t)count});
    }
    return term;
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it
static struct feature_term *scan_terms(const char **cursor, struct constraint *constraint, int depth)
{
    struct feature_term *first = NULL;
    struct feature_term **link = &first;
    bool or_previous = false;
    do {
        *link = scan_term(cursor, constraint, depth);
        if (!*link)
            return NULL;
        (*link)->or_previous = or_previous;
        link = &(*link)->next;
        or_previous = scan_byte(cursor, '|');
    } while (or_previous || scan_byte(cursor, '&') || scan_byte(cursor, ','));
    return first;
}

bool constraint_parse(const char *text, struct constraint *constraint, struct error *err)
{
    const char *cursor = text;
    constraint->choices = 1;
    if (!*text)
        return true;
    constraint->terms = scan_terms(&cursor, constraint, 0);
    if (constraint->terms && !*cursor)
        return true;
    return REFUSE(err, ERR_INVALID_FEATURE, "cannot read \"%s\" at character %d", text, (int)(cursor - text) + 1);
}

static bool terms_match(const struct feature_term *term, bool is_choice, uint32_t choice, const char *features);

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it
static bool term_matches(const struct feature_term *term, uint32_t choice, const char *features)
{
    return term->name ? list_has(features, term->name) : terms_match(term->group, term->is_choice, choice, features);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it
static bool terms_match(const struct feature_term *term, bool is_choice, uint32_t choice, const char *features)
{
    bool matches = true;
    for (uint32_t seen = 0; term; term = term->next) {
        seen += term->or_previous;
        if (is_choice && seen != choice)
            continue;
        bool here = term->has_quota || term_matches(term, choice, features);
        if (term->or_previous && !is_choice)
            matches = matches || here;
        else
            matches = matches && here;
    }
    return matches;
}

bool constraint_matches(const struct constraint *constraint, uint32_t choice, const char *features)
{
    return terms_match(constraint->terms, false, choice, features);
}

bool quota_matches(const struct feature_quota *quota, const char *features)
{
    return term_matches(quota->term, 0, features);
}
