/*
 * spec.h
 *		The jsonb values that describe steps, readers, writers and routes.
 *
 * A constructor's SQL signature is the one declaration of its options.  Every
 * constructor is the C function bx_construct, which makes batch_x(a => 1) into
 * {"kind": "x", "a": 1} and leaves out what is NULL.  Arguments may be text,
 * boolean, integer, bigint, double precision, interval, jsonb or arrays of
 * those.  Read them with util/json.h.
 */
#ifndef BX_SPEC_H
#define BX_SPEC_H

#include "util/json.h"

extern char *bx_spec_kind(Jsonb *spec);

/* Raises an error unless its constructor could have made it and has its required arguments. */
extern void bx_spec_check(Jsonb *spec);

/* Returns the place of a text option's value in "words", which ends with NULL. */
extern int bx_spec_choice(Jsonb *spec, const char *option, const char *const *words, int fallback);

/* A numeric option that, if given, must lie in a range. */
extern double bx_spec_number(Jsonb *spec, const char *option, double fallback, double min,
							 double max);

/* An interval option that, if given, must be positive; in milliseconds. */
extern int64 bx_spec_millis(Jsonb *spec, const char *option, int64 fallback);

/* The constructor call that makes it. */
extern char *bx_spec_describe(Jsonb *spec, int indent);

#endif
