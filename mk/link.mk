# Archives of the components, and the programs and libraries made from them.

OBJCOPY ?= objcopy
LINK = $(CC) -pthread -Wl,--as-needed $(SANITIZERS) $(CFLAGS) $(LDFLAGS)
INPUTS = $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group

archives = $(patsubst %,$(BUILD)/archives/%.a,$1)

# $(call component,NAME,VARIABLE) archives the sources that VARIABLE lists.
define component
$(call archives,$1): $(call objects_of,$($2)) $(SETTINGS)/$2
	$$(call step,AR) rm -f $$@ && $$(AR) qcs $$@ $$(filter %.o,$$^)
endef
$(eval $(call component,common,COMMON_SOURCES))
$(eval $(call component,protocol,PROTOCOL_SOURCES))
$(eval $(call component,engine,ENGINE_SOURCES))
$(call archives,engine): $(foreach set,$(INSTRUCTION_SETS),$(call loop_objects,$(set)))
$(eval $(call component,embedded,EMBEDDED_HEADERS))
$(eval $(call component,gpu,GPU_SOURCES))
$(eval $(call component,server,SERVER_SOURCES))
$(eval $(call component,library,LIBRARY_SOURCES))
$(eval $(call component,command,COMMAND_SOURCES))
$(eval $(call component,support,UNIT_SUPPORT_SOURCES))

DAEMON_PARTS := $(call objects_of,server/main.c) $(call archives,server engine embedded protocol common)
CLIENT_ARCHIVES := $(call archives,library protocol common)

PROGRAMS := $(BUILD)/fusewired $(BUILD)/fusewire
INCLUDES := $(addprefix $(BUILD)/include/,$(notdir $(PUBLIC_HEADERS)))
# Raise the number with any change that breaks programs that are already linked.
SONAME := libfusewire.so.0
CLIENT_LIBRARY := $(addprefix $(BUILD)/,libfusewire.a libfusewire.so $(SONAME) include)
EXAMPLES := $(EXAMPLE_SOURCES:client/%.c=$(BUILD)/%)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/tests/%)
SHIM_DAEMON := $(BUILD)/tests/fusewired-shim

$(PROGRAMS) $(EXAMPLES) $(UNIT_TESTS) $(SHIM_DAEMON) $(BUILD)/libfusewire.so: $(SETTINGS)/LINK

$(BUILD)/fusewired: $(DAEMON_PARTS) $(call archives,gpu) $(GPU_LIBS)
	$(call step,LINK) $(LINK) $(INPUTS) $(DAEMON_LIBS) $(SYSTEM_LIBS) -o $@

# The kernels that the shim compiles and loads are always sanitized, and find the sanitizers' run-time
# libraries here.
$(SHIM_DAEMON): $(DAEMON_PARTS) $(call objects_of,$(SHIM_SOURCES))
	$(call step,LINK) $(LINK) -rdynamic -Wl,--no-as-needed -fsanitize=address,undefined \
	    $(INPUTS) $(DAEMON_LIBS) $(SYSTEM_LIBS) -o $@

$(BUILD)/fusewire: $(call objects_of,client/command/main.c) $(call archives,command) $(CLIENT_ARCHIVES)
	$(call step,LINK) $(LINK) $(INPUTS) $(COMMAND_LIBS) $(SYSTEM_LIBS) -o $@

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/objects/tests/unit/%.o $(CLIENT_ARCHIVES) \
    $(call archives,support command server engine embedded gpu) $(GPU_LIBS)
	$(call step,LINK) $(LINK) $(INPUTS) $(DAEMON_LIBS) $(COMMAND_LIBS) $(call dynamic,$(CMOCKA)) \
	    $(SYSTEM_LIBS) -o $@

# Both client libraries are this one object: every fw_ function with all that it needs, and the
# other names made local so that they cannot clash with a user's.
$(BUILD)/objects/fusewire.o: $(CLIENT_ARCHIVES)
	$(call step,LINK) $(CC) -r -nostdlib $$(nm -gP --defined-only $^ | awk '/^fw_/ { print "-u", $$1 }') \
	    $(INPUTS) $(CLIENT_LIBS) -o $@
	@$(OBJCOPY) --wildcard --keep-global-symbol='fw_*' $@

$(BUILD)/libfusewire.a: $(BUILD)/objects/fusewire.o
	$(call step,AR) $(AR) rcs $@ $<

$(BUILD)/libfusewire.so: $(BUILD)/objects/fusewire.o $(SETTINGS)/SONAME
	$(call step,LINK) $(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--no-undefined $< \
	    $(CLIENT_SYSTEM_LIBS) $(SYSTEM_LIBS) -o $@

$(BUILD)/$(SONAME): $(BUILD)/libfusewire.so
	$(call step,LINK) ln -sf $(<F) $@

.PHONY: $(BUILD)/include
$(BUILD)/include: $(INCLUDES)

$(INCLUDES) &: $(PUBLIC_HEADERS)
	$(call step,COPY) cp $^ $(@D)

# An example sees only what a user has: the public headers and the library.
$(EXAMPLES): $(BUILD)/%: client/%.c $(INCLUDES) $(BUILD)/libfusewire.a
	$(call step,CC) $(LINK) -std=c11 $(WARNINGS) -I$(BUILD)/include $< $(BUILD)/libfusewire.a \
	    $(CLIENT_SYSTEM_LIBS) -lm -o $@
