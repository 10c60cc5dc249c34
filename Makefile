EXTENSION = batchx
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" batchx.control)
PGFILEDESC = "batchx - restartable batch jobs"

MODULE_big = batchx
SOURCES := $(filter-out src/console/%,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:.c=.o)
DATA_built = batchx--$(EXTVERSION).sql

PG_CPPFLAGS = -Isrc -DBX_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -MMD -MP
SHLIB_LINK = -lcurl -lz
EXTRA_CLEAN = $(OBJS:.o=.d)

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=batchx

# Nothing here is worth inlining into a query, so build no bitcode.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ > $@

-include $(OBJS:.o=.d)
