/*
 * request.h
 *		What was asked for, and the answer as it is being written.
 */
#ifndef BX_CONSOLE_REQUEST_H
#define BX_CONSOLE_REQUEST_H

#include <stdbool.h>
#include <stdio.h>

/* A value from the query string or from a form. */
typedef struct BxField
{
	struct BxField *next;
	char *name;
	char *value;
	size_t size;
} BxField;

typedef struct BxRequest
{
	const char *token; /* the console's own, for links */
	BxField *fields;   /* the last one first */
	bool has_nul;	   /* some field holds a zero byte, which no SQL value can */
	FILE *out;		   /* where bx_html() writes */
	unsigned status;   /* the HTTP status of the answer */
	char *problem;	   /* the message of the first failure */
} BxRequest;

extern void bx_request_add(BxRequest *request, const char *name);
extern void bx_request_append(BxRequest *request, const char *data, size_t size);
extern const char *bx_request_field(const BxRequest *request, const char *name);
extern long bx_request_number(const BxRequest *request, const char *name);
extern void bx_request_fail(BxRequest *request, unsigned status, const char *problem);
extern void bx_request_release(BxRequest *request);

#endif
