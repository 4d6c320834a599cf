#!/usr/bin/env python3
"""Stands in for DataX's bin/datax.py, under Python 2.7 or 3.

It turns into `rowferry datax`, so that every signal, even SIGKILL, reaches the job itself. The
program is the one that ROWFERRY_BIN names, or else the one beside this file, or else on the PATH.
"""

import os
import sys


def program():
    # type: () -> str
    named = os.environ.get("ROWFERRY_BIN")
    if named:
        return named
    # This file may be a link, with the program beside either end.
    for script in (os.path.abspath(__file__), os.path.realpath(__file__)):
        beside = os.path.join(os.path.dirname(script), "rowferry")
        if os.path.isfile(beside):
            return beside
    return "rowferry"


def main():
    # type: () -> None
    rowferry = program()
    try:
        os.execvp(rowferry, [rowferry, "datax"] + sys.argv[1:])
    except OSError as cause:
        advice = "put it beside datax.py or on the PATH, or name it in ROWFERRY_BIN"
        sys.exit("error: cannot start {}: {}; {}".format(rowferry, cause.strerror, advice))


if __name__ == "__main__":
    main()
