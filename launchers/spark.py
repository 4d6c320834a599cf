"""Runs one rowferry job on Apache Spark: `plan` and `finish` on the driver, each share as a task.

    spark-submit [SPARK'S OPTIONS] spark.py JOB --workers N [-D NAME=VALUE]...

It needs Spark 2.4 or later, and Python 2.7 or 3. Workers get the variables that the job takes from
the driver's environment. Pass secrets that way, since Spark records its command line.
"""

import argparse
import ctypes
import fnmatch
import glob
import json
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time

from pyspark import SparkConf, SparkContext, SparkFiles, TaskContext

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401 (used in type comments)

FAILED, REFUSED = 1, 2
PR_SET_PDEATHSIG = 1
# No job, password or certificate file is larger.
SMALL_FILE = 4 << 20
# How much of a share's reject file, and of a failed command's log, goes back to the driver.
REJECTS_BYTES, LOG_BYTES = 16 << 20, 4 << 10
# Of all shares together, since Spark fails a job whose results outgrow the driver's heap of 1 GiB.
ALL_REJECTS_BYTES = 256 << 20

# Python has read TOML only since 3.11, and the keys and strings of TOML or JSON are all we need.
TOKEN = re.compile(
    r"""(?: \# | // )[^\n]* | /\*.*?\*/
    | (?: ([\w.-]+)
        | "{3}((?:[^\\]|\\.)*?"{0,2})"{3} | '{3}(.*?'{0,2})'{3}
        | "((?:[^"\\\n]|\\.)*)" | '([^'\n]*)' )
      (\s*[=:])?""",
    re.DOTALL | re.VERBOSE,
)
# In DataX's JSON, single quotes take escapes too.
DATAX_TOKEN = re.compile(TOKEN.pattern.replace(r"[^'\n]", r"(?:[^'\\]|\\.)"), TOKEN.flags)
# In a string of TOML or of DataX's JSON: a pair of surrogates, a code point, or another escape.
ESCAPE = re.compile(
    r"""\\u([dD][89abAB]HEX{2})\\u([dD][c-fC-F]HEX{2})
    | \\(xHEX{2} | uHEX{4} | U00HEX{6})
    | \\([ \t\r]*\n\s* | .)""".replace("HEX", "[0-9a-fA-F]"),
    re.VERBOSE,
)
LETTERS = {"b": "\b", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# As in host/core/src/job/variables.rs, where `$${` is a plain `${`;
# and in host/src/datax/parse/variables.rs.
VARIABLE = re.compile(r"\$(\$\{)|\$\{([^\s:}]+)(?::sql)?(?::-([^}]*))?\}")
DATAX_VARIABLE = re.compile(r"\$([A-Za-z0-9_]+)|\$\{([A-Za-z0-9_]+)\}")
FOLDER_KEYS = ("folders", "hadoop_conf_dir")
# These name data, or places to write.
UNSHIPPED_KEYS = ("path", "reject_file", "spill_dir")


class Failure(Exception):
    pass


class Stopped(BaseException):
    """By the signal in its argument. Not an Exception, which py4j would take for a lost call."""


def to_bytes(text):
    # type: (str) -> bytes
    return os.fsencode(text) if sys.version_info[0] > 2 else text  # type: ignore[return-value]


def portable(data):
    # type: (bytes) -> str
    """A string that the system turns back into these bytes, whatever an executor's locale is."""
    return data if isinstance(data, str) else data.decode("ascii", "surrogateescape")


def read(path, limit=-1):
    # type: (str, int) -> bytes
    with open(path, "rb") as file:
        return file.read(limit)


def make_folder(path):
    # type: (str) -> None
    try:
        os.makedirs(path, 0o700)
    except OSError:
        if not os.path.isdir(path):
            raise


def write(path, data, mode=0o600):
    # type: (str, bytes, int) -> None
    """By default only for its owner, since it may hold a password or rows."""
    make_folder(os.path.dirname(os.path.abspath(path)))
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(data)


def users_folder(variable, usual):
    # type: (str, str) -> str
    named = os.environ.get(variable, "")
    return os.path.join(named if os.path.isabs(named) else os.path.expanduser(usual), "rowferry")


def is_relative(path):
    # type: (str) -> bool
    return bool(path) and not os.path.isabs(path) and "\0" not in path


def real_folder(path):
    # type: (str) -> str
    return portable(to_bytes(os.path.realpath(path)))


def is_datax(name, text):
    # type: (str, bytes) -> bool
    return name.lower().endswith(".json") or bool(re.match(b"(\xef\xbb\xbf)*\\s*[{/]", text))


def matches(folder, pattern):
    # type: (str, str) -> list[str]
    """What a reader's `path` may lead to. Python's patterns have no `{a,b}` and no `**`."""
    loose = re.sub(r"\{[^}]*\}|\*\*.*", "*", pattern)
    return glob.glob(os.path.join(re.sub(r"([*?[])", r"[\1]", folder), loose))


def unescape(escape):
    # type: (re.Match[str]) -> str
    high, low, number, other = escape.groups()
    if other is not None:
        return "" if "\n" in other else LETTERS.get(other, other)
    if number:
        character = struct.pack("<I", int(number[1:], 16)).decode("utf-32-le", "replace")
    else:
        character = struct.pack("<HH", int(high, 16), int(low, 16)).decode("utf-16-le")
    return portable(character.encode("utf-8"))


def strings_of(text, is_json=False):
    # type: (str, bool) -> list[tuple[str, str]]
    """Each string value, after its key."""
    key, found = "", []
    for token in (DATAX_TOKEN if is_json else TOKEN).finditer(text):
        strings = [
            ESCAPE.sub(unescape, token.group(n)) if is_json or n in (2, 4) else token.group(n)
            for n in (2, 3, 4, 5)
            if token.group(n) is not None
        ]
        if token.group(6):
            key = (token.group(1) or strings[0]).split(".")[-1]
        else:
            found += [(key, string) for string in strings]
    return found


class Parcel(object):
    """The job, with what it needs of the driver's files and environment. It goes with each task.

    Files keep their whole paths, under another root, so that the job's relative paths still work.
    """

    def __init__(self, options):
        # type: (argparse.Namespace) -> None
        self.small_files = {}  # type: dict[str, bytes]
        self.plugins = {}  # type: dict[str, str]
        self.empty_folders = []  # type: list[str]
        # The files, and the folders with all that is in them.
        self.whole = set()  # type: set[str]
        self.plan = b""
        self.flags = ["--log-format", options.log_format] + ["-v"] * options.verbose
        for pair in options.variables:
            self.flags += ["-D", pair]
        pairs = [pair.split("=", 1) for pair in options.variables]
        self.given = {name.strip(): value for name, value in pairs}
        # None, so that an executor's variable of that name cannot take a default's place.
        self.environment = {}  # type: dict[str, str | None]

        job, (folder, self.job) = read(options.job), os.path.split(options.job)
        if is_datax(self.job, job):
            # As in DataX, its relative paths start at the working folder.
            folder, strings = ".", strings_of(self.fill_datax(portable(job)), is_json=True)
        else:
            strings = [(key, self.fill(string)) for key, string in strings_of(portable(job))]
        self.folder = real_folder(folder)  # type: str
        for key, string in strings:
            self.add_named(self.folder, key, string)
        for path in options.ship:
            self.add(os.path.join(self.folder, path))
        self.add_installed_plugins()
        self.site = self.add_site_file()
        self.small_files[os.path.join(self.folder, self.job)] = job
        self.refuse_unshipped([string for key, string in strings if key == "path"])

        for name in [string for key, string in strings if key == "env"] + options.env:
            self.pass_on(name)
        if os.environ.get("HADOOP_USER_NAME"):
            self.pass_on("HADOOP_USER_NAME")

    def pass_on(self, name):
        # type: (str) -> str | None
        value = os.environ.get(name)
        self.environment[name] = value and portable(to_bytes(value))
        return self.environment[name]

    def fill(self, string):
        # type: (str) -> str
        """Also passes on the variables that it takes from the environment."""

        def value(use):
            # type: (re.Match[str]) -> str
            plain, name, default = use.groups()
            if plain:
                return plain
            return (self.given[name] if name in self.given else self.pass_on(name)) or default or ""

        return VARIABLE.sub(value, string)

    def fill_datax(self, text):
        # type: (str) -> str
        """As in DataX, the environment plays no part."""
        return DATAX_VARIABLE.sub(
            lambda use: self.given.get(use.group(1) or use.group(2)) or use.group(), text
        )

    def add_site_file(self):
        # type: () -> str | None
        """Every worker must have the driver's, since a time zone changes the rows."""
        folders = (users_folder("XDG_CONFIG_HOME", "~/.config"), "/etc/rowferry")
        usual = filter(os.path.exists, [os.path.join(folder, "config.toml") for folder in folders])
        found = os.environ.get("ROWFERRY_CONFIG") or next(iter(usual), None)
        if not found:
            return None
        folder, name = os.path.split(portable(to_bytes(found)))
        path = os.path.join(real_folder(folder), name)
        self.add(path)
        for key, string in strings_of(portable(read(path))):
            self.add_named(os.path.dirname(path), key, self.fill(string))
        return path

    def add_named(self, folder, key, string):
        # type: (str, str, str) -> None
        """Any key may name a file, since plugins have their own."""
        if not is_relative(string):
            return
        path = os.path.join(folder, string)
        if key == "reject_file":
            self.empty_folders.append(os.path.dirname(os.path.normpath(path)))
        elif key == "spill_dir":
            self.empty_folders.append(os.path.normpath(path))
        elif key in FOLDER_KEYS and os.path.isdir(path):
            self.add(path)
        elif key not in UNSHIPPED_KEYS and os.path.isfile(path):
            is_wanted = key in ("plugin", "format") or os.path.getsize(path) <= SMALL_FILE
            if is_wanted:
                self.add(path)

    def add(self, path):
        # type: (str) -> None
        self.whole.add(os.path.normpath(path))
        if os.path.isdir(path):
            self.empty_folders.append(os.path.normpath(path))
            for name in os.listdir(path):
                self.add(os.path.join(path, portable(to_bytes(name))))
        elif path.lower().endswith(".wasm"):
            self.plugins[os.path.normpath(path)] = path
        else:
            self.small_files[os.path.normpath(path)] = read(path)

    def refuse_unshipped(self, paths):
        # type: (list[str]) -> None
        """Workers would find none of such a source, or a part, and might take that for all."""
        for path in filter(is_relative, paths):
            found = [portable(to_bytes(match)) for match in matches(self.folder, path)]
            if not self.whole.issuperset(map(os.path.normpath, found)):
                raise Failure(
                    "the job has a relative path, whose files stay on the driver; "
                    "make it absolute, on a mount that the machines share"
                )

    def add_installed_plugins(self):
        # type: () -> None
        """From the places where rowferry looks for a name, in its order, into the first of them."""
        first = os.path.join(self.folder, "plugins")
        listed = os.environ.get("ROWFERRY_PLUGIN_PATH", "").split(":")
        users = os.path.join(users_folder("XDG_DATA_HOME", "~/.local/share"), "plugins")
        for folder in filter(os.path.isdir, [first] + listed + [users]):
            for name in fnmatch.filter(os.listdir(folder), "*.wasm"):
                self.plugins.setdefault(os.path.join(first, name), os.path.join(folder, name))

    def unpack(self, scratch, locate):
        # type: (str, Any) -> str
        """Gives the job's folder there. `locate` finds a plugin's file on this machine."""
        root = os.path.join(scratch, "files")
        for folder in self.empty_folders:
            make_folder(root + folder)
        for path, data in self.small_files.items():
            write(root + path, data)
        for path, source in self.plugins.items():
            make_folder(os.path.dirname(root + path))
            os.symlink(os.path.abspath(locate(source)), root + path)
        write(os.path.join(scratch, "no-site.toml"), b"")
        write(os.path.join(scratch, "plan.json"), self.plan)
        return root + self.folder


class Workspace(object):
    """A private folder with the parcel unpacked, in which to run rowferry. It needs no home."""

    def __init__(self, parcel, program, scratch, locate):
        # type: (Parcel, str, str, Any) -> None
        self.parcel, self.program, self.scratch = parcel, os.path.abspath(program), scratch
        self.folder = parcel.unpack(scratch, locate)
        self.plan, self.report_file = self.path("plan.json"), self.path("report.json")
        self.child = None  # type: subprocess.Popen[bytes] | None
        merged = dict(os.environ)  # type: dict[str, str | None]
        merged.update(parcel.environment)
        merged.update(
            ROWFERRY_CONFIG=self.path("files" + parcel.site if parcel.site else "no-site.toml"),
            ROWFERRY_PLUGIN_PATH=None,
            TMPDIR=scratch,
            XDG_DATA_HOME=self.path("data"),
            XDG_STATE_HOME=self.path("state"),
        )
        self.environment = {name: value for name, value in merged.items() if value is not None}

    def path(self, name):
        # type: (str) -> str
        return os.path.join(self.scratch, name)

    def run(self, verb, arguments, log=None):
        # type: (str, list[str], Any) -> int
        """Gives the exit code. rowferry stops when this process dies, or the JVM above it."""
        command = [self.program, verb, "./" + self.parcel.job] + arguments + self.parcel.flags
        prctl, this, parent = ctypes.CDLL(None).prctl, os.getpid(), os.getppid()

        def stop_with_this_process():
            # type: () -> None
            # Not SIGKILL, which would leave Hive's lock behind. rowferry ends within 5 s.
            prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
            if os.getppid() != this:
                os._exit(FAILED)

        # In an executor, the standard input and output are Spark's own channels.
        with open(os.devnull, "r+b") as nothing:
            try:
                child = self.child = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=self.environment,
                    stdin=nothing,
                    stdout=nothing,
                    stderr=log,
                    close_fds=True,
                    preexec_fn=stop_with_this_process,
                )
            except OSError as cause:
                advice = "it must be built for that machine, and its folder must not be noexec"
                place = "{} on {}".format(self.program, socket.gethostname())
                raise Failure("cannot start {}: {}; {}".format(place, cause.strerror, advice))
        try:
            while child.poll() is None and os.getppid() == parent:
                time.sleep(0.1)
        finally:
            if child.poll() is None:
                child.terminate()
            code, self.child = child.wait(), None
        return code if code >= 0 else 128 - code

    def report(self):
        # type: () -> dict[str, Any]
        """Empty if rowferry was killed."""
        try:
            return dict(json.loads(read(self.report_file).decode("utf-8")))
        except (EnvironmentError, ValueError):
            return {}


