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
    container: gcc:16
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y postgresql-common
      - run: /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
      - run: apt-get install -y postgresql-${{ matrix.postgres }}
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
    container: gcc:16
    strategy:
      fail-fast: false
      matrix:
        target: [lint, distcheck, fuzz FUZZ_SECONDS=20, soak SHORT=1]
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: test/scripts/setup build fuzz
      - run: make ${{ matrix.target }}
