# shellcheck shell=bash
# What every script starts from: strict mode, the project's folders, messages and clean-up.

set -euo pipefail
unset CDPATH

# shellcheck disable=SC2034 # For the scripts that source this file.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
# Whatever the scripts install or build is kept here, outside the checkout.
CACHE=${ROWFERRY_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rowferry-dev}
mkdir -p "$CACHE"
CACHE=$(cd "$CACHE" && pwd -P)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# absolute PATH
absolute() {
  if [[ $1 == /* ]]; then echo "$1"; else echo "$PWD/$1"; fi
}

# usage STATUS: prints the comment that opens the running script, and exits.
usage() {
  sed -n '2,/^$/s/^# \{0,1\}//p' "$0" >&$(($1 ? 2 : 1))
  exit "$1"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  die "failed: $*"
}

# with_lock FILE COMMAND...: runs it in a subshell, while no other holds FILE.
with_lock() (
  exec 9>"$1"
  if have flock; then flock 9; fi
  "${@:2}"
)

# on_exit CODE: runs CODE however the script ends. A second signal does not cut it short.
on_exit() {
  # shellcheck disable=SC2064 # CODE itself is quoted by the caller.
  trap "trap '' HUP INT TERM; $1" EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# in_background COMMAND...: in a process group of its own, so that cancel_jobs reaches all that it starts.
in_background() {
  set -m
  "$@" </dev/null &
  set +m
}

cancel_jobs() {
  local job
  for job in $(jobs -pr); do kill -- "-$job" 2>/dev/null || true; done
  wait
}

# stage TITLE COMMAND...: runs it, and tells how long it took.
stage() {
  local start=$SECONDS
  say "$1"
  "${@:2}"
  say "$1 took $((SECONDS - start)) s"
}

# scratch_dir: makes a private temporary folder and prints its path.
scratch_dir() { mktemp -d "${TMPDIR:-/tmp}/rowferry.XXXXXX"; }
