# "make console" builds the web console.  The extension does not depend on it.

CONSOLE_SOURCES = $(wildcard src/console/*.c src/console/pages/*.c)
CONSOLE_ASSETS = $(wildcard src/console/assets/*)
CONSOLE_OBJS = $(CONSOLE_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/console_assets.o

.PHONY: console install-console clean-console

console: batchx-console

batchx-console: $(CONSOLE_OBJS) .build/linked
	$(CC) $(CFLAGS) -o $@ $(CONSOLE_OBJS) $(LDFLAGS) $(libpq) -lmicrohttpd -lm -pthread

$(CONSOLE_OBJS): override CPPFLAGS += -I$(includedir)

# Each asset becomes a string: console.css is bx_console_css.
$(BUILD)/console_assets.c: $(CONSOLE_ASSETS)
	@mkdir -p $(@D)
	@{ echo '#include "console/assets.h"'; for file in $^; do \
		echo "const char bx_$$(basename $$file | tr . _)[] = {"; \
		od -An -v -to1 $$file | sed "s/[0-7][0-7]*/'\\\\&',/g"; \
		echo '0};'; \
	done; } > $@

install-console: batchx-console
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(bindir)'

clean: clean-console
clean-console:
	rm -f batchx-console

-include $(CONSOLE_OBJS:.o=.d)
