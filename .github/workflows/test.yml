name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: ${{ matrix.command }} on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, command: make test test-avx2 test-portable lint}
          - {runner: ubuntu-24.04, command: make test-sanitizers}
          - {runner: ubuntu-24.04-arm, command: make test}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    # Debian, whose formatter and browser the tests know. The sanitizers must be allowed to turn off address
    # randomisation, and the tests need an init that reaps.
    container:
      image: debian:12
      options: --init --shm-size 1g --security-opt seccomp=unconfined
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make build
      - run: make test-portable
      - name: Unit tests
        run: |
          cmake --build build
          PATH=$(brew --prefix postgresql@17)/bin:$PATH ctest --test-dir build -j 3 --output-on-failure --timeout 300

  homebrew:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: git switch -C tested
      - run: packaging/homebrew/install
      - run: brew test local/switchboard/switchboard

  docker:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build -t switchboard .
      - name: The model loads with no network
        run: docker run --rm --network none switchboard doctor
