# The commands that people type. CMake does the building.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build run test test-avx2 test-portable test-arm64 test-sanitizers lint format bench package clean

build:
	@scripts/install-deps build
	@cmake -B build -G Ninja --log-level=WARNING
	@cmake --build build -j $(JOBS) --target switchboard

run: build
	@scripts/install-deps run
	@scripts/demo

test:
	@scripts/install-deps test
	@scripts/test

test-avx2:
	@scripts/install-deps test
	@scripts/test avx2

# The code that macOS takes in place of Linux's own calls.
test-portable:
	@scripts/install-deps test
	@scripts/test-portable

test-arm64: build
	@scripts/install-deps arm64
	@scripts/test-arm64

test-sanitizers:
	@scripts/install-deps test
	@scripts/test address
	@scripts/test thread

lint:
	@scripts/install-deps lint
	@scripts/lint

format:
	@scripts/install-deps lint
	@git ls-files '*.c' '*.cpp' '*.h' | xargs clang-format -i
	@.deps/venv/bin/ruff format -q

# SUITES is the folder that holds the benchmark suites: see docs/performance.md.
bench: build
	@scripts/install-deps bench
	@cmake --build build -j $(JOBS) --target bench_embed avx2_only
	@bench/run "$(SUITES)"

package: build
	@scripts/install-deps package
	@cpack --config build/CPackConfig.cmake -B build
	@packaging/write-tarball build

clean:
	rm -rf build build-*
