# shellcheck shell=bash
# Follows docs/writing-plugins.md outside the checkout. Needs common.sh, tools.sh and rust.sh.

# try_new_plugin ROWFERRY FOLDER KIND: makes a project there, and builds, tests and runs it.
try_new_plugin() (
  local rowferry=$1 kind=$3 name=new-$3
  cd "$2" || exit
  "$rowferry" plugin new "$name" --kind "$kind" >/dev/null
  cd "$name" || exit
  # The checkout's versions and a lasting target folder, so that dependencies are built once.
  cp "$ROOT/Cargo.lock" .
  export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/new-plugin
  mkdir -p "$CARGO_TARGET_DIR"
  ln -s "$CARGO_TARGET_DIR" target

  use_wasm_toolchain
  # A path dependency of another project must not pass for this one's.
  rm -rf "$CARGO_TARGET_DIR"/{,"$WASM_TARGET"/}*/.fingerprint/rowferry-*
  cargo test --quiet
  cargo build --quiet --release --target "$WASM_TARGET"
  "$rowferry" plugin test "target/$WASM_TARGET/release/rowferry_plugin_${name//-/_}.wasm" --job job.toml
  "$rowferry" preview job.toml
)
