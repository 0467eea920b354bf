# Compiles the workloads for every supported GPU architecture. Needs the toolkit, but no GPU.

ARCHITECTURE_CHECK := $(BUILD)/tests/check-architecture
WORKLOAD_FILES := tests/bench/workloads.jsonl tests/bench/jobs/jobs.jsonl
USAGE_TEST := $(BUILD)/tests/architectures/test_usage

$(ARCHITECTURE_CHECK): $(call objects_of,$(addprefix tests/architectures/,main.c workloads.c))
$(USAGE_TEST): $(call objects_of,tests/architectures/test_usage.c)
$(ARCHITECTURE_CHECK) $(USAGE_TEST): $(call objects_of,tests/architectures/usage.c) \
    $(call archives,engine embedded gpu common) $(SETTINGS)/LINK
	$(call step,LINK) $(LINK) $(INPUTS) $(COMMAND_LIBS) $(call dynamic,$(CMOCKA)) $(SYSTEM_LIBS) -o $@

.PHONY: test-architectures

ifeq ($(CUDA),1)
test-architectures: $(ARCHITECTURE_CHECK) $(USAGE_TEST)
	@scripts/run-suites $(USAGE_TEST)
	@printf '%s\n' $(or $(ARCHITECTURES),$$($< --list)) | \
	    xargs -n 1 -P $(JOBS) $< $(if $(V),--verbose) $(WORKLOAD_FILES)
else
test-architectures:
	$(error $@ needs NVRTC: $(CUDA_ADVICE))
endif
