# The front door. CMake does the building; scripts/install-packages fetches what is missing.
BUILD ?= build
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60

MAKEFLAGS += --no-print-directory
export STACKBEAT_BUILD = $(abspath $(BUILD))
export PYTHONDONTWRITEBYTECODE = 1
CTEST = ctest --output-on-failure --no-tests=error

.PHONY: all install test test-programs sanitized-programs fuzz bench clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) -j $(JOBS)

install: all
	cmake --install $(BUILD)

test-programs:
	@scripts/install-packages build demo test
	cmake -S . -B $(BUILD) -DSTACKBEAT_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) -j $(JOBS)

sanitized-programs:
	@scripts/install-packages build test
	cmake -S . -B $(BUILD)/sanitized -DSTACKBEAT_TESTS=ON -DCMAKE_C_COMPILER=clang \
	    -DSTACKBEAT_SANITIZE=address,undefined,fuzzer-no-link $(CMAKE_FLAGS)
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target c_tests

test: test-programs sanitized-programs
	cd $(BUILD)/sanitized && $(CTEST) -j $(JOBS) -L 'unit|fuzz'
	cd $(BUILD) && $(CTEST) -j $(JOBS)

fuzz: sanitized-programs
	cd $(BUILD)/sanitized && FUZZ_SECONDS=$(FUZZ_SECONDS) $(CTEST) -j $(JOBS) -L fuzz -R '$(ONLY)'

bench: test-programs
	@scripts/install-packages bench
	python3 bench/run.py $(ONLY)

clean:
	rm -rf $(BUILD)
