# The tests of the server and the runtime under ThreadSanitizer, which needs a build of its own.

THREAD_BUILD := BUILD=$(BUILD)/threads CUDA=0 SANITIZE=thread CFLAGS='-O1 -g' CPU_CFLAGS=
THREAD_SUITES := $(filter $(addprefix $(BUILD)/tests/test_,cache% cpu runtime% server%),$(UNIT_TESTS))
THREAD_TESTS := $(wildcard $(patsubst %,tests/e2e/test_%.py,accounts batching caching connections \
    contention cpu isolation killed_clients lifecycle lost_device methods metrics quotas repeats \
    rows shared_memory stream tcp tls))
# It runs `fusewire load`, which joins its threads with a call that the sanitizer does not know.
THREAD_TESTS += --deselect=tests/e2e/test_tls.py::test_the_library_pipelines_without_an_error

# Before GCC 14, its run-time library fails where the kernel randomizes 32 bits of an address.
UNDER_THREAD_SANITIZER = TSAN_OPTIONS="halt_on_error=1 $$TSAN_OPTIONS" \
    $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: test-threads run-thread-tests

test-threads:
	@scripts/setup build test
	@$(MAKE) $(PARALLEL) $(THREAD_BUILD) run-thread-tests

run-thread-tests: all $(THREAD_SUITES) $(FAULTY_DAEMON)
	@$(UNDER_THREAD_SANITIZER) scripts/run-suites $(THREAD_SUITES)
	$(UNDER_THREAD_SANITIZER) env $(PYTEST) $(THREAD_TESTS) --backend=cpu
