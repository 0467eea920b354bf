# Installing, the Debian packages, and the tests of both and of deploy/.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
LDCONFIG ?= ldconfig

VERSION := $(shell sed -n 's/.*define FW_VERSION "\(.*\)"/\1/p' $(PUBLIC_HEADERS))
SHARED_FILE := libfusewire.so.$(VERSION)
COMPLETIONS = $(DATADIR)/bash-completion/completions
MANUALS := $(PROGRAMS:$(BUILD)/%=$(BUILD)/manuals/%.1)

$(MANUALS): $(BUILD)/manuals/%.1: $(BUILD)/% share/%.man scripts/write-manual scripts/help-to-roff.awk
	$(call step,MAN) scripts/write-manual $< share/$*.man >$@

define NEWLINE


endef

# All that is installed. `install` and `uninstall` each say what these three do:
#   $(call copy,MODE,SOURCE,PATH)  $(call fill,TEMPLATE,PATH)  $(call link,TARGET,PATH)
define INSTALLED
$(call copy,755,$(BUILD)/fusewired,$(BINDIR)/fusewired)
$(call copy,755,$(BUILD)/fusewire,$(BINDIR)/fusewire)
$(call copy,644,$(BUILD)/libfusewire.a,$(LIBDIR)/libfusewire.a)
$(call copy,644,$(BUILD)/libfusewire.so,$(LIBDIR)/$(SHARED_FILE))
$(call link,$(SHARED_FILE),$(LIBDIR)/$(SONAME))
$(call link,$(SONAME),$(LIBDIR)/libfusewire.so)
$(foreach header,$(PUBLIC_HEADERS),$(call copy,644,$(header),$(INCLUDEDIR)/$(notdir $(header)))$(NEWLINE))
$(call fill,share/fusewire.pc,$(LIBDIR)/pkgconfig/fusewire.pc)
$(foreach page,$(MANUALS),$(call copy,644,$(page),$(DATADIR)/man/man1/$(notdir $(page)))$(NEWLINE))
$(call copy,644,share/completion.bash,$(COMPLETIONS)/fusewire)
$(call link,fusewire,$(COMPLETIONS)/fusewired)
$(call fill,deploy/fusewired@.service,$(UNITDIR)/fusewired@.service)
$(call fill,deploy/fusewired.service,$(PREFIX)/lib/systemd/user/fusewired.service)
$(call copy,644,deploy/fusewire.sysusers,$(PREFIX)/lib/sysusers.d/fusewire.conf)
$(if $(DESTDIR),,@[ "$$(id -u)" -ne 0 ] || $(LDCONFIG))
endef

FILL = sed $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|') \
    -e 's|^ExecStart=fusewired|ExecStart=$(BINDIR)/fusewired|'

.PHONY: install uninstall deb test-deploy
$(if $(V),,.SILENT: install uninstall)

install: private copy = install -D -m $1 $2 '$(DESTDIR)$3'
install: private fill = $(FILL) $1 | $(call copy,644,/dev/stdin,$2)
install: private link = ln -sf $1 '$(DESTDIR)$2'
install: all $(MANUALS)
	$(if $(filter /%,$(PREFIX)/),,$(error PREFIX must be an absolute path, not "$(PREFIX)"))
	$(INSTALLED)
	@echo 'Installed fusewire $(VERSION) in $(DESTDIR)$(PREFIX).'

uninstall: private copy = rm -f '$(DESTDIR)$3'
uninstall: private fill = $(call copy,,,$2)
uninstall: private link = $(call copy,,,$2)
uninstall:
	$(INSTALLED)

# In a copy, because dpkg-buildpackage writes both in the source's folder and beside it.
DEB_SOURCE := $(BUILD)/deb/source

deb:
	@scripts/setup build deb
	@rm -rf $(BUILD)/deb && mkdir -p $(DEB_SOURCE)
	@tar -c $(filter-out build $(BUILD),$(wildcard *)) | tar -x -C $(DEB_SOURCE)
	@cd $(DEB_SOURCE) && MAKEFLAGS= CUDA=$(CUDA) CUDA_HOME='$(CUDA_HOME)' \
	    dpkg-buildpackage --build=binary --no-sign --jobs=$(JOBS)
	@rm -rf $(DEB_SOURCE) && ls $(BUILD)/deb/*.deb

# The tests run `make install`, which finds this make's variables in MAKEFLAGS.
test-deploy:
	@scripts/setup build test deb deploy
	@$(MAKE) $(PARALLEL) all $(MANUALS) deb
	$(PYTEST) tests/deploy
