# Builds a wheel for each system, tries it, and for a tag attaches all to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - runner: macos-15
          - runner: macos-15-intel
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    env:
      MATURIN_PEP517_ARGS: --compatibility pypi
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - uses: astral-sh/setup-uv@v7
      - run: uv build --wheel
      - name: Install the wheel, and run both executables
        run: |
          export UV_TOOL_BIN_DIR="$RUNNER_TEMP/bin"
          uv tool install dist/*.whl
          "$UV_TOOL_BIN_DIR/bursar" run -- true
          "$UV_TOOL_BIN_DIR/bursar-index" --help
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
