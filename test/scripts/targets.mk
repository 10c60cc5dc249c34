# Targets for trying, testing and packaging batchx.  They need no installed
# extension, and leave the system's own server alone.

export PG_CONFIG
SCRIPTS = test/scripts

# PGXS would skip the TAP tests without a word on a server built without them,
# and cannot run them as root.
prove_installcheck = $(SCRIPTS)/sandbox --installed $(SCRIPTS)/suite.pl --tap-only

.PHONY: setup test accept server psql stop

setup:
	@$(SCRIPTS)/setup build

# TESTS="queue 040_http" picks tests by name.
test:
	@$(SCRIPTS)/setup build test
	+@$(SCRIPTS)/sandbox $(SCRIPTS)/suite.pl $(TESTS)

# Takes the output of the last "make test" as the expected one.
accept:
	@$(SCRIPTS)/accept $(TESTS)

server:
	+@$(SCRIPTS)/server start

psql:
	+@$(SCRIPTS)/server run psql

stop:
	@$(SCRIPTS)/server remove
