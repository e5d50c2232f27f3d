# `make tune` and `make test` each do all the set-up that they need.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

C_SOURCES = $(shell find runtime probes tests -name '*.c')
C_FILES = $(shell find runtime probes tests -name '*.[ch]')
PYTHON_FOLDERS = harness models scripts tests src/nictune/__init__.py
SNAKEFILES = Snakefile workflows

.PHONY: tune test setup setup-dev builds test-c test-arm test-python lint format clean
.NOTPARALLEL:

tune: setup
	.venv/bin/nictune tune local $(ARGS)

test: lint test-c test-arm test-python

setup:
	@scripts/setup.sh

setup-dev:
	@scripts/setup.sh --dev

build/release/build.ninja: | setup-dev
	meson setup build/release -Dtests=true -Dwerror=true

build/sanitized/build.ninja: | setup-dev
	meson setup build/sanitized -Dtests=true -Dwerror=true -Dbuildtype=debugoptimized \
		-Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all

builds: build/release/build.ninja build/sanitized/build.ninja
	ninja -C build/release
	ninja -C build/sanitized

test-c: builds
	meson test -C build/release --print-errorlogs
	meson test -C build/sanitized --print-errorlogs

build/arm/cross.ini: scripts/arm-sysroot.sh | setup-dev
	scripts/arm-sysroot.sh build/arm

build/arm/build/build.ninja: build/arm/cross.ini
	rm -rf build/arm/build
	meson setup build/arm/build --cross-file $< -Dtests=true -Dwerror=true

# A card's cores are Arm. On such a machine, test-c has already covered them.
ifeq ($(shell uname -m),aarch64)
test-arm:
else
test-arm: build/arm/build/build.ninja
	ninja -C build/arm/build
	QEMU_PAGESIZE=16384 meson test -C build/arm/build --print-errorlogs
endif

# This one file takes as long as all the others, so the two halves run side by side.
SLOW_TESTS = tests/softroce/test_inventories.py
test-python: builds
	printf '%s\n' $(SLOW_TESTS) --ignore=$(SLOW_TESTS) | xargs -n 1 -P 2 pytest -q

lint: build/release/build.ninja
	ruff format --check $(PYTHON_FOLDERS)
	ruff check $(PYTHON_FOLDERS)
	mypy
	snakefmt --check $(SNAKEFILES)
	ansible-lint --offline --profile production playbooks </dev/null
	shellcheck .ci/run scripts/*.sh playbooks/roles/*/files/*.sh harness/*/files/*.sh
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(C_SOURCES) | xargs -n 1 -P "$$(nproc)" clang-tidy --quiet -p build/release \
		--extra-arg=-fno-caret-diagnostics

format: setup-dev
	ruff format $(PYTHON_FOLDERS)
	ruff check --fix --quiet $(PYTHON_FOLDERS)
	snakefmt $(SNAKEFILES)
	@clang-format -i $(C_FILES)

clean:
	rm -rf build
