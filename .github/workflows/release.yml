name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      matrix:
        # The oldest Linux on offer, since a binary needs the C library that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable && cargo +stable build --release --locked -p restitch
        env:
          # Windows runners have no assembler.
          AWS_LC_SYS_PREBUILT_NASM: "1"
      - name: Try the binary
        run: |
          [ "$(target/release/restitch --version)" = "restitch ${GITHUB_REF_NAME#v}" ]
          status=0
          target/release/restitch check examples/java || status=$?
          [ $status = 1 ]
      - run: pipx run maturin build --release --locked --out .
        env:
          AWS_LC_SYS_PREBUILT_NASM: "1"
      - name: Pack it
        run: |
          program=restitch
          [ "$RUNNER_OS" != Windows ] || program=restitch.exe
          tar -czf "restitch-$RUNNER_OS-$RUNNER_ARCH.tar.gz" LICENSE -C target/release $program
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: |
            restitch-*.tar.gz
            restitch-*.whl
          if-no-files-found: error
  package:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          for archive in restitch-*.tar.gz; do
            platform=${archive#restitch-} && platform=binaries/${platform%.tar.gz}
            mkdir -p "$platform" && tar -xzf "$archive" -C "$platform"
          done
          scripts/test-packages binaries/Linux-X64/restitch
          scripts/package binaries packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages
          if-no-files-found: error
  publish:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: |
          for archive in restitch-*.tar.gz; do sha256sum "$archive" >"$archive.sha256"; done
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes restitch*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
