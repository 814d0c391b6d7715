#include "daemon/pmix/to_supervisor.h"

#include <pthread.h>

#include "lib/base/files.h"
#include "lib/wire/pmix.h"

static void write_frame(const struct buf *frame)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    fd_write_all(PMIX_SUPERVISOR_FD, frame->data, frame->size);
    pthread_mutex_unlock(&lock);
}

void to_supervisor_send(const Exchange *exchange)
{
    SCOPED(buf, frame);
    frame_put(&frame, MESSAGE(EXCHANGE, exchange, (Exchange *)exchange));
    write_frame(&frame);
}

void to_supervisor_fail(const struct error *err)
{
    SCOPED(buf, frame);
    frame_put_failure(&frame, err);
    write_frame(&frame);
}
