# The demo, the tests and the bundle for a GPU machine.

PYTHON_TOOL := .venv/bin/python -m
PYTEST = FUSEWIRE_BUILD=$(abspath $(BUILD)) $(PYTHON_TOOL) pytest -q --numprocesses=$(JOBS)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: setup demo test test-unit test-cpu test-shim test-bench test-reference gpu-bundle

setup:
	@scripts/setup build test lint fuzz

# These build in a second make, which sees the machine as the set-up has left it.
demo:
	@scripts/setup build
	@$(MAKE) $(PARALLEL) all
	@scripts/demo $(BUILD)

test:
	@scripts/setup build test
	@$(MAKE) $(PARALLEL) all $(UNIT_TESTS) $(SHIM_DAEMON) $(FAULTY_PROGRAMS)
	@for part in unit cpu shim python bench; do $(MAKE) test-$$part || exit; done

test-unit: $(UNIT_TESTS)
	@scripts/run-suites $^

test-cpu: all $(FAULTY_PROGRAMS)
	$(PYTEST) tests/e2e --backend=cpu

test-shim: all $(SHIM_DAEMON)
	$(PYTEST) tests/e2e --backend=shim

test-bench: $(PROGRAMS) $(SHIM_DAEMON)
	$(PYTEST) tests/bench

# Needs sets that are not in the repository; see docs/accuracy.md.
test-reference: all $(SHIM_DAEMON)
	$(PYTEST) tests/reference --backend=cpu
	$(PYTEST) tests/reference --backend=shim

# Laid out like $(BUILD), less the debugging information, which is most of its size.
BUNDLE := $(BUILD)/gpu
BUNDLED_BINARIES := $(patsubst $(BUILD)/%,%,\
    $(PROGRAMS) $(EXAMPLES) $(UNIT_TESTS) $(FAULTY_DAEMON) $(filter %.a %.so,$(CLIENT_LIBRARY)))

gpu-bundle:
	@$(MAKE) $(PARALLEL) CUDA=1 all $(UNIT_TESTS) $(FAULTY_DAEMON)
	@rm -rf $(BUNDLE) && mkdir -p $(BUNDLE)/lib
	@cd $(BUILD) && cp -r --parents $(BUNDLED_BINARIES) include $(abspath $(BUNDLE))
	@cd $(BUNDLE) && strip --strip-debug $(BUNDLED_BINARIES)
	@cp $(foreach library,libcmocka.so.0 $(BUNDLED_LIBRARIES),\
	    "$$($(CC) -print-file-name=$(library))") $(BUNDLE)/lib
	@du -sh $(BUNDLE)
