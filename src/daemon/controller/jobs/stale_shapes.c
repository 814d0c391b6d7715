#include "daemon/controller/jobs/stale_shapes.h"

#include "daemon/controller/tables/cohorts.h"
#include "lib/sched/sched.h"

struct stale_shapes {
    VEC(struct shape *) shapes;
    uint32_t round;
};

struct stale_shapes *stale_shapes_new(void)
{
    struct stale_shapes *stale = xcalloc(1, sizeof(*stale));
    stale->round = 1;
    return stale;
}

void stale_shapes_free(struct stale_shapes *stale)
{
    VEC_FREE(&stale->shapes);
    free(stale);
}

void spec_shed_stale_shapes(struct controller *controller, struct spec *spec)
{
    if (!spec->cohort || !spec->cohort->is_stale)
        return;
    VEC_EACH (shape, &spec->shapes)
        VEC_PUSH(&controller->stale_shapes->shapes, *shape);
    VEC_EACH (shape, &spec->drawn)
        VEC_PUSH(&controller->stale_shapes->shapes, *shape);
    spec->shapes.count = spec->drawn.count = 0;
    spec_drop_shapes(controller, spec);
    spec->reshaped_in = controller->stale_shapes->round;
}

bool spec_has_shed_shapes(const struct controller *controller, const struct spec *spec)
{
    return spec->reshaped_in == controller->stale_shapes->round;
}

bool stale_shapes_put_one(struct controller *controller)
{
    struct stale_shapes *stale = controller->stale_shapes;
    if (stale->shapes.count) {
        sched_put_shape(controller->sched, stale->shapes.items[--stale->shapes.count]);
        return true;
    }
    VEC_FREE(&stale->shapes);
    stale->round++;
    return false;
}
