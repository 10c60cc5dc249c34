# SEED=n repeats a soak's choices, and SHORT=1 makes it brief.

.PHONY: soak

soak:
	@$(SCRIPTS)/setup build test
	+@test/soak/run
