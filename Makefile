BUILD ?= build
JOBS ?= $(shell nproc)

.PHONY: all clean
all:
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) -j $(JOBS)

clean:
	rm -rf $(BUILD)
