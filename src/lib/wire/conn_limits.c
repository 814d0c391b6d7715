#include "lib/wire/conn_limits.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/wire/channel.h"

size_t conn_limits_share_of_files(void)
{
    enum { SHARES = 4 };
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur / SHARES : SIZE_MAX;
}

size_t conn_limits_per_user(void)
{
    enum { MAX_CONNECTIONS = 4096 };
    return MIN(MAX_CONNECTIONS, conn_limits_share_of_files());
}

void conn_limits_turn_away(int fd, uint32_t uid)
{
    SCOPED(buf, cause);
    SCOPED(buf, frame);
    buf_printf(&cause, "you have %zu connections open on this machine, which is the limit", conn_limits_per_user());
    log_refusal("refused user %u: %s", uid, buf_text(&cause));
    frame_put_away(&frame, buf_text(&cause));
    send(fd, frame.data, frame.size, MSG_NOSIGNAL);
    close(fd);
}
