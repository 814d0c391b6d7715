"""A command on a terminal of its own."""

import fcntl
import os
import pty
import select
import struct
import termios

from harness import PATIENCE, wait_for


class Terminal:
    def __init__(self, cluster, *words):
        self.master, self.slave = pty.openpty()
        self.resize(24, 80)
        self.modes = termios.tcgetattr(self.slave)
        self.seen = ""
        self.process = cluster.start("setsid", "--ctty", *words, stdin=self.slave, stdout=self.slave, stderr=self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.master, 4096).decode()
        self.seen = self.seen.partition(text)[2]


class Screen:
    """What a terminal of that size shows, by way of a tmux of its own."""

    def __init__(self, cluster, columns, rows, command):
        self.cluster = cluster
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", rows, command + "; echo left $?; cat")

    def tmux(self, *words):
        return self.cluster.out("tmux", "-S", self.cluster.folder / "tmux", *words, env={"LANG": "C.UTF-8"})

    def shows(self, *texts):
        wait_for(lambda: (shown := self.tmux("capture-pane", "-p")) and all(text in shown for text in texts) or shown)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
