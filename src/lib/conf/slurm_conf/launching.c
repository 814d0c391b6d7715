#include "lib/conf/slurm_conf/launching.h"

enum { MAX_VSIZE_PERCENT = 65533 };

static void check_governors(struct loader *loader)
{
    SCOPED(words, words);
    SCOPED(buf, hint);
    const struct origin *origin = loader_site_key(loader, "CpuFreqGovernors");
    if (!origin)
        return;
    buf_puts(&hint, "write some of ");
    flags_format(&hint, &cpu_governor_words, UINT32_MAX);
    text_split(loader->arena, origin->text, ",", &words);
    VEC_EACH (word, &words)
        if (!flags_parse(&cpu_governor_words, *word))
            problem_error(loader->problems, origin, hint.data, "there is no governor %s", *word);
    if (!words.count)
        loader->cluster->settings.launch.cpu_governors = DEFAULT_GOVERNORS;
}

static enum default_binding find_binding(struct loader *loader, const char *parameters)
{
    SCOPED(words, words);
    enum default_binding binding = BINDING_NOT_SET;
    text_split(loader->arena, parameters, ",", &words);
    VEC_EACH (word, &words) {
        const struct keyword *found = keyword_find(&default_binding_words, *word);
        if (found)
            binding = found->value;
    }
    return binding;
}

void launching_settle(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    struct launch_rules *rules = &settings->launch;
    check_governors(loader);
    if (rules->vsize_percent > MAX_VSIZE_PERCENT)
        problem_error(loader->problems, loader_site_key(loader, "VSizeFactor"), "write a percentage up to 65533",
                      "the value is too large");
    rules->limits_vsize = rules->vsize_percent != 0;
    rules->opens_pam_session = rules->uses_pam && !loader->cluster->emulated;
    rules->allows_x11 = list_has_ignoring_case(origin_text(settings->origins, "PrologFlags"), "X11");
    rules->home_xauthority = list_has_ignoring_case(rules->x11_parameters, "home_xauthority");
    rules->tunes_batch = list_has_ignoring_case(settings->launch_parameters, "batch_step_set_cpu_freq");
    rules->tunes_interactive = list_has_ignoring_case(settings->launch_parameters, "interactive_step_set_cpu_freq");
    rules->binding = find_binding(loader, settings->task_parameters);
}
