# Each target installs the packages that it needs, if they are missing, and then builds.
SHELL := /bin/bash
PYTHON := build/venv/bin/python
YARDSTICK ?=
SECONDS_TO_FUZZ ?= 600
WITH_PYTHON := -DSHOAL_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(PYTHON)
PEERS := build/peers
CONDA ?= $(shell command -v micromamba mamba conda | head -1)
OPTIONS := $(if $(YARDSTICK),-DSHOAL_YARDSTICK=$(abspath $(YARDSTICK)))

.PHONY: all demo python test lint sanitize fuzz package wheel bench hard gpu-check libraries configure clean

all: configure
	cmake --build --preset release --target shoal

libraries:
	@cmake/install-packages

configure: libraries
	cmake --preset release $(OPTIONS)

build/venv/ready: requirements-dev.txt | libraries
	python3 -m venv build/venv
	$(PYTHON) -m pip install --quiet --requirement $<
	touch $@

demo: all
	build/bin/shoal sample examples/lynx_hare.shoal examples/lynx_hare.csv

python: build/venv/ready
	cmake --preset release $(OPTIONS) $(WITH_PYTHON)
	cmake --build --preset release --target shoal _core

test: python
	@cmake/install-packages chromium fonts-dejavu-core dpkg-dev file patchelf qemu-user r-cran-posterior
	cmake --build --preset release
	ctest --preset release --parallel $$(nproc)
	$(PYTHON) -m pytest --numprocesses $$(nproc) --dist worksteal

lint: build/venv/ready
	@cmake/install-packages clang-format clang-tidy
	git ls-files '*.cpp' '*.hpp' '*.cu' | xargs clang-format --dry-run --Werror
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	cmake --preset lint $(OPTIONS) $(WITH_PYTHON)
	cmake --build build-lint --target host/kernel_headers.cpp
	set -o pipefail; run-clang-tidy -p build-lint -quiet -j $$(nproc) '^(?!.*nanobind).*\.(cpp|cxx)$$' 2>&1 \
	  | sed -E '/^(\S*clang-tidy\S* |[0-9]+ warnings? generated)/d'

sanitize: build/venv/ready
	cmake --preset sanitize
	cmake --build --preset sanitize --target shoal shoal_tests shoal_contract_tests
	ctest --preset sanitize --parallel $$(nproc)
	SHOAL=$(CURDIR)/build-sanitize/bin/shoal SHOAL_CACHE_DIR=$(CURDIR)/build/kernel-cache $(PYTHON) -m pytest \
	  --numprocesses $$(nproc) tests/command/test_{check,inputs,report,predict}.py -k 'not browser and not limit and not thousands_of'

fuzz: libraries
	@cmake/install-packages clang libclang-rt-dev
	cmake --preset fuzz
	cmake --build build-fuzz --target shoal_fuzz_model shoal_fuzz_table
	tests/fuzz/run build-fuzz $(SECONDS_TO_FUZZ)

package: all
	@cmake/install-packages dpkg-dev file patchelf
	cpack --config build/CPackConfig.cmake

# CUDA's and MPI's libraries are the machine's own.
wheel: build/venv/ready
	rm -rf build/wheel/*.whl
	$(PYTHON) -m pip wheel --no-deps --wheel-dir build/wheel --config-settings build-dir=build/wheel/build .
	PATH=$(CURDIR)/build/venv/bin:$$PATH auditwheel repair --exclude 'libnvrtc*' --exclude 'libmpi*' \
	  --wheel-dir build/packages build/wheel/*.whl

$(PEERS)/ready: bench/peers/requirements.txt | libraries
	@test -n "$(CONDA)" || { echo "CmdStan is installed by micromamba, mamba or conda; put one on the PATH" >&2; exit 1; }
	@cmake/install-packages libopenblas-dev
	$(CONDA) create --yes --quiet --prefix $(CURDIR)/$(PEERS)/cmdstan --channel conda-forge cmdstan
	python3 -m venv $(PEERS)/venv
	$(PEERS)/venv/bin/pip install --quiet --requirement $<
	touch $@

bench: python $(PEERS)/ready
	cmake --build --preset release --target shoal_calls shoal_throughput $(if $(YARDSTICK),shoal_against_yardstick)
	$(if $(YARDSTICK),build/bin/shoal_against_yardstick)
	PATH=$(CURDIR)/$(PEERS)/venv/bin:$$PATH PYTHONPATH=build/python python -m bench $(ONLY)

hard: all build/venv/ready
	$(PYTHON) -m bench.hard.suite

gpu-check: configure
	cmake --build --preset release --target shoal_cuda shoal_contract_tests shoal_throughput
	tests/gpu_check/pack build

clean:
	rm -rf build build-lint build-sanitize build-fuzz
