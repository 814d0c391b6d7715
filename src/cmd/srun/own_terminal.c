#include "cmd/srun/own_terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

void own_terminal_make_raw(struct own_terminal *terminal)
{
    terminal->is_raw = tcgetattr(STDIN_FILENO, &terminal->cooked) == 0;
    struct termios raw = terminal->cooked;
    cfmakeraw(&raw);
    if (terminal->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

void own_terminal_restore(struct own_terminal *terminal)
{
    if (terminal->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->cooked);
    terminal->is_raw = false;
}

WindowSize own_terminal_size(void)
{
    struct winsize now = {0};
    WindowSize size = WINDOW_SIZE__INIT;
    ioctl(STDIN_FILENO, TIOCGWINSZ, &now);
    size.rows = now.ws_row;
    size.columns = now.ws_col;
    return size;
}
