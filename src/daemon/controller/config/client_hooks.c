#include "daemon/controller/config/client_hooks.h"

uint32_t lua_timeout_s(const struct settings *site)
{
    return MAX(1, site->message_timeout_s / 2);
}

ClientHooks hooks_for_commands(const struct controller *controller)
{
    const struct settings *site = &controller->cluster->settings;
    ClientHooks hooks = CLIENT_HOOKS__INIT;
    hooks.cli_filter = (char *)site->hooks.cli_filter;
    hooks.srun_prolog = (char *)site->hooks.srun_prolog;
    hooks.srun_epilog = (char *)site->hooks.srun_epilog;
    hooks.filter_timeout_s = lua_timeout_s(site);
    hooks.program_timeout_s = site->hooks.timeout_s;
    hooks.cluster = (char *)site->name;
    hooks.bcast_dir = (char *)site->steps.bcast_dir;
    if (!streq(site->steps.bcast_exclude, USUAL_BCAST_EXCLUDE))
        hooks.bcast_exclude = (char *)site->steps.bcast_exclude;
    hooks.send_libs = site->steps.send_libs;
    hooks.test_exec = site->steps.test_exec;
    hooks.exclusive_allocation = site->steps.exclusive_allocation;
    hooks.cpu_governors = site->launch.cpu_governors == DEFAULT_GOVERNORS ? 0 : site->launch.cpu_governors;
    hooks.cpu_governor = site->launch.cpu_governor;
    return hooks;
}
