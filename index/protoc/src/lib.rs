//! Stands in for the crate of this name, which would compile protoc with CMake.

use std::path::PathBuf;

pub fn protoc() -> PathBuf {
    protoc_bin_vendored::protoc_bin_path().expect("no protoc is packaged for this platform")
}
