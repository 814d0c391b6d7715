#include "daemon/controller/queries/machines.h"

#include "daemon/controller/tables/network.h"
#include "lib/wire/channel.h"

bool handle_list_machines(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(map, connected);
    const Network *network = network_record(call->controller);
    MachineList list = MACHINE_LIST__INIT;
    VEC_EACH (peer, relays_admitted(call->controller))
        map_put_text(&connected, (*peer)->relay->name, (*peer)->relay);
    list.machines = ARENA_NEW(&arena, Machine *, network->n_machines);
    for (size_t i = 0; i < network->n_machines; i++) {
        Machine *machine = list.machines[list.n_machines++] = arena_copy(&arena, network->machines[i], sizeof(Machine));
        const struct relay *relay = map_get_text(&connected, machine->name);
        machine->connected = relay != NULL;
        if (relay)
            machine->address = (char *)relay->end.host;
    }
    call_answer(call, MESSAGE(MACHINE_LIST, machine_list, &list));
    return true;
}
