# conda-forge's PostgreSQL remembers the compiler and the C library that built
# it.  Where that compiler is absent, make do with the system's.

ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
endif

ifneq ($(wildcard $(bindir)/../conda-meta),)
override CPPFLAGS += -idirafter $(BUILD)/include

$(OBJS): | $(BUILD)/include/xlocale.h
$(BUILD)/include/xlocale.h:
	@mkdir -p $(@D)
	echo '#include <locale.h>' > $@
endif
