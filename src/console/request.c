/*
 * request.c
 *		Keep a request's fields, and its first failure.
 */
#include "console/request.h"

#include <stdlib.h>
#include <string.h>

#include "console/memory.h"

constexpr long MAX_NUMBER = 1000000000;

/* Begin a field, whose value follows in pieces. */
void
bx_request_add(BxRequest *request, const char *name)
{
	BxField *field = bx_allocated(calloc(1, sizeof(BxField)));

	field->name = bx_allocated(strdup(name));
	field->value = bx_allocated(strdup(""));
	field->next = request->fields;
	request->fields = field;
}

void
bx_request_append(BxRequest *request, const char *data, size_t size)
{
	BxField *field = request->fields;

	if (field == nullptr || size == 0)
		return;
	request->has_nul |= memchr(data, '\0', size) != nullptr;
	field->value = bx_allocated(realloc(field->value, field->size + size + 1));
	memcpy(field->value + field->size, data, size);
	field->size += size;
	field->value[field->size] = '\0';
}

/* A field's value, or NULL if it is absent or empty. */
const char *
bx_request_field(const BxRequest *request, const char *name)
{
	for (const BxField *field = request->fields; field != nullptr; field = field->next)
	{
		if (strcmp(field->name, name) == 0)
			return field->size > 0 ? field->value : nullptr;
	}
	return nullptr;
}

/* A field that counts rows, or 0 if it is no such count. */
long
bx_request_number(const BxRequest *request, const char *name)
{
	const char *value = bx_request_field(request, name);
	long number = value ? strtol(value, nullptr, 10) : 0;

	return number > 0 && number <= MAX_NUMBER ? number : 0;
}

/* Later failures only follow from the first, so they are dropped. */
void
bx_request_fail(BxRequest *request, unsigned status, const char *problem)
{
	if (request->problem != nullptr)
		return;
	request->status = status;
	request->problem = bx_allocated(strdup(problem));
}

void
bx_request_release(BxRequest *request)
{
	while (request->fields != nullptr)
	{
		BxField *field = request->fields;

		request->fields = field->next;
		free(field->name);
		free(field->value);
		free(field);
	}
	free(request->problem);
}
