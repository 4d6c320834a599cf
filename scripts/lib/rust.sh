# shellcheck shell=bash
# Cargo, natively and for WASM. Needs common.sh and tools.sh.

WASM_TARGET=wasm32-unknown-unknown
# Used where rustup cannot add the target.
CONDA_RUST_VERSION=1.96.0
REGISTRIES=${CARGO_HOME:-$HOME/.cargo}/registry/src

need_cargo() {
  have cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  have cargo || die "cargo is missing: install Rust 1.95 or later, for instance with rustup"
  if ! have cc; then
    can_apt_install || die "cc is missing: install a C compiler (Debian's package is build-essential)"
    apt_install build-essential
  fi
}

# need_cargo_command COMMAND RUSTUP_COMPONENT
need_cargo_command() {
  cargo "$1" --version &>/dev/null || rustup component add "$2" || die "install $2 for your Rust toolchain"
}

# Enters SOURCES, a copy of the checkout in the cache, and has Cargo build beside it.
#
# Cargo goes by paths and file times, which are new in each clone. In the copy, only a file whose content
# has changed gets a new time. One script uses it at a time, and may call the copy's own scripts.
enter_build_copy() {
  SOURCES=$CACHE/sources
  export CARGO_TARGET_DIR=$CACHE/target
  need_cargo
  if [[ $ROOT != "$SOURCES" ]]; then
    need_program rsync rsync rsync
    exec 8>"$SOURCES.lock"
    if have flock && ! flock --nonblock 8; then
      say "Waiting for another script to finish with $SOURCES"
      flock 8
    fi
    copy_changes "$ROOT" "$SOURCES" --exclude=/.git --exclude=/"${CACHE#"$ROOT"/}"
  fi
  cd "$SOURCES" || exit
}

# copy_changes FROM TO [OPTION...]: makes TO equal to FROM, and touches no file that already is.
copy_changes() { rsync --recursive --links --perms --checksum --delete --exclude=/target "${@:3}" "$1/" "$2"; }

# package_names MANIFEST...
package_names() { sed -n '/^\[package\]/,/^name/s/^name = "\(.*\)"/\1/p' "$@"; }

# cargo_in host|plugins COMMAND [ARGUMENT...]: on one half of the workspace. Built together, each would
# get the features that the other asks of their dependencies, and not be what users run.
cargo_in() {
  local packages
  mapfile -t packages < <(package_names host/Cargo.toml {host,tests}/*/Cargo.toml)
  case $1 in
    host) packages=("${packages[@]/#/--package=}") ;;
    plugins) packages=(--workspace "${packages[@]/#/--exclude=}") ;;
  esac
  cargo "$2" --locked "${packages[@]}" "${@:3}"
}

# cargo_build_anonymously TARGET RUSTFLAG CFLAG ARGUMENT...: leaves out the paths of this machine.
cargo_build_anonymously() {
  local target=$1 rustflags=("$2") cflags=("$3") registry remaps remap
  shift 3
  # Panic messages hold source paths. The checkout's are relative already, and naming it here
  # would make every clone rebuild all dependencies.
  cargo fetch --locked --quiet --target "$target"
  remaps=("$CARGO_TARGET_DIR=target" "$(rustc --print sysroot)=rust")
  for registry in "$REGISTRIES"/*; do remaps+=("$registry=crates"); done
  for remap in "${remaps[@]}"; do
    rustflags+=("--remap-path-prefix=$remap")
    cflags+=("-ffile-prefix-map=$remap")
  done

  env CARGO_ENCODED_RUSTFLAGS="$(IFS=$'\x1f' && echo "${rustflags[*]}")" \
    "CFLAGS_${target//-/_}=$(printf '%q ' "${cflags[@]}")" CC_SHELL_ESCAPED_FLAGS=1 \
    cargo build --locked --target "$target" "$@"
}

# refuse_local_paths TARGET FILE
refuse_local_paths() {
  local paths registry
  # With a subfolder, since a checkout in /src would otherwise match every crate's own src/.
  paths=("$SOURCES"/{examples,host,plugins,tests,wit}/ "$CARGO_TARGET_DIR/$1" "$TOOLS/" "$HOME/.")
  for registry in "$REGISTRIES"/*; do paths+=("${registry##*/}"); done
  if LC_ALL=C grep -aoF -m1 "${paths[@]/#/--regexp=}" "$2" >&2; then
    die "$2 holds the path above, which belongs to this machine"
  fi
}

have_wasm_target() { [[ -d $(rustc --print target-libdir --target $WASM_TARGET) ]]; }

# Puts on PATH a Rust that targets WASM, and the tools that zstd's C needs. That Rust may not be
# the usual one, so call this in a subshell.
use_wasm_toolchain() {
  need_program clang clang clang
  need_program llvm-ar llvm llvm-tools
  export CC_wasm32_unknown_unknown=clang AR_wasm32_unknown_unknown=llvm-ar

  if have_wasm_target; then return; fi
  if [[ ! -f $TOOLS/wasm-rust/.installed ]] && have rustup; then
    rustup target add $WASM_TARGET || true
    if have_wasm_target; then return; fi
  fi
  have_conda || [[ -f $TOOLS/wasm-rust/.installed ]] ||
    die "Rust's $WASM_TARGET target is missing: add it to your toolchain, or install micromamba"
  install_once wasm-rust from_conda rust=$CONDA_RUST_VERSION rust-std-$WASM_TARGET=$CONDA_RUST_VERSION
  PATH=$TOOLS/wasm-rust/bin:$PATH
}
