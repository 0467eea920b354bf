# Sources, compiler flags and object files. CFLAGS, CPPFLAGS and LDFLAGS are the user's.

sources_in = $(sort $(shell find $1 -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$1)

COMMON_SOURCES := $(call sources_in,common)
PROTOCOL_SOURCES := $(call sources_in,protocol)
ENGINE_SOURCES := $(filter-out $(CUDA_SOURCES) $(NO_CUDA_SOURCES),$(call sources_in,engine))
SERVER_SOURCES := $(filter-out server/main.c,$(call sources_in,server))
LIBRARY_SOURCES := $(call sources_in,client/library)
COMMAND_SOURCES := $(filter-out client/command/main.c,$(call sources_in,client/command))
EXAMPLE_SOURCES := $(wildcard client/examples/*.c)
UNIT_SOURCES := $(filter-out $(if $(filter 0,$(CUDA)),tests/unit/test_cuda_%),\
    $(wildcard tests/unit/test_*.c))
UNIT_SUPPORT_SOURCES := $(call sources_in,tests/unit/support)
SHIM_SOURCES := $(wildcard tests/shim/*.c)
DEVICE_HEADERS := $(sort $(wildcard engine/device/*.cuh engine/device/*.h))
PUBLIC_HEADERS := client/include/fusewire.h common/fusewire_types.h

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
ifeq ($(SANITIZE),1)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifeq ($(SANITIZE),thread)
SANITIZERS := -fsanitize=thread
endif

# How the sources are to be read; clang-tidy needs the same.
SOURCE_FLAGS = -std=c11 -D_GNU_SOURCE -I. $(addprefix -iquote ,$(dir $(PUBLIC_HEADERS))) \
    $(LIBRARY_CFLAGS) $(CPPFLAGS) $(WARNINGS)
# No contraction: a * b + c must round twice, as it does in NumPy.
CODE_FLAGS = -ffp-contract=off -fPIC -fno-semantic-interposition -pthread $(SANITIZERS) $(CFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CODE_FLAGS)

# Lets the interpreter's loops vectorize. Neither flag changes a result.
CPU_CFLAGS := -O3 -fno-math-errno -fno-trapping-math

# The interpreter's loops are compiled again for each of these; engine/backend/cpu/interpreter/processor.c chooses.
LOOP_SOURCES := $(call sources_in,engine/backend/cpu/loops)
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
INSTRUCTION_SETS := avx2 avx512
SYSTEM_LIBS += -lmvec
endif
avx2_CFLAGS = $(CPU_CFLAGS) -DINSTRUCTION_SET=avx2 -DVECTOR_BYTES=32 -mavx2 -mbmi2
avx512_CFLAGS = $(CPU_CFLAGS) -DINSTRUCTION_SET=avx512 -DVECTOR_BYTES=64 -mavx512f -mavx512bw \
    -mavx512dq -mavx512vl -mbmi2 -mprefer-vector-width=512
loop_objects = $(patsubst %.c,$(BUILD)/objects/%.$1.o,$(LOOP_SOURCES))

SHIM_CFLAGS := -DSHIM_DIR='"$(CURDIR)/tests/shim"'

# $(call step,VERB) starts a recipe line: it makes the target's folder and names the step.
step = @mkdir -p $(@D) $(if $(V),&& set -x,&& printf '  %-7s %s\n' $1 $@) &&

# $(SETTINGS)/NAME holds the value of the variable NAME and is rewritten only when that changes, so
# depending on it rebuilds what a new flag or a removed source affects.
SETTINGS := $(BUILD)/settings
.PHONY: always
$(SETTINGS)/%: export VALUE = $($(@F))
$(SETTINGS)/%: always
	@mkdir -p $(@D) && printf '%s\n' "$$VALUE" | cmp -s - $@ || printf '%s\n' "$$VALUE" >$@

# $(call add_flags,SOURCES,NAME) compiles SOURCES with the flags in the variable NAME as well.
define add_flags
$(call objects_of,$1): private EXTRA_CFLAGS = $$($2)
$(call objects_of,$1): $(SETTINGS)/$2
endef
$(eval $(call add_flags,$(filter engine/backend/cpu/%,$(ENGINE_SOURCES)),CPU_CFLAGS))
$(eval $(call add_flags,$(CUDA_SOURCES),CUDA_CFLAGS))
$(eval $(call add_flags,$(SHIM_SOURCES),SHIM_CFLAGS))

$(BUILD)/objects/%.o: %.c $(SETTINGS)/COMPILE
	$(call step,CC) $(COMPILE) $(EXTRA_CFLAGS) -MMD -MP -c $< -o $@

define compile_loops
$(call loop_objects,$1): $(BUILD)/objects/%.$1.o: %.c $(SETTINGS)/COMPILE $(SETTINGS)/$1_CFLAGS
	$$(call step,CC) $$(COMPILE) $$($1_CFLAGS) -MMD -MP -c $$< -o $$@
endef
$(foreach set,$(INSTRUCTION_SETS),$(eval $(call compile_loops,$(set))))

EMBEDDED_HEADERS := $(BUILD)/generated/device_headers.c
$(EMBEDDED_HEADERS): scripts/embed-headers $(DEVICE_HEADERS) $(SETTINGS)/DEVICE_HEADERS
	$(call step,EMBED) $< $(DEVICE_HEADERS) >$@

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
