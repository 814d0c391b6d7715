#include "daemon/controller/server/site_program_pools.h"

#include "lib/base/log.h"

// clang-format off
static const struct {
    size_t at_once, in_all;
} limits[SITE_PROGRAM_KINDS] = {
    [SITE_PROLOG] = {32, SIZE_MAX}, /* each is for a job that holds its resources meanwhile */
    [SITE_EPILOG] = {32, 100000},
    [SITE_MAIL] = {8, 10000},
    [SITE_POWER] = {256, SIZE_MAX}, /* each may take minutes, and has nodes whose time is running */
    [SITE_TRIGGER] = {32, 10000},
    [SITE_USER_TRIGGER] = {32, 10000},
};
// clang-format on

struct site_program_pools {
    struct helpers *of_kind[SITE_PROGRAM_KINDS];
    helper_answer *answer;
    void *context;
};

struct site_program_pools *site_program_pools_new(uv_loop_t *loop, const char *state, helper_answer *answer,
                                                  void *context)
{
    struct site_program_pools *pools = xcalloc(1, sizeof(*pools));
    *pools = (struct site_program_pools){.answer = answer, .context = context};
    for (size_t kind = 0; kind < SITE_PROGRAM_KINDS; kind++)
        pools->of_kind[kind] = helpers_new(loop, state, limits[kind].at_once, HELPER_FOR_ONE_CALL);
    return pools;
}

void site_program_pools_free(struct site_program_pools *pools)
{
    for (size_t kind = 0; kind < SITE_PROGRAM_KINDS; kind++)
        helpers_free(pools->of_kind[kind]);
    free(pools);
}

void site_program_pools_use_broker(struct site_program_pools *pools, int line)
{
    for (size_t kind = 0; kind < SITE_PROGRAM_KINDS; kind++)
        helpers_use_broker(pools->of_kind[kind], line);
}

void site_program_pools_run(struct site_program_pools *pools, enum site_program_kind kind, const SiteProgram *program)
{
    if (helpers_count_calls(pools->of_kind[kind]) < limits[kind].in_all)
        helpers_run_site_program(pools->of_kind[kind], program, pools->answer, pools->context);
    else
        log_refusal("%s is not run, since %zu like it have yet to end", program->title, limits[kind].in_all);
}
