# Each target installs the packages that it needs, if they are missing, and then builds.
SHELL := /bin/bash
PYTHON := build/venv/bin/python
YARDSTICK ?=
SECONDS_TO_FUZZ ?= 600
OPTIONS := $(if $(YARDSTICK),-DSHOAL_YARDSTICK=$(abspath $(YARDSTICK)))

.PHONY: all demo test lint sanitize fuzz bench hard gpu-check packages configure clean

all: configure
	cmake --build --preset release --target shoal

packages:
	@cmake/install-packages

configure: packages
	cmake --preset release $(OPTIONS)

build/venv/ready: requirements-dev.txt | packages
	python3 -m venv build/venv
	$(PYTHON) -m pip install --quiet --requirement $<
	touch $@

demo: all
	build/bin/shoal sample examples/lynx_hare.shoal examples/lynx_hare.csv

test: configure build/venv/ready
	@cmake/install-packages chromium fonts-dejavu-core
	cmake --build --preset release
	ctest --preset release --parallel $$(nproc)
	$(PYTHON) -m pytest

lint: build/venv/ready
	@cmake/install-packages clang-format clang-tidy
	git ls-files '*.cpp' '*.hpp' '*.cu' | xargs clang-format --dry-run --Werror
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	cmake --preset lint $(OPTIONS)
	cmake --build build-lint --target host/kernel_headers.cpp
	set -o pipefail; run-clang-tidy -p build-lint -quiet -j $$(nproc) '\.(cpp|cxx)$$' 2>&1 \
	  | sed -E '/^(\S*clang-tidy\S* |[0-9]+ warnings? generated)/d'

sanitize: build/venv/ready
	cmake --preset sanitize
	cmake --build --preset sanitize --target shoal shoal_tests shoal_contract_tests
	ctest --preset sanitize --parallel $$(nproc)
	SHOAL=$(CURDIR)/build-sanitize/bin/shoal SHOAL_CACHE_DIR=$(CURDIR)/build/kernel-cache $(PYTHON) -m pytest \
	  tests/command/test_{check,inputs,report,predict}.py -k 'not browser and not limit and not thousands_of'

fuzz: packages
	@cmake/install-packages clang libclang-rt-dev
	cmake --preset fuzz
	cmake --build build-fuzz --target shoal_fuzz_model shoal_fuzz_table
	tests/fuzz/run build-fuzz $(SECONDS_TO_FUZZ)

bench: configure
	cmake --build --preset release --target shoal_throughput $(if $(YARDSTICK),shoal_against_yardstick)
	build/bin/shoal_throughput --benchmark_counters_tabular
	$(if $(YARDSTICK),build/bin/shoal_against_yardstick)

hard: all build/venv/ready
	$(PYTHON) -m bench.hard.suite

gpu-check: configure
	cmake --build --preset release --target shoal_cuda shoal_contract_tests shoal_throughput
	tests/gpu_check/pack build

clean:
	rm -rf build build-lint build-sanitize build-fuzz
