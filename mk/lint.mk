# Formatters and linters.

C_FOLDERS := client common engine protocol server tests
FORMATTED = $(shell find $(C_FOLDERS) -regex '.*\.\(c\|h\|cuh\|cpp\|hpp\)')
SHELL_SCRIPTS = $(shell grep -rlE '^.!/.*\b(ba)?sh$$' .ci scripts tests $(wildcard deploy)) share/completion.bash

TIDY := clang-tidy --quiet
# Drops the count of warnings in system headers, which is otherwise printed for every file.
TIDY_FLAGS := -fno-caret-diagnostics

# Without the toolkit, the CUDA back end cannot be parsed.
TIDIED_C := $(filter-out $(if $(filter 0,$(CUDA)),$(CUDA_SOURCES)),$(call sources_in,$(C_FOLDERS)))
TIDY_TARGETS := $(addprefix tidy/,$(TIDIED_C))

.PHONY: lint lint-format lint-tidy lint-python lint-shell format $(TIDY_TARGETS)

lint:
	@scripts/setup build test lint
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-format lint-python lint-shell lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(FORMATTED)

lint-python:
	$(PYTHON_TOOL) ruff check
	$(PYTHON_TOOL) ruff format --check
	$(PYTHON_TOOL) mypy

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

# What the shim compiles kernels against is C++.
lint-tidy: $(TIDY_TARGETS)
	@$(TIDY) tests/shim/intrinsics.h -- $(TIDY_FLAGS) -x c++ -std=c++17

$(TIDY_TARGETS): tidy/%:
	@echo '  TIDY    $*'
	@$(TIDY) $* -- $(TIDY_FLAGS) $(SOURCE_FLAGS) $(CUDA_CFLAGS) $(SHIM_CFLAGS)

format:
	@scripts/setup lint
	@clang-format -i $(FORMATTED)
	$(PYTHON_TOOL) ruff format
