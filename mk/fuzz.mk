# The libFuzzer targets. They need clang and its instrumentation, so they have a build of their own.

FUZZERS ?= planner message npy
FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1
FUZZ_LIMITS := -max_len=1024 -timeout=10 -rss_limit_mb=2048 -malloc_limit_mb=512
# The entropic schedule took half of the planner's time, and tracing comparisons over 40% of the
# rest. The dictionaries hold the words that tracing would find.
FUZZ_OPTIONS := -entropic=0 -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -dict=dictionary
FUZZ_BUILD := BUILD=$(BUILD)/fuzz CUDA=0 CC=clang SANITIZE=1 CPU_CFLAGS= \
    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp'
FUZZ_RUNS := $(addprefix run-fuzzer/,$(FUZZERS))

.PHONY: fuzz fuzz-seeds $(FUZZ_RUNS)

fuzz:
	@scripts/setup build test fuzz
	@$(MAKE) $(PARALLEL) $(FUZZ_BUILD) $(FUZZ_RUNS)

$(BUILD)/planner/fuzzer: $(call objects_of,tests/fuzz/planner_mutator.c tests/fuzz/phrases.c)
$(BUILD)/planner/fuzzer $(BUILD)/message/fuzzer: $(call objects_of,tests/fuzz/planning.c) \
    $(call archives,engine)
$(BUILD)/npy/fuzzer: $(call archives,command library)
$(BUILD)/%/fuzzer: $(BUILD)/objects/tests/fuzz/fuzz_%.o $(call archives,protocol common) $(SETTINGS)/LINK
	$(call step,LINK) $(LINK) -fsanitize=fuzzer $(INPUTS) $(COMMAND_LIBS) $(call static,$(LIBUV)) \
	    $(SYSTEM_LIBS) -o $@

fuzz-seeds:
	@$(PYTHON_TOOL) tests.fuzz.seeds $(BUILD)

$(FUZZ_RUNS): run-fuzzer/%: $(BUILD)/%/fuzzer fuzz-seeds
	@cd $(<D) && mkdir -p corpus && \
	    if ./fuzzer $(FUZZ_LIMITS) $(FUZZ_OPTIONS) -artifact_prefix="$$PWD/" corpus seeds 2>log; \
	    then echo "$*: $$(tail -n 1 log)"; else tail -n 80 log; exit 1; fi
