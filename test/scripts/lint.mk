# "make lint" checks all the C, Perl and shell; "make format" lays it out.
# FILES="src/io/* test/t/200_*" limits either to those files.

FILES = $(shell find src test .ci -type f)
C_FILES = $(filter %.c %.h,$(wildcard $(FILES)))
PERL_FILES = $(filter %.pl %.pm,$(wildcard $(FILES)))
SHELL_FILES = $(shell grep -lsE '^.(!/bin/(ba)?sh| shellcheck shell)' $(FILES))
TIDY_STAMPS = $(patsubst %.c,$(BUILD)/%.tidy,$(filter src/%.c,$(C_FILES)))

LINT_CHECKS = lint-format lint-warnings lint-tidy lint-perl lint-shell
.PHONY: lint format $(LINT_CHECKS)

lint:
	@$(SCRIPTS)/setup build lint
	+@$(SCRIPTS)/total $(LINT_CHECKS)

format:
	@$(SCRIPTS)/setup lint
	@$(if $(C_FILES),clang-format-22 -i $(C_FILES))
	@$(if $(PERL_FILES),perltidy --backup-and-modify-in-place -bext=/ $(PERL_FILES))

lint-format:
	@$(if $(C_FILES),clang-format-22 --dry-run -Werror $(C_FILES))

lint-warnings:
	+@$(MAKE) COPT=-Werror all console

# PostgreSQL's headers count as the system's, so that only our code is judged.
lint-tidy: $(TIDY_STAMPS)
$(BUILD)/%.tidy: %.c .clang-tidy $(wildcard src/*.h src/*/*.h src/*/*/*.h)
	@mkdir -p $(@D)
	@clang-tidy-22 --quiet $< -- $(C_STANDARD) -Wall -D_GNU_SOURCE $(PG_CPPFLAGS) \
		-isystem $(includedir_server) -isystem $(includedir) 2>$@.log || { cat $@.log; false; }
	@touch $@

lint-perl:
	@$(if $(PERL_FILES),perlcritic --quiet $(PERL_FILES))
	@$(if $(PERL_FILES),printf '%s\n' $(PERL_FILES) | \
		xargs -n 1 -P 2 perltidy --assert-tidy --outfile=/dev/null)

lint-shell:
	@$(if $(SHELL_FILES),shellcheck --external-sources $(SHELL_FILES))
