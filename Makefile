# A thin front for CMake. Each target installs what it lacks first, and says so.
JOBS ?= $(shell nproc)
CONFIGURE ?=

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) $(2) $(CONFIGURE) --log-level=WARNING >/dev/null && \
	MAKEFLAGS=-s cmake --build $(1) -j $(JOBS)

.PHONY: all demo test sanitize lint format gpu-check gpu-bundle clean

all:
	@scripts/setup build
	@$(call build,build)

demo: all
	@scripts/demo

test:
	@scripts/setup test
	@$(call build,build,-DKERNVET_TESTS=ON)
	@build/kernvet setup-python --into .toolchain/torch
	cd build && ctest --output-on-failure -j $(JOBS)

sanitize:
	@scripts/setup test
	@$(call build,build-sanitize,-DKERNVET_TESTS=ON -DKERNVET_SANITIZE=ON)
	cd build-sanitize && ctest --output-on-failure -j $(JOBS) -L unit

lint:
	@scripts/setup lint
	@cmake -S . -B build -DKERNVET_TESTS=ON --log-level=WARNING >/dev/null
	@scripts/lint

format:
	@scripts/setup lint
	@scripts/lint --fix

# For a machine with a GPU but no network: build this here, and take the folder along.
gpu-bundle:
	@scripts/setup build
	@$(call build,build-static,-DKERNVET_STATIC=ON)
	rm -rf build-bundle && mkdir build-bundle
	cp -r build-static/kernvet build-static/libexec build-static/share build-bundle/
	strip build-bundle/kernvet build-bundle/libexec/*

gpu-check:
	@test -x build-bundle/kernvet || $(MAKE) --no-print-directory all
	python3 scripts/gpu_check.py $$(test -x build-bundle/kernvet && echo build-bundle || echo build)/kernvet

clean:
	rm -rf build build-sanitize build-static build-bundle