def on_executor(parcel, program, work):
    # type: (Parcel, str, Any) -> Any
    """Calls `work` with a workspace on one of Spark's own disks, which the cluster clears."""
    disks = (os.environ.get("SPARK_LOCAL_DIRS") or tempfile.gettempdir()).split(",")
    scratch = os.path.abspath(tempfile.mkdtemp(prefix="rowferry-", dir=random.choice(disks)))
    try:
        space = Workspace(parcel, SparkFiles.get(program), scratch, SparkFiles.get)
        # An executor's tasks share the compiled plugins.
        cache = os.path.abspath(os.path.join(disks[0], "rowferry-cache"))
        if "SPARK_LOCAL_DIRS" in os.environ and not space.environment.get("XDG_CACHE_HOME"):
            make_folder(cache)
            space.environment["XDG_CACHE_HOME"] = cache
        return work(space)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check(space):
    # type: (Workspace) -> dict[str, Any]
    with open(space.path("log"), "wb") as log:
        code = space.run("check", [], log)
    return {"exit_code": code, "log": read(space.path("log"))[-LOG_BYTES:]}


def run_share(space, share, room):
    # type: (Workspace, str, int) -> dict[str, Any]
    """`room` is how many bytes of bad rows it may bring back."""
    arguments = ["--plan", space.plan, "--worker", share, "--report", space.report_file]
    code, outcome = space.run("run", arguments), {}  # type: int, dict[str, Any]
    outcome.update(space.report(), exit_code=code)
    named = outcome.get("reject_file")
    if named:
        path = os.path.join(space.folder, portable(named.encode("utf-8")))
        if os.path.isfile(path):
            outcome["rejects"] = read(path, room)
    return outcome


