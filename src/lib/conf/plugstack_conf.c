#include "lib/conf/plugstack_conf.h"

static void check_plugin(struct loader *loader, const struct origin *entry)
{
    const char *name = text_base_name(entry->text);
    struct origin about = {.key = arena_printf(loader->arena, "%s %s", entry->key, entry->text), .at = entry->at};
    if (!list_has_ignoring_case("required,optional", entry->key)) { /* which may be of another file, and a secret */
        problem_unenforced(loader->problems, &(struct origin){.at = entry->at}, "PlugStackConfig",
                           "the line is not required, optional or include, so a required plugin may be missing");
        return;
    }
    if (list_has("spank_pyxis.so,pyxis.so", name)) /* its options are Berth's own */
        return;
    if (strcaseeq(entry->key, "optional")) {
        problem_unsupported(loader->problems, &about, "", "Berth does not act on this: jobs run without the plugin");
        return;
    }
    bool all_are_accepted = list_has_ignoring_case(loader->cluster->settings.ignored_keys, "PlugStackConfig");
    problem_unenforced(loader->problems, &about,
                       all_are_accepted ? "PlugStackConfig" : text_or(name, "PlugStackConfig"),
                       "it loads no SPANK plugin, so jobs run without this required one");
}

void plugstack_conf_read(struct loader *loader, const struct line_reader *reader)
{
    SCOPED(problems, unread);
    SCOPED(lines, lines);
    struct line_reader own = *reader;
    own.problems = &unread;
    own.of_words = true;
    lines_read_optional(
        &own, text_or(origin_text(loader->cluster->settings.origins, "PlugStackConfig"), "plugstack.conf"), &lines);
    VEC_EACH (line, &lines)
        check_plugin(loader, line->entries);
    VEC_EACH (problem, &unread.list)
        problem_unenforced(loader->problems, &(struct origin){.at = problem->at}, "PlugStackConfig",
                           arena_printf(loader->arena, "%s, so a required plugin may be missing", problem->text));
}
