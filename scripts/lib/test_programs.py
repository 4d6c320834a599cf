"""Reads Cargo's JSON messages, and prints the crate's folder and the path of each test program."""

import json
import os
import sys
from pathlib import Path

for message in map(json.loads, sys.stdin):
    if message.get("executable") and message["profile"]["test"]:
        folder = Path(message["manifest_path"]).parent.relative_to(Path.cwd())
        print(folder, Path(message["executable"]).relative_to(os.environ["CARGO_TARGET_DIR"]))
