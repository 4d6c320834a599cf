# shellcheck shell=bash
# Installs what the scripts need, each thing once, as $TOOLS/NAME. Needs common.sh.

TOOLS=$CACHE/tools

# install_once NAME RECIPE ARGS...: runs `RECIPE $TOOLS/NAME ARGS...` unless that has been done.
#
# Environments cannot be moved once made, so they are built in place and stamped at the end. A
# folder with no stamp, or with that of other arguments, is thrown away and built again.
install_once() {
  mkdir -p "$TOOLS"
  with_lock "$TOOLS/$1.lock" install_if_missing "$@"
}

install_if_missing() {
  local name=$1 recipe=$2 prefix=$TOOLS/$1
  shift 2
  if [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]]; then return; fi

  say "Installing $name into $prefix"
  rm -rf "$prefix/.installed" "$prefix"
  "$recipe" "$prefix" "$@"
  echo "$*" >"$prefix/.installed"
}

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

have_conda() { conda_client >/dev/null; }

# from_conda PREFIX PACKAGE...: a recipe for packages of conda-forge.
from_conda() {
  local prefix=$1
  shift
  have_conda || die "${prefix##*/} comes from conda-forge: install micromamba or conda, then run this again"
  with_lock "$CACHE/conda.lock" \
    quietly "$(conda_client)" create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

# from_debs PREFIX PACKAGE...: a recipe that unpacks Debian packages, with the dependencies that
# the system lacks. It needs no root and runs no package script, so no service starts.
from_debs() {
  local prefix=$1 apt=$1/apt deb
  shift
  have apt-get || die "${prefix##*/} is missing: install your system's equivalent of $*"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  local private=(-o "Dir::State::lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=true)
  quietly apt-get "${private[@]}" update
  quietly apt-get "${private[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
  for deb in "$apt"/archives/*.deb; do dpkg-deb --extract "$deb" "$prefix"; done
  rm -rf "$apt"
}

# from_pypi PREFIX REQUIREMENT...: a recipe for a Python virtual environment.
from_pypi() {
  local prefix=$1
  shift
  need_python
  quietly python3 -m venv "$prefix"
  quietly "$prefix/bin/python" -m pip install "$@"
}

# python_env NAME FILE...: makes $TOOLS/NAME a virtual environment with these requirements files.
python_env() {
  local name=$1 requirements=() line
  shift
  while read -r line; do requirements+=("$line"); done < <(grep -hv -e '^#' -e '^$' "$@")
  install_once "$name" from_pypi "${requirements[@]}"
}

can_apt_install() { have apt-get && { ((EUID == 0)) || sudo -n true 2>/dev/null; }; }

apt_install() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
  say "Installing $* with apt"
  with_lock "$CACHE/apt.lock" quietly "${as_root[@]}" apt-get update
  with_lock "$CACHE/apt.lock" quietly "${as_root[@]}" apt-get install --yes --no-install-recommends "$@"
}

# need_program PROGRAM DEBIAN_PACKAGE CONDA_PACKAGE: puts PROGRAM on PATH.
need_program() {
  if have "$1"; then
    return
  elif can_apt_install; then
    apt_install "$2"
  elif have_conda; then
    install_once "$1" from_conda "$3"
    PATH=$PATH:$TOOLS/$1/bin
  else
    die "$1 is missing: install it (Debian's package is $2), or install micromamba"
  fi
}

python_will_do() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# Makes `python3` a Python 3.11 or later that can create virtual environments.
need_python() {
  if python_will_do; then
    return
  elif have_conda; then
    install_once python from_conda python=3.11 pip
    PATH=$TOOLS/python/bin:$PATH
  elif can_apt_install; then
    apt_install python3-venv
  fi
  python_will_do || die "install Python 3.11 or later with venv (Debian's package is python3-venv), or micromamba"
}

# componentize_py ARGUMENT...: runs it on the transformer's world.
componentize_py() {
  python_env componentize-py "$ROOT/examples/plugins/python/requirements.txt"
  quietly "$TOOLS/componentize-py/bin/componentize-py" -d "$ROOT/wit" -w transformer-plugin "$@"
}
