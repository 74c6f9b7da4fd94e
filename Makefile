# A thin front for CMake. Each target installs what it lacks first, and says so.
JOBS ?= $(shell nproc)
CONFIGURE ?=
CTEST = ctest --output-on-failure -j $(JOBS)
FOLDER_LABEL = ^$(IN:/=)$$

# $(call build,FOLDER,OPTIONS TO CONFIGURE,OPTIONS TO BUILD)
build = cmake -S . -B $(1) $(2) $(CONFIGURE) --log-level=WARNING >/dev/null && \
	MAKEFLAGS=-s cmake --build $(1) -j $(JOBS) $(3)

.PHONY: all demo ready test check sanitize lint format gpu-check gpu-bundle clean

all:
	@scripts/setup build
	@$(call build,build)

demo: all
	@scripts/demo

# All that the tests need.
ready:
	@scripts/setup test
	@$(call build,build,-DKERNVET_TESTS=ON)
	@PATH="$$PATH:$$PWD/.toolchain/micromamba/bin" \
		build/kernvet setup-python --into .toolchain/torch
	@cd tests/system && KERNVET_BUILD=$$PWD/../../build python3 -B -c \
		'import support as s; [s.triton_folder(v) for v in (s.OLDEST_TRITON, s.NEWEST_TRITON)]; s.pytest_folder()'

test: ready
	cd build && $(CTEST)

# The suites that tests/suites.txt gives for one folder, as in: make check IN=src/oracle
check: ready
	@cd build && ctest -N -L '$(FOLDER_LABEL)' | grep -q 'Test  *#' || \
		{ echo "usage: make check IN=FOLDER, with a folder of tests/suites.txt" >&2; exit 2; }
	cd build && $(CTEST) -L '$(FOLDER_LABEL)'

sanitize:
	@scripts/setup unit
	@$(call build,build-sanitize,-DKERNVET_TESTS=ON -DKERNVET_SANITIZE=ON,--target unit-tests)
	cd build-sanitize && $(CTEST) -L '^unit$$'

lint:
	@scripts/setup lint
	@cmake -S . -B build-lint -DKERNVET_TESTS=ON --log-level=WARNING >/dev/null
	@scripts/lint

format:
	@scripts/setup lint
	@scripts/lint --fix

# For a machine with a GPU but no network: build this here, and take the folder along.
gpu-bundle: all
	rm -rf build-bundle
	python3 scripts/gpu_bundle.py build build-bundle

gpu-check:
	@test -x build-bundle/kernvet || $(MAKE) --no-print-directory all
	python3 -B scripts/gpu_check.py $$(test -x build-bundle/kernvet && echo build-bundle || echo build)/kernvet

clean:
	rm -rf build build-lint build-sanitize build-bundle