def attempt(parcel, program, work, attempts):
    # type: (Parcel, str, Any, int) -> dict[str, Any]
    """Fails the task, for Spark to retry. But the last failure is a result, so others go on."""
    try:
        outcome = dict(on_executor(parcel, program, work))
    except (Failure, EnvironmentError) as cause:
        outcome = {"exit_code": FAILED, "error": str(cause)}
    number = TaskContext.get().attemptNumber() + 1
    outcome.update(host=socket.gethostname(), attempts=number)
    # A refusal is retried too, since it may be of a server that is out of reach from here or now.
    if outcome["exit_code"] and number < attempts:
        time.sleep(min(2 ** (number - 1), 30))
        raise Failure(describe_failure(outcome).encode("ascii", "backslashreplace").decode())
    return outcome


def describe_failure(outcome):
    # type: (dict[str, Any]) -> str
    error = outcome.get("error") or outcome.get("log") or "rowferry left no report"
    text = error.decode("utf-8", "replace").strip() if isinstance(error, bytes) else error
    # Unlike format(), this gives Python 2 a unicode string when an argument is one.
    return "exit code %d on %s: %s" % (outcome["exit_code"], outcome["host"], text)


def find_program(named):
    # type: (str | None) -> str
    # The working folder is where --files puts it, in cluster mode.
    here = os.path.abspath(__file__)
    folders = [os.path.dirname(here), os.path.dirname(os.path.realpath(here)), "."]
    folders += os.environ.get("PATH", "").split(os.pathsep)
    for path in [named] if named else [os.path.join(folder, "rowferry") for folder in folders]:
        if os.path.isfile(path):
            return path
    advice = "put it beside spark.py or on the PATH, or name it with --rowferry"
    raise Failure("cannot find {}; {}".format(named or "rowferry", advice))


