EXTENSION = batchx
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" batchx.control)
PGFILEDESC = "batchx - restartable batch jobs"

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)

# Each server and set of flags has its own objects, so they never get mixed.
BUILD := .build/$(firstword $(shell \
	{ $(PG_CONFIG) --version --pgxs; echo '$(COPT)'; } 2>/dev/null | cksum))

MODULE_big = batchx
SOURCES := $(filter-out src/console/%,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:%.c=$(BUILD)/%.o)
DATA_built = batchx--$(EXTVERSION).sql

C_STANDARD = -std=gnu23
PG_CFLAGS = $(C_STANDARD)
PG_CPPFLAGS = -Isrc -DBX_VERSION='"$(EXTVERSION)"'
# Where iconv is a library of its own beside PostgreSQL's, its header is found first too.
SHLIB_LINK = -lcurl -lz $(if $(wildcard $(libdir)/libiconv.*),-liconv)

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=batchx --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS) --inputdir=test
TAP_TESTS = 1

EXTRA_CLEAN = $(wildcard .build/[0-9]*) .build/linked

# Nothing here is worth inlining into a query, so build no bitcode.
override with_llvm = no

ifneq ($(wildcard $(PGXS)),)
include $(PGXS)
include test/scripts/conda.mk
else
all install installcheck:
	$(error PostgreSQL's server headers were not found.  Run "make setup", or set PG_CONFIG)
endif

$(BUILD)/compiler-checked:
	@test "$$($(CC) -dumpversion | cut -d. -f1)" -ge 16 || \
		{ echo 'batchx needs GCC 16 or later, which "$(CC)" is not.  Name one with CC=' >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c batchx.control | $(BUILD)/compiler-checked
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

# The library is linked again whenever it would be made of other objects.
$(shlib): .build/linked
.build/linked: FORCE
	@mkdir -p $(@D)
	@echo '$(OBJS)' | cmp -s - $@ || echo '$(OBJS)' > $@

$(DATA_built): $(sort $(wildcard sql/install/*.sql)) sql/install
	cat $(filter %.sql,$^) > $@

.PHONY: FORCE
FORCE:

-include $(OBJS:.o=.d)
include src/console/console.mk
include test/scripts/targets.mk
