/*
 * server.h
 *		Just enough of a server to run the parsers in a fuzzer.
 */
#ifndef BX_FUZZ_SERVER_H
#define BX_FUZZ_SERVER_H

#define REQUIRE(condition) ((condition) ? (void) 0 : fuzz_fail(#condition, __FILE__, __LINE__))

/* Each target defines this.  It may raise an error; its memory is freed afterwards. */
extern void fuzz_input(const char *data, size_t size);

extern void fuzz_fail(const char *condition, const char *file, int line);

/* A copy with exactly this much after it, all of one byte. */
extern char *fuzz_copy(const char *data, size_t size, size_t padding, char filler);

#endif
