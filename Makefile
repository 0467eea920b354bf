# `make help` lists the targets; docs/development.md has the details.

BUILD ?= build
JOBS ?= $(shell nproc)

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKECMDGOALS),)
MAKEFLAGS += -j$(JOBS)
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/libraries.mk
include mk/cuda.mk
include mk/compile.mk
include mk/link.mk
include mk/faults.mk
include mk/test.mk
include mk/python.mk
include mk/threads.mk
include mk/architectures.mk
include mk/fuzz.mk
include mk/lint.mk
include mk/install.mk

.PHONY: all clean help

all: $(PROGRAMS) $(CLIENT_LIBRARY) $(EXAMPLES)
	@echo "$(DAEMON_SUMMARY)"

clean:
	rm -rf $(BUILD)

define HELP
make             Build the daemon, the command and the C library. Installs nothing.
make install     Install under PREFIX. `make uninstall` undoes it.
make deb         Install what is missing and build Debian packages in $(BUILD)/deb.
make demo        Install what is missing, start a daemon and run a few expressions.
make test        Install what is missing and run every test that needs no GPU.
make test-threads
                 Run the tests of the server under ThreadSanitizer, in a build of their own.
make test-architectures
                 Compile the workloads for each GPU architecture, and fail on a register spill.
make test-deploy Install what is missing and test the packages and the files in deploy/.
make fuzz        Install what is missing and run each fuzzer for FUZZ_SECONDS.
make lint        Install what is missing and run the linters.
make format      Reformat the sources.
make gpu-bundle  Gather in $(BUILD)/gpu what tests/gpu/run needs on a GPU machine.
make clean       Remove $(BUILD).

BUILD=DIR        Where everything is written.
PREFIX=DIR       Where to install; by default /usr/local. DESTDIR=DIR goes in front of it.
CUDA=0, CUDA=1   Go without the CUDA toolkit, or insist on it. CUDA_HOME says where it is.
SANITIZE=1       Build with AddressSanitizer and UndefinedBehaviorSanitizer.
SANITIZE=thread  Build with ThreadSanitizer.
V=1              Print each command in full.
endef

help:
	@: $(info $(HELP))
