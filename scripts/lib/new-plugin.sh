# shellcheck shell=bash
# Follows docs/plugins/writing-plugins.md outside the checkout. Needs common.sh, tools.sh and rust.sh.

# try_new_plugins ROWFERRY FOLDER: makes a project of each kind there, and builds, tests and runs it.
try_new_plugins() (
  local rowferry=$1 kinds=(transformer reader) kind kept=$CACHE/new-plugins
  export CARGO_TARGET_DIR=$CARGO_TARGET_DIR/new-plugin
  mkdir -p "$CARGO_TARGET_DIR" "$kept"
  # They are built in lasting copies, with the checkout's versions, so that only what has changed is compiled.
  # They share the build of their SDK, so both are brought up to date first.
  cd "$2" || exit
  for kind in "${kinds[@]}"; do
    "$rowferry" plugin new "new-$kind" --kind "$kind" >/dev/null
    cp "$SOURCES/Cargo.lock" "new-$kind"
    copy_changes "new-$kind" "$kept/new-$kind"
    ln -sfn "$CARGO_TARGET_DIR" "$kept/new-$kind/target"
  done

  use_wasm_toolchain
  for kind in "${kinds[@]}"; do
    cd "$kept/new-$kind" || exit
    cargo test --quiet
    cargo build --quiet --release --target "$WASM_TARGET"
    "$rowferry" plugin test "target/$WASM_TARGET/release/rowferry_plugin_new_$kind.wasm" --job job.toml
    "$rowferry" preview job.toml
  done
)
