/* berth-probe FOLDER [--emulate], which `berth up` runs when there is no config, writes one there.
 * berth-probe --describe, which the doctor runs, prints this machine's hardware as a packed record.
 * berth-probe --serve FOLDER, which an agent starts, serves the listening socket on its standard input. */
#include <stdio.h>
#include <unistd.h>

#include "daemon/probe/probe.h"
#include "daemon/probe/serve.h"
#include "daemon/probe/starter_config.h"
#include "daemon/probe/survey.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/model/record.h"

static int describe(void)
{
    SCOPED(probe, probe);
    SCOPED(buf, bytes);
    struct error err;
    probe = probe_open(NULL, NULL, NULL);
    survey_set_up(probe.survey, &(NodeSetup)NODE_SETUP__INIT);
    if (!survey_detect_machine(probe.survey, &err)) {
        log_line("%s", err.text);
        return 1;
    }
    survey_take(probe.survey);
    record_pack(&bytes, survey_collect_hardware(probe.survey));
    return fd_write_all(STDOUT_FILENO, bytes.data, bytes.size) ? 0 : 1;
}

int main(int argc, char **argv)
{
    if (argc == 3 && streq(argv[1], "--serve"))
        return probe_serve(argv[2], STDIN_FILENO);
    if (argc == 2 && streq(argv[1], "--describe"))
        return describe();
    if ((argc == 2 || (argc == 3 && streq(argv[2], "--emulate"))) && *argv[1] != '-')
        return probe_write_config(argv[1], argc == 3);
    fputs("usage: berth-probe FOLDER [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
    return 2;
}
