# `make tune` and `make test` each do all the set-up that they need.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

C_SOURCES = $(shell find runtime probes bench tests -name '*.c')
C_FILES = $(shell find runtime probes bench tests -name '*.[ch]' -o -name '*.cpp')
PYTHON_FOLDERS = examples harness models playbooks scripts tests $(wildcard src/nictune/*.py)
SNAKEFILES = Snakefile workflows
SIMULATED_TESTS = tests/paper tests/sim

TIDY_JOBS = $(addprefix tidy/,$(C_SOURCES))
# How far clang's analyzer follows each function. This is its default, which takes 7 minutes of a
# core. `make test` has no time for that, so run `make lint` too after changing C code.
ANALYZER_NODES = 225000
FUZZ_SECONDS = 600
# gold links in a fifth of the time, and a build has over fifty programs.
FAST_LINKER = $(if $(shell command -v ld.gold),-Dc_link_args=-fuse-ld=gold)
SIDE_BY_SIDE = --jobs=$(shell nproc) --output-sync=target --no-print-directory

.PHONY: tune test setup setup-dev builds setup-arm test-c test-arm test-python test-guest \
	test-native test-simulated fuzz faults lint lint-text lint-c $(TIDY_JOBS) format clean

tune: setup
	.venv/bin/nictune tune local $(ARGS)

# The longest jobs start first, and clang-tidy's many short ones keep every core busy to the end.
# make would pass over a job that waits for another, so the first round does all that they wait for.
test:
	@$(MAKE) $(SIDE_BY_SIDE) lint-text builds setup-arm
	@$(MAKE) $(SIDE_BY_SIDE) --assume-old=setup-dev --assume-old=builds \
		test-native test-guest test-simulated test-c test-arm lint-c ANALYZER_NODES=40000

setup:
	@scripts/setup.sh

setup-dev:
	@scripts/setup.sh --dev

build/release/build.ninja: | setup-dev
	meson setup build/release -Dtests=true -Dwerror=true $(FAST_LINKER)

# Compiling takes longer than all that runs sanitized. -g1 has the lines for a sanitizer's report.
SANITIZED = -Dwerror=true -Dc_link_args=-fuse-ld=lld -Doptimization=1 -Db_lundef=false
build/sanitized/build.ninja: | setup-dev
	CC=clang meson setup build/sanitized $(SANITIZED) -Dtests=true -Db_sanitize=address,undefined \
		-Dc_args='-g1 -D__SCE__ -fno-sanitize-recover=all -fsanitize=fuzzer-no-link'

# ThreadSanitizer follows DPDK's rings only in their form with C11's atomics.
build/threads/build.ninja: | setup-dev
	CC=clang meson setup build/threads $(SANITIZED) -Db_sanitize=thread \
		-Dc_args='-g1 -D__SCE__ -DRTE_USE_C11_MEM_MODEL'

builds: build/release/build.ninja build/sanitized/build.ninja build/threads/build.ninja
	ninja -C build/release
	ninja -C build/sanitized
	ninja -C build/threads

test-c: builds
	meson test -C build/release --print-errorlogs
	meson test -C build/sanitized --print-errorlogs

build/arm/cross.ini: scripts/arm-sysroot.sh | setup-dev
	scripts/arm-sysroot.sh build/arm

build/arm/build/build.ninja: build/arm/cross.ini
	rm -rf build/arm/build
	meson setup build/arm/build --cross-file $< -Dtests=true -Dwerror=true $(FAST_LINKER)

# A card's cores are Arm. On such a machine, test-c has already covered them.
ifeq ($(shell uname -m),aarch64)
setup-arm test-arm:
else
setup-arm: build/arm/build/build.ninja

test-arm: setup-arm
	ninja -C build/arm/build
	QEMU_PAGESIZE=16384 meson test -C build/arm/build --print-errorlogs
endif

test-python: test-native test-simulated test-guest

test-native: builds
	pytest -q $(addprefix --ignore=,tests/softroce $(SIMULATED_TESTS))

test-simulated: builds
	pytest -q $(SIMULATED_TESTS)

test-guest: builds
	pytest -q tests/softroce

# These two are too long for `make test`.
fuzz: builds
	FUZZ_SECONDS=$(FUZZ_SECONDS) pytest -qs tests/fuzz $(ARGS)

faults: builds
	HAS_OWN_MOUNTS=1 unshare --map-root-user --mount pytest -qs tests/soak $(ARGS)

lint: build/release/build.ninja
	@$(MAKE) $(SIDE_BY_SIDE) --assume-old=setup-dev lint-text lint-c

lint-text: setup-dev
	ruff format --check $(PYTHON_FOLDERS)
	ruff check $(PYTHON_FOLDERS)
	mypy
	snakefmt --check $(SNAKEFILES)
	ANSIBLE_ACTION_PLUGINS="$(CURDIR)/playbooks/action_plugins" \
		ANSIBLE_ROLES_PATH="$(CURDIR)/playbooks/roles" \
		ansible-lint --offline --profile production playbooks </dev/null
	shellcheck .ci/run scripts/*.sh tests/*.sh playbooks/roles/*/files/*.sh harness/*/files/*.sh
	@clang-format --dry-run --Werror $(C_FILES)

lint-c: $(TIDY_JOBS)

# With __SCE__, clang's headers declare only the intrinsics of the CPU that is built for. The
# thousands of others would take most of the time in every file that uses DPDK.
$(TIDY_JOBS): tidy/%: build/release/build.ninja
	@clang-tidy --quiet -p build/release --extra-arg=-fno-caret-diagnostics \
		$(addprefix --extra-arg=,-D__SCE__ -Xclang -analyzer-config \
			-Xclang max-nodes=$(ANALYZER_NODES)) $*

format: setup-dev
	ruff format $(PYTHON_FOLDERS)
	ruff check --fix --quiet $(PYTHON_FOLDERS)
	snakefmt $(SNAKEFILES)
	@clang-format -i $(C_FILES)

clean:
	rm -rf build
