# .ci/run only type-checks this target. Tests that need a missing tool skip themselves.
name: Windows
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: "10"
      - run: rustup update stable && cargo +stable test --locked --workspace --no-fail-fast
        shell: bash
        env:
          CI: ""
          # Windows runners have no assembler.
          AWS_LC_SYS_PREBUILT_NASM: "1"
