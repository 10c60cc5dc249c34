# SEED=n repeats a soak's choices, and SHORT=1 makes it brief.

.PHONY: soak

soak:
	@$(SCRIPTS)/setup build test
	+@$(SCRIPTS)/sandbox perl test/soak/soak.pl
