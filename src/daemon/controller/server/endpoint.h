/* What the controller's logic is given as a peer's `connection`: somewhere to send frames. A caller and a relay's own
 * connection each hold one. */
#pragma once

#include "lib/base/buf.h"

struct endpoint {
    /* Takes the frames out of the buffer. */
    void (*send)(struct endpoint *endpoint, struct buf *frames);
};