class Driver(object):
    def __init__(self, options, scratch):
        # type: (argparse.Namespace, str) -> None
        self.options, self.scratch, self.started = options, scratch, time.time()
        self.space = None  # type: Workspace | None
        self.shares = []  # type: list[dict[str, Any]]
        self.report = {}  # type: dict[str, Any]
        self.has_planned = self.may_succeed_later = self.is_closing = False
        self.stopped_by = 0

    def say(self, level, message):
        # type: (str, Any) -> None
        text = message.decode("utf-8", "replace") if isinstance(message, bytes) else message
        if self.options.log_format == "json":
            now = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
            job = self.report.get("job")
            text = json.dumps({"time": now, "level": level, "job": job, "message": text})
        elif level != "info":
            text = level + ": " + text
        os.write(2, (text + "\n").encode("utf-8", "replace"))

    def on_signal(self, number, _frame):
        # type: (int, Any) -> None
        self.stopped_by = number
        if self.space and self.space.child:
            self.space.child.send_signal(number)
        elif not self.is_closing:
            raise Stopped(number)

    def hear_signals(self):
        # type: () -> None
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self.on_signal)

    def copy(self, path, name):
        # type: (str, str) -> str
        """Spark knows a file by its last name alone, and fails a task if it has changed since."""
        shutil.copyfile(path, os.path.join(self.scratch, name))
        os.chmod(os.path.join(self.scratch, name), 0o700)
        return name

    def run(self):
        # type: () -> int
        self.hear_signals()
        parcel, found = Parcel(self.options), find_program(self.options.rowferry)
        program = self.copy(found, "rowferry-program")
        for number, path in enumerate(sorted(parcel.plugins)):
            name = "rowferry-plugin-{}".format(number)
            parcel.plugins[path] = self.copy(parcel.plugins[path], name)

        # The driver works as the executors do, so a file that is not shipped stops `plan` too.
        def locate(name):
            # type: (str) -> str
            return os.path.join(self.scratch, name)

        own = found if os.access(found, os.X_OK) else locate(program)
        space = self.space = Workspace(parcel, own, self.scratch, locate)

        # A second copy of a share would only wait for the first, and then fail.
        conf = SparkConf().set("spark.speculation", "false")
        if conf.get("spark.app.name", "spark.py") == "spark.py":
            conf.setAppName("rowferry " + parcel.job.encode("ascii", "replace").decode())
        spark = SparkContext(conf=conf)
        try:
            self.hear_signals()
            for name in [program] + list(parcel.plugins.values()):
                spark.addFile("file://" + locate(name))
            code = self.plan_and_share(spark, space, program)
        finally:
            spark.stop()
        return code or self.finish(space)

    def plan_and_share(self, spark, space, program):
        # type: (Any, Workspace, str) -> int
        parcel, count, attempts = space.parcel, self.options.workers, attempts_of(spark)

        # Before `plan` runs pre_sql: there must be an executor, and it must reach the servers.
        self.say("info", "checking the job on an executor")
        checking = spark.parallelize([0], 1)
        (checked,) = checking.map(lambda _: attempt(parcel, program, check, attempts)).collect()
        if checked["exit_code"]:
            # As rowferry says of a server that is down, or of a source that is late.
            self.may_succeed_later = checked["exit_code"] == FAILED and "log" in checked
            raise Failure("the job failed its check, with " + describe_failure(checked))

        code = space.run("plan", ["--out", space.plan] + ["--restart"] * self.options.restart)
        if code:
            self.report["error"] = "rowferry plan did not succeed; the driver's log says why"
            return code
        self.has_planned, parcel.plan = True, read(space.plan)
        if self.stopped_by:
            raise Stopped(self.stopped_by)

        def task(index):
            # type: (int) -> dict[str, Any]
            share = "{}/{}".format(index, count)
            room = min(REJECTS_BYTES, ALL_REJECTS_BYTES // count)
            return attempt(parcel, program, lambda space: run_share(space, share, room), attempts)

        self.say("info", "running {} shares; their logs are the executors'".format(count))
        self.shares = spark.parallelize(range(count), count).map(task).collect()
        run = json.loads(parcel.plan.decode("utf-8"))["run"]["id"]
        for index, share in enumerate(self.shares):
            self.keep_rejects(share, index, str(run))
        return 0

    def keep_rejects(self, share, index, run):
        # type: (dict[str, Any], int, str) -> None
        """Brings them off the executor's disk. Trouble here is no reason to leave the run open."""
        rejects, count = share.pop("rejects", b""), share.get("rows_rejected", 0)
        rejects = rejects[: rejects.rfind(b"\n") + 1]
        path = os.path.join(self.options.rejects, "rejects-{}-{}.jsonl".format(run, index))
        try:
            if rejects:
                write(path, rejects)
            # A share that an earlier submission completed does not list them again.
            kept = read(path).count(b"\n") if os.path.exists(path) else 0
        except EnvironmentError as cause:
            self.say("warning", "cannot keep bad rows: {}".format(cause))
            kept = 0
        if kept:
            share["reject_file"] = os.path.abspath(path)
            self.say("warning", "share {} has bad rows in {}".format(index, path))
        if kept < count:
            missing = "{} of the {} bad rows of share {}".format(count - kept, count, index)
            self.say("warning", missing + " are not listed on the driver")

    def finish(self, space):
        # type: (Workspace) -> int
        for index, share in enumerate(self.shares):
            if share["exit_code"]:
                raise Failure("share %d failed, with %s" % (index, describe_failure(share)))
        # Only `finish` knows whether it is too late to stop, and a retry would then be a new run.
        self.is_closing = True
        code = space.run("finish", ["--plan", space.plan, "--report", space.report_file])
        self.report = space.report()
        return FAILED if code == REFUSED else code

    def conclude(self, code, error):
        # type: (int, Any) -> None
        """Writes finish's report, or one like it."""
        if error is not None:
            self.say("error", error)
        if code and self.has_planned:
            self.say("info", "what was committed stays, and the same command goes on if it can")
        report = {"version": 1, "job": None, "error_kind": None}  # type: dict[str, Any]
        report["error"] = error
        for share in self.shares:
            report["job"] = share.get("job") or report["job"]
            report["error_kind"] = report["error_kind"] or share.get("error_kind")
            for name in share:
                if name.startswith("rows_"):
                    report[name] = report.get(name, 0) + share[name]
        status = "stopped" if code > 128 else "failed" if code else "succeeded"
        report.update(self.report, status=status, exit_code=code, shares=self.shares)
        report["seconds"] = round(time.time() - self.started, 3)
        try:
            write(self.options.report, json.dumps(report, indent=2).encode("ascii") + b"\n")
        except (EnvironmentError, ValueError) as cause:
            # No failure, since a retry would be a new run.
            self.say("warning", "cannot write the report: {}".format(cause))


def attempts_of(spark):
    # type: (Any) -> int
    local = re.match(r"local(\[[^,]*(?:,\s*(\d+))?\])?$", spark.master)
    return int(local.group(2) or 1 if local else spark.getConf().get("spark.task.maxFailures", "4"))


def parse_options():
    # type: () -> argparse.Namespace
    parser = argparse.ArgumentParser(
        prog="spark.py", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument

    def add_list(flag, name, metavar, meaning):
        # type: (str, str, str, str) -> None
        add(flag, dest=name, metavar=metavar, help=meaning, action="append", default=[])

    add("job", metavar="JOB", help="the job's TOML file, or a DataX job's JSON")
    add("--workers", metavar="N", type=int, required=True, help="how many shares")
    add_list("-D", "variables", "NAME=VALUE", "sets the job's ${NAME}; not for secrets")
    add_list("--env", "env", "NAME", "passes another of the driver's variables to the workers")
    add_list("--ship", "ship", "PATH", "ships another file or folder, relative to the job")
    add("--report", metavar="FILE", default=os.devnull, help="writes the outcome as JSON")
    add("--rejects", metavar="FOLDER", default=".", help="where the driver keeps bad rows")
    add("--restart", action="store_true", help="forgets an unfinished run")
    add("--rowferry", metavar="FILE", default=os.environ.get("ROWFERRY_BIN"), help="the binary")
    add("--log-format", choices=("text", "json"), default="text")
    add("-v", "--verbose", action="store_true", help="logs more")
    # The parser's own error would repeat what may be a password.
    options, strays = parser.parse_known_args([portable(to_bytes(word)) for word in sys.argv[1:]])
    if strays or not all("=" in pair for pair in options.variables):
        parser.error("name one job file, put -D before each NAME=VALUE, and use no other option")
    if not all(name in os.environ for name in options.env):
        parser.error("each --env must be followed by the name of a variable that is set")
    if not all(map(is_relative, options.ship)):
        parser.error("--ship takes a path relative to the job; an absolute one is never shipped")
    if not 1 <= options.workers <= 10000:
        parser.error("--workers must be from 1 to 10000")
    if os.path.realpath(options.report) == os.path.realpath(options.job):
        parser.error("--report would overwrite the job; give it another file")
    try:
        write(options.report, b"", 0o666)
    except EnvironmentError as cause:
        parser.error("cannot write the report: {}".format(cause))
    return options


def main():
    # type: () -> int
    options = parse_options()
    scratch = os.path.abspath(tempfile.mkdtemp(prefix="rowferry-"))
    driver, error = Driver(options, scratch), None  # type: Driver, Any
    try:
        code = driver.run()
    except Stopped as stop:
        code, error = 128 + stop.args[0], "stopped by signal {}".format(stop.args[0])
    except Exception as cause:
        code = FAILED if driver.has_planned or driver.may_succeed_later else REFUSED
        error = cause.args[0] if isinstance(cause, Failure) else "%s" % cause
    driver.is_closing = True
    shutil.rmtree(scratch, ignore_errors=True)
    driver.conclude(code, error)
    return code


if __name__ == "__main__":
    sys.exit(main())
