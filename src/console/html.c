/*
 * html.c
 *		Fill in markup with values, always escaped.
 *
 * This is the only way by which text from the database or the request reaches
 * a page, and no format lets a value through as it is.
 */
#include "console/html.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_NAME = 64;

typedef struct Format
{
	const char *name;
	void (*write)(BxRequest *request, const char *value);
} Format;

static void
write_escaped(BxRequest *request, const char *text, size_t limit)
{
	for (size_t i = 0; i < limit && text[i] != '\0'; i++)
	{
		if (strchr("&<>\"'", text[i]) != nullptr)
			fprintf(request->out, "&#%d;", text[i]);
		else
			fputc(text[i], request->out);
	}
}

void
bx_html_text(BxRequest *request, const char *text)
{
	write_escaped(request, text, strlen(text));
}

/* Rounded, with its thousands grouped. */
void
bx_html_count(BxRequest *request, double count)
{
	char digits[32];
	int length = snprintf(digits, sizeof(digits), "%lld", llround(fmax(count, 0)));

	for (int i = 0; i < length; i++)
	{
		if (i > 0 && (length - i) % 3 == 0)
			fputc(',', request->out);
		fputc(digits[i], request->out);
	}
}

/* In its one or two largest units. */
void
bx_html_duration(BxRequest *request, double seconds)
{
	static const struct
	{
		const char *name;
		long long seconds;
	} units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
	long long whole = llround(seconds);
	size_t unit = 0;

	if (seconds < 0.9995)
		fprintf(request->out, "%.0f&nbsp;ms", fmax(seconds, 0) * 1000);
	else if (seconds < 9.95)
		fprintf(request->out, "%.2g&nbsp;s", seconds);
	else
	{
		while (unit + 1 < lengthof(units) && whole < units[unit].seconds)
			unit++;
		fprintf(request->out, "%lld&nbsp;%s", whole / units[unit].seconds, units[unit].name);
		whole %= units[unit++].seconds;
		if (unit < lengthof(units) && whole >= units[unit].seconds)
			fprintf(request->out, "&nbsp;%lld&nbsp;%s", whole / units[unit].seconds,
					units[unit].name);
	}
}

static void
write_url_part(BxRequest *request, const char *value)
{
	for (const unsigned char *c = (const unsigned char *) value; *c != '\0'; c++)
		fprintf(request->out, isalnum(*c) || *c == '_' ? "%c" : "%%%02X", *c);
}

static void
write_count(BxRequest *request, const char *value)
{
	bx_html_count(request, strtod(value, nullptr));
}

static void
write_duration(BxRequest *request, const char *value)
{
	bx_html_duration(request, strtod(value, nullptr));
}

/* A timestamp in ISO style, to the second. */
static void
write_time(BxRequest *request, const char *value)
{
	write_escaped(request, value, strlen("YYYY-MM-DD HH:MM:SS"));
}

static const Format formats[] = {
	{"", bx_html_text},			  {"url", write_url_part}, {"count", write_count},
	{"duration", write_duration}, {"time", write_time},
};

static bool
is_set(BxRequest *request, BxRow row, const char *name)
{
	return *name == '$' ? bx_request_field(request, name + 1) != nullptr : bx_row_has(row, name);
}

/* Write "name" or "name:format".  A null leaves no trace. */
static void
write_value(BxRequest *request, BxRow row, char *placeholder)
{
	char *format = placeholder;
	const char *name = strsep(&format, ":");
	const char *value = *name == '$' ? bx_request_field(request, name + 1) : bx_row_text(row, name);

	for (size_t i = 0; value != nullptr && i < lengthof(formats); i++)
	{
		if (strcmp(formats[i].name, format ? format : "") == 0)
			formats[i].write(request, value);
	}
}

/* Go past the {/} that closes a condition. */
static const char *
skip_branch(const char *markup)
{
	for (int depth = 1; depth > 0;)
	{
		markup = strchr(markup, '{') + 1;
		depth += (*markup == '?' || *markup == '!') - (*markup == '/');
	}
	return markup + strlen("/}");
}

void
bx_html(BxRequest *request, BxRow row, const char *markup)
{
	for (const char *open; (open = strchr(markup, '{')) != nullptr;)
	{
		int length = (int) strcspn(open + 1, "}");
		char name[MAX_NAME];

		fwrite(markup, 1, open - markup, request->out);
		snprintf(name, sizeof(name), "%.*s", length, open + 1);
		markup = open + length + 2;

		if (*name == '?' || *name == '!')
		{
			if (is_set(request, row, name + 1) != (*name == '?'))
				markup = skip_branch(markup);
		}
		else if (*name == '@')
			fprintf(request->out, "?token=%s", request->token);
		else if (*name != '/')
			write_value(request, row, name);
	}
	fputs(markup, request->out);
}

void
bx_html_each(BxRequest *request, BxRow rows, const char *markup)
{
	bx_each_row(row, rows)
		bx_html(request, row, markup);
}
