#include "lib/net/carry.h"

/* In pieces, each of which shows that the sender is alive. */
void carry_bytes(struct link *link, uint32_t stream, ProtobufCBinaryData bytes)
{
    enum { PIECE = 256 << 10 };
    Carried carried = CARRIED__INIT;
    carried.stream = stream;
    for (size_t sent = 0; sent < bytes.len; sent += PIECE) {
        carried.data = (ProtobufCBinaryData){MIN(PIECE, bytes.len - sent), bytes.data + sent};
        link_send(link, MESSAGE(CARRIED, carried, &carried));
    }
}

void carry_close(struct link *link, uint32_t stream)
{
    Carried carried = CARRIED__INIT;
    carried.stream = stream;
    carried.closes = true;
    link_send(link, MESSAGE(CARRIED, carried, &carried));
}
