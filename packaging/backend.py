"""Builds the wheel with maturin, and adds bursar-index, which has a workspace of its own."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

DATA = Path("target/wheel-data")


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if shutil.which("cargo") is None:
        raise SystemExit("Building Bursar needs Rust 1.95; install it, or install from a wheel.")
    shutil.rmtree(DATA, ignore_errors=True)
    install = ["cargo", "install", "--locked", "--no-track", "--path", "index", "--root", str(DATA)]
    subprocess.run(install, check=True)
    (DATA / "bin").rename(DATA / "scripts")
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
