# shellcheck shell=bash
# Background servers. Each has a folder, which holds its `pid` and `log` and which its command line
# names. Needs common.sh.

START_TIMEOUT=240

# launcher FILE COMMAND...: writes a program that runs COMMAND with its own arguments added.
launcher() {
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$1"
  chmod +x "$1"
}

# reserve_port DIR: prints a port that is not in use, and that DIR has not given out before. It is
# below those of outgoing connections and of start_mysql, so it stays free while a server is down.
reserve_port() {
  local port
  mkdir -p "$1"
  while true; do
    port=$((10000 + RANDOM % 10000))
    if grep -qs ":$(printf %04X $port) " /proc/net/{tcp,udp}{,6}; then continue; fi
    if (set -o noclobber && : >"$1/$port") 2>/dev/null; then break; fi
  done
  echo $port
}

random_password() { od -An -N12 -tx1 /dev/urandom | tr -d ' \n'; }

# spawn DIR COMMAND...: it outlives its caller, so it has a process group of its own, and none of the locks.
spawn() {
  local dir=$1
  shift
  : >"$dir/log"
  set -m
  nohup "$@" </dev/null >>"$dir/log" 2>&1 8>&- 9>&- &
  set +m
  echo $! >"$dir/pid"
  disown
}

# await_log DIR PATTERN [TIMES]: waits for the server to log PATTERN; false if it exits or takes too long.
await_log() {
  local deadline=$((SECONDS + START_TIMEOUT))
  until (($(grep -c "$2" "$1/log") >= ${3:-1})); do
    kill -0 "$(<"$1/pid")" 2>/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

# failed_to_start DIR
failed_to_start() {
  tail -n 30 "$1/log" >&2
  die "${1##*/} did not start; the end of its log is above"
}

# await_start DIR PATTERN [TIMES]
await_start() { await_log "$@" || failed_to_start "$1"; }

# is_running DIR: a recorded pid may since have gone to another process, so its command line
# must still name the folder.
is_running() {
  local pid command
  [[ -s $1/pid ]] || return 1
  pid=$(<"$1/pid")
  if [[ -d /proc/self ]]; then
    command=$(tr '\0' ' ' 2>/dev/null <"/proc/$pid/cmdline")
  else
    command=$(ps -ww -o args= -p "$pid")
  fi
  [[ $command == *"$1"* ]]
}

# halt DIR: the data is about to be deleted, so a clean shutdown would only cost time.
halt() {
  if is_running "$1"; then kill -KILL "$(<"$1/pid")" 2>/dev/null || true; fi
  while is_running "$1"; do sleep 0.1; done
}
