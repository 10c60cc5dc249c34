/*
 * print.c
 *		A typed value to text, as its output function would write it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "format/date.h"
#include "format/match.h"
#include "format/number.h"
#include "format/print.h"

static bool
print_int8(Datum value, StringInfo out)
{
	enlargeStringInfo(out, MAXINT8LEN + 1);
	out->len += pg_lltoa(DatumGetInt64(value), out->data + out->len);
	return true;
}

static bool
print_int4(Datum value, StringInfo out)
{
	enlargeStringInfo(out, MAXINT8LEN + 1);
	out->len += pg_ltoa(DatumGetInt32(value), out->data + out->len);
	return true;
}

static bool
print_int2(Datum value, StringInfo out)
{
	return print_int4(Int32GetDatum(DatumGetInt16(value)), out);
}

static bool
print_float8(Datum value, StringInfo out)
{
	if (extra_float_digits <= 0)
		return false;
	enlargeStringInfo(out, DOUBLE_SHORTEST_DECIMAL_LEN);
	out->len += double_to_shortest_decimal_bufn(DatumGetFloat8(value), out->data + out->len);
	return true;
}

static bool
print_bool(Datum value, StringInfo out)
{
	bx_print_bytes(out, DatumGetBool(value) ? "t" : "f", 1);
	return true;
}

/* The bytes of a text that needs no detoasting, or NULL. */
static inline const char *
view_text(Datum value, int *len)
{
	const text *content = (text *) DatumGetPointer(value);

	if (VARATT_IS_EXTERNAL(content) || VARATT_IS_COMPRESSED(content))
		return nullptr;
	*len = (int) VARSIZE_ANY_EXHDR(content);
	return VARDATA_ANY(content);
}

static bool
print_text(Datum value, StringInfo out)
{
	int len;
	const char *text = view_text(value, &len);

	if (text != nullptr)
		bx_print_bytes(out, text, len);
	return text != nullptr;
}

static bool
print_uuid(Datum value, StringInfo out)
{
	static const int groups[] = {4, 2, 2, 2, 6};
	const char *bytes = (const char *) DatumGetUUIDP(value)->data;

	enlargeStringInfo(out, (2 * UUID_LEN) + lengthof(groups));
	for (int i = 0; i < (int) lengthof(groups); bytes += groups[i++])
	{
		out->len += (int) hex_encode(bytes, groups[i], out->data + out->len);
		out->data[out->len++] = '-';
	}
	out->len--;
	return true;
}

static BxFastOutput
fast_output_for(Oid type)
{
	switch (type)
	{
		case INT8OID:
			return print_int8;
		case INT4OID:
			return print_int4;
		case INT2OID:
			return print_int2;
		case FLOAT8OID:
			return print_float8;
		case NUMERICOID:
			return bx_number_print_numeric;
		case BOOLOID:
			return print_bool;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case JSONOID:
			return print_text;
		case UUIDOID:
			return print_uuid;
		case DATEOID:
			return bx_date_print_date;
		case TIMESTAMPOID:
			return bx_date_print_timestamp;
		default:
			return nullptr;
	}
}

void
bx_print_init(BxPrinter *printer, Oid type, char decimal_mark)
{
	Node *argument = (Node *) makeNullConst(type, -1, InvalidOid);
	bool preferred;
	bool varlena;
	Oid output;

	printer->type = getBaseType(type);
	printer->fast = fast_output_for(printer->type);
	printer->comma = decimal_mark == ',' && bx_number_is_type(printer->type);
	get_type_category_preferred(printer->type, &printer->category, &preferred);
	getTypeOutputInfo(printer->type, &output, &varlena);
	fmgr_info(output, &printer->output);
	initStringInfo(&printer->view);

	/* to_json() learns its argument's type from the call. */
	fmgr_info(F_TO_JSON, &printer->to_json);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSON, JSONOID, list_make1(argument), InvalidOid,
											 InvalidOid, COERCE_EXPLICIT_CALL),
					   &printer->to_json);
}

static inline void
print_plainly(BxPrinter *printer, Datum value, StringInfo out)
{
	char *text;

	if (printer->fast != nullptr && printer->fast(value, out))
		return;
	text = OutputFunctionCall(&printer->output, value);
	appendStringInfoString(out, text);
}

void
bx_print(BxPrinter *printer, Datum value, StringInfo out)
{
	int start = out->len;
	char *point;

	print_plainly(printer, value, out);
	if (printer->comma && (point = memchr(out->data + start, '.', out->len - start)) != nullptr)
		*point = ',';
}

const char *
bx_print_view(BxPrinter *printer, Datum value, int *len)
{
	const char *text = printer->fast == print_text ? view_text(value, len) : nullptr;

	if (text != nullptr)
		return text;
	printer->view.len = 0;
	bx_print(printer, value, &printer->view);
	*len = printer->view.len;
	return printer->view.data;
}

static void
print_json_string(BxPrinter *printer, Datum value, StringInfo out)
{
	int len;
	const char *text = bx_print_view(printer, value, &len);

	if (!bx_match_is_plain(text, len, '"', '\\'))
	{
		escape_json(out, pnstrdup(text, len));
		return;
	}
	bx_print_bytes(out, "\"", 1);
	bx_print_bytes(out, text, len);
	bx_print_bytes(out, "\"", 1);
}

/* Returns false, perhaps after appending something, if to_json() must do it. */
static bool
print_json_directly(BxPrinter *printer, Datum value, StringInfo out)
{
	int start = out->len;

	if (bx_number_is_type(printer->type))
	{
		/* JSON has no NaN or Infinity. */
		print_plainly(printer, value, out);
		return bx_is_digit(out->data[out->len - 1]);
	}
	if (printer->type == DATEOID || printer->type == TIMESTAMPOID)
	{
		bx_print_bytes(out, "\"", 1);
		if (!printer->fast(value, out))
			return false;
		if (printer->type == TIMESTAMPOID)
			out->data[start + strlen("\"2027-01-02")] = 'T';
		bx_print_bytes(out, "\"", 1);
	}
	else if (printer->type == BOOLOID)
		appendStringInfoString(out, DatumGetBool(value) ? "true" : "false");
	else if (printer->type == JSONBOID)
		print_plainly(printer, value, out);
	else if (printer->category == TYPCATEGORY_STRING || printer->type == UUIDOID)
		print_json_string(printer, value, out);
	return out->len > start;
}

/* The value as to_json() gives it, but on one line. */
void
bx_print_json(BxPrinter *printer, Datum value, StringInfo out)
{
	int start = out->len;

	if (print_json_directly(printer, value, out))
		return;
	out->len = start;
	print_text(PointerGetDatum(DatumGetTextPP(FunctionCall1(&printer->to_json, value))), out);
	for (char *p = out->data + start; p < out->data + out->len; p++)
		if (*p == '\n' || *p == '\r')
			*p = ' ';
}
