#include "cmd/srun/step_bcast.h"

#include "cmd/srun/broadcast.h"
#include "lib/base/env.h"

/* The name is the step's own, so that two steps with one folder do not replace each other's program. */
static const char *choose_destination(struct arena *arena, const struct step_part *part)
{
    const char *own_name = arena_printf(arena, "slurm_bcast_%u.%u", part->step->job_id, part->step->id);
    if (part->rank_shift)
        own_name = arena_printf(arena, "%s+%u", own_name, part->first_node);
    return broadcast_destination(arena, own_name, text_or(part->options->bcast, own_name),
                                 part->options->spec.work_dir);
}

static void put_libraries_first(struct arena *arena, const char *folder, Inheritance *inheritance)
{
    SCOPED(env, env);
    SCOPED(buf, block);
    env_put_block(&env, inheritance->environment.data, inheritance->environment.len);
    const char *rest = text_or(env_get(&env, "LD_LIBRARY_PATH"), "");
    buf_add(&block, inheritance->environment.data, inheritance->environment.len);
    buf_printf(&block, "LD_LIBRARY_PATH=%s%s%s", folder, *rest ? ":" : "", rest);
    inheritance->environment = (ProtobufCBinaryData){block.size + 1, arena_copy(arena, block.data, block.size)};
}

bool step_bcast(const char *state, const struct step_part *part, const char *program, struct error *err)
{
    SCOPED(words, nodes);
    struct arena *arena = &part->parser->arena;
    step_node_names(part->step, &nodes);
    struct broadcast broadcast = {
        .to = &(struct recipients){.job = part->allocation->job, .nodes = nodes},
        .to_count = 1,
        .source = program,
        .destination = choose_destination(arena, part),
        .replaces = true,
        .width = part->allocation->site->tree_width,
        .send_libs = part->options->send_libs,
        .exclude = part->options->bcast_exclude,
    };
    const char *libraries = broadcast_library_folder(arena, &broadcast);
    part->launch->commands[0]->arguments[0] = (char *)broadcast.destination;
    if (libraries)
        put_libraries_first(arena, libraries, part->launch->inheritance);
    return broadcast_file(state, &broadcast, err);
}
