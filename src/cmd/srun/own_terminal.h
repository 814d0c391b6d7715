/* own_terminal: the terminal on srun's standard input, which --pty hands over to the first task. */
#pragma once

#include <stdbool.h>
#include <termios.h>

#include "lib/wire/message.pb-c.h"

struct own_terminal {
    bool is_raw;
    struct termios cooked;
};

/* Does nothing if there is no terminal. */
void own_terminal_make_raw(struct own_terminal *terminal);
/* Does nothing unless it is raw. */
void own_terminal_restore(struct own_terminal *terminal);
/* Zero if there is no terminal. */
WindowSize own_terminal_size(void);
