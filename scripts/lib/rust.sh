# shellcheck shell=bash
# Cargo, natively and for WASM. Needs common.sh and tools.sh.
#
# Everything is built with `--release --locked`, so that one build serves every script. The host is
# never built in one command with the other crates: their features would be unified, and wasmtime
# compiled again.

WASM_TARGET=wasm32-unknown-unknown
# Used where rustup cannot add the target.
CONDA_RUST_VERSION=1.96.0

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

# Builds in the cache, unless CARGO_TARGET_DIR names another place.
use_target_dir() {
  CARGO_TARGET_DIR=$(absolute "${CARGO_TARGET_DIR:-$CACHE/target}")
  export CARGO_TARGET_DIR
  mkdir -p "$CARGO_TARGET_DIR"

  # Cargo goes by file times, so it would take another checkout's later build for this one's.
  # Forgetting our own crates prevents that, and keeps the dependencies.
  local owner=$CARGO_TARGET_DIR/.checkout
  if [[ -f $owner && $(<"$owner") != "$ROOT" ]]; then
    rm -rf "$CARGO_TARGET_DIR"/{,"$WASM_TARGET"/}*/.fingerprint/rowferry-*
  fi
  echo "$ROOT" >"$owner"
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
