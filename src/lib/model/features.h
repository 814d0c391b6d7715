/* Constraints on node features: "a&b", "(a|b)&c", "[rack1|rack2]", "[a*2&b*4]".
 * Operators apply from left to right, with no precedence. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

struct feature_term;

/* At least `count` of a job's nodes must match. */
struct feature_quota {
    const struct feature_term *term;
    uint32_t count;
};

struct constraint {
    struct arena arena;
    const struct feature_term *terms;
    uint32_t choices; /* at least 1; all of a job's nodes must match under the same choice */
    VEC(struct feature_quota) quotas;
    struct words names;
};

void constraint_done(struct constraint *constraint);

/* An empty text matches every node. */
bool constraint_parse(const char *text, struct constraint *constraint, struct error *err);

/* `features` is a node's comma-separated list. */
bool constraint_matches(const struct constraint *constraint, uint32_t choice, const char *features);
bool quota_matches(const struct feature_quota *quota, const char *features);
