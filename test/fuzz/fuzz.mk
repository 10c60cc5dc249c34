# "make fuzz" runs each libFuzzer target for FUZZ_SECONDS, under ASan and UBSan.
# The corpus is kept in .build/fuzz, where an input that fails is written too.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= records source values objects
FUZZ_DIR = .build/fuzz

# A tiny read size puts the end of the buffer everywhere in a record.
FUZZ_CFLAGS = $(C_STANDARD) -g -O1 -fwrapv -fno-strict-aliasing -D_GNU_SOURCE -DBX_READ_SIZE=7 \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-Wno-ignored-attributes -Isrc -isystem $(includedir_server)
FUZZ_LIBS = -L$(pkglibdir) -L$(libdir) -lpgcommon -lpgport -lz -lm

$(FUZZ_DIR)/records: $(addprefix src/format/,record.c formula.c)
$(FUZZ_DIR)/source: $(addprefix src/format/,record.c formula.c stream.c source.c encoding.c \
	header.c opening.c name.c format.c)
$(FUZZ_DIR)/values: $(addprefix src/format/,number.c date.c) test/fuzz/keywords.c
$(FUZZ_DIR)/objects: $(addprefix src/format/,object.c name.c)

$(FUZZ_DIR)/%: test/fuzz/%.c test/fuzz/server.c test/fuzz/server.h $(wildcard src/format/*.h) | fuzz-setup
	@mkdir -p $@.corpus
	clang-22 $(FUZZ_CFLAGS) -o $@ $(filter %.c,$^) $(FUZZ_LIBS)

.PHONY: fuzz fuzz-setup
fuzz-setup:
	@$(SCRIPTS)/setup fuzz

fuzz: $(addprefix $(FUZZ_DIR)/,$(FUZZ_TARGETS))
	@for target in $^; do \
		$$target -max_total_time=$(FUZZ_SECONDS) -max_len=600 -timeout=60 -dict=test/fuzz/words.dict \
			-artifact_prefix=$$target. $$target.corpus > $$target.log 2>&1 \
			|| { tail -n 30 $$target.log; exit 1; }; \
		echo "$$target: $$(tail -n 1 $$target.log)"; \
	done
