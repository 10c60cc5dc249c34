# "make console" builds the web console.  The extension does not depend on it.

CONSOLE_SOURCES = $(wildcard src/console/*.c src/console/pages/*.c)
CONSOLE_OBJS = $(CONSOLE_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: console install-console clean-console

console: batchx-console

batchx-console: $(CONSOLE_OBJS) .build/linked
	$(CC) $(CFLAGS) -o $@ $(CONSOLE_OBJS) $(LDFLAGS) $(libpq) -lmicrohttpd -lm -pthread

$(CONSOLE_OBJS): override CPPFLAGS += -I$(includedir)

install-console: batchx-console
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(bindir)'

clean: clean-console
clean-console:
	rm -f batchx-console

-include $(CONSOLE_OBJS:.o=.d)
