# Targets for trying, testing and packaging batchx.  They need no installed
# extension, and leave the system's own server alone.

export PG_CONFIG
SCRIPTS = test/scripts

# PGXS would skip the TAP tests without a word on a server built without them,
# and cannot run them as root.
prove_installcheck = $(SCRIPTS)/sandbox --installed $(SCRIPTS)/suite.pl --tap-only

.PHONY: setup demo test test-all accept bench server psql stop dist deb distcheck

setup:
	@$(SCRIPTS)/setup build

demo:
	@$(SCRIPTS)/setup build
	+@$(SCRIPTS)/demo

# TESTS="queue 400_http_reader" picks tests by name.
test:
	@$(SCRIPTS)/setup build test
	+@$(SCRIPTS)/sandbox $(SCRIPTS)/suite.pl $(TESTS)

# The same on another major version, or on each.
test-all:
	+@$(SCRIPTS)/total test-15 test-16 test-17 test-18

test-15 test-16 test-17 test-18: test-%: FORCE
	@$(SCRIPTS)/setup build test
	+@config=$$($(SCRIPTS)/find-postgres $*) && \
		$(MAKE) --no-print-directory test PG_CONFIG="$$config"

# Takes the output of the last "make test" as the expected one.
accept:
	@$(SCRIPTS)/accept $(TESTS)

# ONLY=csv picks workloads, SCALE=0.1 shrinks them, and REPEATS=5 steadies them.
bench:
	@$(SCRIPTS)/setup build test
	+@$(SCRIPTS)/sandbox $(SCRIPTS)/bench.pl

server:
	+@$(SCRIPTS)/server start

psql:
	+@$(SCRIPTS)/server run psql

stop:
	@$(SCRIPTS)/server remove

dist deb:
	@$(SCRIPTS)/setup build package
	+@$(SCRIPTS)/package $@

# Installs from each kind of package, and runs the README's examples on it.
distcheck:
	@$(SCRIPTS)/setup build test package
	+@$(SCRIPTS)/total distcheck-zip distcheck-deb distcheck-git

distcheck-%: FORCE
	+@$(SCRIPTS)/package check $*

include $(SCRIPTS)/lint.mk
include test/fuzz/fuzz.mk
include test/soak/soak.mk
