# Programs in which a test can make allocations and back-end calls fail. See tests/faults/fuses.h.

FAULTY_DAEMON := $(BUILD)/tests/fusewired-faulty
FAULTY_CLIENT := $(BUILD)/tests/client-faulty
FAULTY_PROGRAMS := $(FAULTY_DAEMON) $(FAULTY_CLIENT)

fault_objects = $(call objects_of,$(patsubst %,tests/faults/%.c,fuses allocations $1))
WRAP_FLAGS = $$(nm -gP --defined-only $(filter %.o,$^) | \
    sed -n 's/^__wrap_\([^ ]*\).*/-Wl,--wrap=\1/p')

# The fake GPU's own bookkeeping must not run out of memory.
$(BUILD)/objects/tests/faults/fake_gpu.o: $(call objects_of,tests/unit/support/fake_gpu.c)
	$(call step,COPY) $(OBJCOPY) --redefine-sym malloc=__real_malloc $< $@

$(FAULTY_DAEMON): $(DAEMON_PARTS) $(call fault_objects,device trap libuv fake_gpu) \
    $(call archives,gpu) $(GPU_LIBS) $(SETTINGS)/LINK
	$(call step,LINK) $(LINK) $(WRAP_FLAGS) $(INPUTS) $(DAEMON_LIBS) $(SYSTEM_LIBS) -o $@

$(FAULTY_CLIENT): $(call fault_objects,client) $(CLIENT_ARCHIVES) $(SETTINGS)/LINK
	$(call step,LINK) $(LINK) $(WRAP_FLAGS) $(INPUTS) $(CLIENT_LIBS) $(CLIENT_SYSTEM_LIBS) \
	    $(call dynamic,$(CMOCKA)) $(SYSTEM_LIBS) -o $@
