# The front door. CMake does the building; scripts/install-packages fetches what is missing.
# docs/contributing/testing.md describes the goals and their variables.
BUILD ?= build
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60
# The CPU of `make dist`: x86_64 or aarch64.
ARCH = $(shell uname -m)
# Outside the tree, as root owns them and the linters would walk them.
ROOTS ?= /var/cache/stackbeat

MAKEFLAGS += --no-print-directory
export STACKBEAT_BUILD = $(abspath $(BUILD))
export PYTHONDONTWRITEBYTECODE = 1
CONFIGURE = cmake -S . $(if $(PREFIX),-DCMAKE_INSTALL_PREFIX=$(abspath $(PREFIX))) $(CMAKE_FLAGS)
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) $(if $(ONLY),-R '$(ONLY)')
OTHER_CPU = $(filter-out $(shell uname -m),$(ARCH))
NODE_TOOLS = node_modules/.package-lock.json
DISTRIBUTION_TESTS = test-debian-11 test-debian-13 test-ubuntu-22.04

.PHONY: all install deb dist test-dist demo test fuzz stress lint bench clean
.PHONY: test-arm64 test-arm64-system test-programs sanitized-programs tsan-programs
.PHONY: $(DISTRIBUTION_TESTS)
.NOTPARALLEL:

all:
	@scripts/install-packages build
	$(CONFIGURE) -B $(BUILD)
	cmake --build $(BUILD) -j $(JOBS)

install: all
	cmake --install $(BUILD)

deb: all
	@scripts/install-packages deb
	cmake --build $(BUILD) --target package

dist:
	@scripts/install-packages build dist $(if $(OTHER_CPU),arm64)
	JOBS=$(JOBS) packaging/dist/build $(BUILD) $(ARCH)

test-dist: dist
	@scripts/install-packages test $(if $(OTHER_CPU),arm64-system)
	cd tests && DIST_ARCH=$(ARCH) pytest-3 -p no:cacheprovider -k '$(ONLY)' platforms/dist/check_*.py

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@scripts/demo $(BUILD)

test: test-programs sanitized-programs tsan-programs $(NODE_TOOLS)
	@cd $(BUILD) && $(CTEST) -N | grep -q 'Test *#' || { echo "No test matches $(ONLY)"; exit 1; }
	cd $(BUILD)/sanitized && $(CTEST) -L 'unit|fuzz' $(if $(ONLY),--no-tests=ignore)
	cd $(BUILD)/tsan && $(CTEST) -L threads $(if $(ONLY),--no-tests=ignore)
	cd $(BUILD) && $(CTEST) -LE 'shares|alone' $(if $(ONLY),--no-tests=ignore)
	cd $(BUILD) && $(CTEST) -L shares $(if $(ONLY),--no-tests=ignore)
	cd $(BUILD) && flock busy.lock $(CTEST) -L alone $(if $(ONLY),--no-tests=ignore)

test-arm64:
	@scripts/install-packages build test arm64
	scripts/test-arm64 $(BUILD) user

test-arm64-system:
	@scripts/install-packages build test arm64 arm64-system
	scripts/test-arm64 $(BUILD) system '$(ONLY)'

$(DISTRIBUTION_TESTS): test-%:
	@scripts/install-packages distributions
	scripts/in-root $(ROOTS)/$* $* tests/platforms/build_and_record.sh

fuzz: sanitized-programs
	cd $(BUILD)/sanitized && FUZZ_SECONDS=$(FUZZ_SECONDS) $(CTEST) -L fuzz

stress: test-programs
	@scripts/install-packages stress
	cd tests && HOSTS_FULL=1 pytest-3 -s -p no:cacheprovider -k '$(ONLY)' hosts parity/test_known_shares_alone.py unwind/test_go_switches.py python stress/stress_*.py

lint: test-programs $(NODE_TOOLS)
	@scripts/install-packages lint
	scripts/lint $(BUILD) $(ONLY)

bench: test-programs $(NODE_TOOLS)
	@scripts/install-packages bench
	python3 bench/run.py $(ONLY)

clean:
	rm -rf $(BUILD)

test-programs:
	@scripts/install-packages build deb demo test
	$(CONFIGURE) -B $(BUILD) -DSTACKBEAT_TESTS=ON
	cmake --build $(BUILD) -j $(JOBS)

sanitized-programs:
	@scripts/install-packages build test
	$(CONFIGURE) -B $(BUILD)/sanitized -DSTACKBEAT_TESTS=ON -DCMAKE_C_COMPILER=clang \
	    -DSTACKBEAT_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build $(BUILD)/sanitized -j $(JOBS) --target c_tests

tsan-programs:
	@scripts/install-packages build test
	$(CONFIGURE) -B $(BUILD)/tsan -DSTACKBEAT_TESTS=ON -DCMAKE_C_COMPILER=clang \
	    -DSTACKBEAT_SANITIZE=thread
	cmake --build $(BUILD)/tsan -j $(JOBS) --target library_thread_tests

$(NODE_TOOLS): package-lock.json
	@echo "Installing the Node packages of package.json into node_modules/"
	npm ci --no-audit --no-fund --ignore-scripts
