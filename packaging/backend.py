"""Builds the wheel with maturin, and adds bursar-index, which has a workspace of its own."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

import maturin

DATA = Path("target/wheel-data")


def build_wheel(
    wheel_directory: str,
    config_settings: Optional[Mapping[str, Any]] = None,
    metadata_directory: Optional[str] = None,
) -> str:
    if shutil.which("cargo") is None:
        raise SystemExit("Building Bursar needs Rust 1.95; install it, or install from a wheel.")
    shutil.rmtree(DATA, ignore_errors=True)
    install = ["cargo", "install", "--locked", "--no-track", "--path", "index", "--root", str(DATA)]
    subprocess.run(install, check=True)
    (DATA / "bin").rename(DATA / "scripts")
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
