/*
 * scope.c
 *		What the readers and writers of one step know about it and each other.
 */
#include "postgres.h"

#include "catalog/journal.h"
#include "format/convert.h"
#include "io/reader.h"
#include "io/scope.h"
#include "shared/slot.h"
#include "util/json.h"

BxQueryEnv
bx_scope_env(BxScope *scope, TupleDesc items)
{
	const BxSpelling *spelling = scope->reader != nullptr ? scope->reader->spelling : nullptr;
	BxQueryEnv env = {.params = scope->params, .items = items, .effects = &scope->effects};

	if (items != nullptr && spelling != nullptr)
	{
		env.spelled = true;
		env.date_order = (int) spelling->date_order;
		env.decimal_mark = spelling->decimal_mark;
	}
	return env;
}

BxShelf
bx_scope_shelf(const BxScope *scope, int part, int partition)
{
	return (BxShelf) {.step_id = scope->step_id, .part = part, .partition = partition};
}

void
bx_scope_event(const BxScope *scope, const char *event, const char *detail)
{
	if (scope->mode == BX_MODE_RUN)
		bx_event_add(scope->run_id, scope->step, event, detail);
}

void
bx_scope_waiting(const BxScope *scope, const char *reason)
{
	if (scope->mode == BX_MODE_RUN)
		bx_slot_set_waiting(reason);
}

static bool
may_have_value(const BxScope *scope, const char *name)
{
	return !scope->closed_names || strcmp(name, "run_id") == 0 ||
		   bx_column_number(scope->params->desc, name) >= 0;
}

char *
bx_scope_value(const BxScope *scope, const char *name)
{
	char *value;

	if (scope->mode == BX_MODE_CHECK && may_have_value(scope, name))
		return nullptr;
	value = bx_json_as_text(bx_json_member(scope->param_values, name));
	if (value == nullptr && scope->mode == BX_MODE_RUN)
		value = bx_context_get(scope->run_id, name);
	if (value == nullptr && strcmp(name, "run_id") == 0)
		value = psprintf(INT64_FORMAT, scope->run_id);
	if (value == nullptr)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("there is no value for {%s}", name),
				errhint("It must be run_id, a parameter that is not NULL, or a value that an "
						"earlier step gave batch_set().  Write {{ for a brace."));
	return value;
}

char *
bx_template_expand(const char *template, BxFill fill, void *arg)
{
	StringInfoData out;
	bool complete = true;

	initStringInfo(&out);
	for (const char *at = template; *at != '\0'; at++)
	{
		if ((*at == '{' || *at == '}') && at[1] == *at)
			appendStringInfoChar(&out, *at++);
		else if (*at == '{')
		{
			size_t length = strcspn(++at, "{}");

			if (length == 0 || at[length] != '}')
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a \"{\" is not followed by a name and a \"}\""),
						errhint("Write {name} for a value, or {{ for a brace."));
			complete &= fill(&out, pnstrdup(at, length), arg);
			at += length;
		}
		else
			appendStringInfoChar(&out, *at);
	}
	return complete ? out.data : nullptr;
}
