# Third-party libraries. Each is looked up only when a recipe needs it, so that the targets that
# install them work on a machine that has none yet.

PKG_CONFIG ?= pkg-config

# $(call module,NAMES,PACKAGE): the first of NAMES that pkg-config knows; PACKAGE provides it.
module = $(or $(firstword $(foreach name,$1,$(shell $(PKG_CONFIG) --exists $(name) && echo $(name)))),\
    $(error pkg-config cannot find $(firstword $1): install pkg-config and $2, or run `make setup`))

LIBUV = $(call module,libuv-static,libuv1-dev)
MSGPACK = $(call module,msgpack-c msgpack,libmsgpack-dev)
XXHASH = $(call module,libxxhash,libxxhash-dev)
JANSSON = $(call module,jansson,libjansson-dev)
OPENSSL = $(call module,openssl,libssl-dev)
MICROHTTPD = $(call module,libmicrohttpd,libmicrohttpd-dev)
SYSTEMD = $(call module,libsystemd,libsystemd-dev)
CMOCKA = $(call module,cmocka,libcmocka-dev)

# The parts of the C library that pkg-config lists must stay dynamic.
SYSTEM_LIBS := -lpthread -ldl -lrt -lm

dynamic = $(shell $(PKG_CONFIG) --libs $1)
static = -Wl,-Bstatic $(filter-out $(SYSTEM_LIBS),$(call dynamic,$1)) -Wl,-Bdynamic

# Remembers its value, or every compile would ask pkg-config again.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := $(shell $(PKG_CONFIG) --cflags \
    $(LIBUV) $(MSGPACK) $(XXHASH) $(JANSSON) $(OPENSSL) $(MICROHTTPD) $(SYSTEMD)))$(LIBRARY_CFLAGS)

# Static, so that the programs run on a machine without these packages. Those that face the network
# stay dynamic, to receive the system's security updates.
CLIENT_LIBS = $(call static,$(MSGPACK) $(XXHASH))
CLIENT_SYSTEM_LIBS = $(call dynamic,$(OPENSSL))
COMMAND_LIBS = $(CLIENT_LIBS) $(call static,$(JANSSON)) $(CLIENT_SYSTEM_LIBS)
DAEMON_LIBS = $(CLIENT_LIBS) $(call static,$(LIBUV)) $(call dynamic,$(OPENSSL) $(MICROHTTPD) $(SYSTEMD))

# What `make gpu-bundle` takes along.
BUNDLED_LIBRARIES := libmicrohttpd.so.12
