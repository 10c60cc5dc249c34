name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: PostgreSQL ${{ matrix.postgres }}
    runs-on: ubuntu-latest
    container: postgres:${{ matrix.postgres }}-bookworm
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
    steps:
      - uses: actions/checkout@v4
      - run: test/scripts/setup build
      - run: make test COPT=-Werror
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.postgres }}
          path: tmp_check

  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        target: [lint, distcheck, fuzz FUZZ_SECONDS=20, soak SHORT=1]
    steps:
      # Without git the checkout would be a bare archive, which "make dist" cannot use.
      - run: apt-get update && apt-get install -y git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: test/scripts/setup build fuzz
      - run: make ${{ matrix.target }}
