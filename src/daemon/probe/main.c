/* berth-probe FOLDER [--emulate], which `berth up` runs when there is no config, writes one there.
 * berth-probe --describe, which the doctor runs, prints this machine's hardware as a packed record.
 * berth-probe --serve FOLDER, which an agent starts, serves the listening socket on its standard input. */
#include <stdio.h>
#include <unistd.h>

#include "daemon/probe/probe.h"

int main(int argc, char **argv)
{
    if (argc == 3 && streq(argv[1], "--serve"))
        return probe_serve(argv[2], STDIN_FILENO);
    if (argc == 2 && streq(argv[1], "--describe"))
        return probe_describe();
    if ((argc == 2 || (argc == 3 && streq(argv[2], "--emulate"))) && *argv[1] != '-')
        return probe_write_config(argv[1], argc == 3);
    fputs("usage: berth-probe FOLDER [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
    return 2;
}
