"""Runs a command, and prints its wall-clock seconds and its peak resident bytes.

A child's peak starts from that of the process that spawned it, and the benchmark's own is
gigabytes. So this runs as an interpreter of its own, which imports next to nothing.
"""

import os
import signal
import sys
import time

# macOS counts in bytes, Linux in kibibytes.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    stdout_to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    start = time.perf_counter()
    pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=stdout_to_stderr)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(pid, number))
    _, status, usage = os.wait4(pid, 0)
    print(time.perf_counter() - start, usage.ru_maxrss * RSS_UNIT)
    sys.exit(os.waitstatus_to_exitcode(status))
