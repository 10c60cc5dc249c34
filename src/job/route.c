/*
 * route.c
 *		Where the flow goes after a top-level step.
 *
 * Only the pattern "failed" matches a failure, so no wildcard can hide one.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "job/route.h"
#include "job/spec.h"

static const char *const finishes[] = {"completed", "failed", "stopped", nullptr};

static const BxStep *
top_level_step(const BxDefinition *definition, const char *name)
{
	const BxStep *step = bx_definition_step(definition, name);

	if (step == nullptr)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("a route names step \"%s\", which the job does not have", name));
	if (step->parent != nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a route names step \"%s\", which is inside step \"%s\"", name,
					   step->parent->name),
				errhint("Routes join top-level steps."));
	return step;
}

static BxRoute *
parse_route(const BxDefinition *definition, Jsonb *spec)
{
	BxRoute *route = palloc0(sizeof(BxRoute));
	char *from = bx_json_text(spec, "step", nullptr);
	char *to = bx_json_text(spec, "goto", nullptr);

	route->pattern = bx_json_text(spec, "status", "");
	if (strcmp(bx_spec_kind(spec), "on") != 0 || from == nullptr || route->pattern[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a route needs a step and a status"),
				errhint("Write batch_on('step', 'status', goto => 'next')."));
	route->from = top_level_step(definition, from);
	route->to = to ? top_level_step(definition, to) : nullptr;
	route->finish = bx_spec_choice(spec, "finish", finishes, BX_FINISH_NONE);
	if (route->finish != BX_FINISH_STOPPED && (to == nullptr) == (route->finish == BX_FINISH_NONE))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the route from step \"%s\" on \"%s\" needs either goto or finish", from,
					   route->pattern),
				errhint("Only finish => 'stopped' goes with goto: a restart goes on there."));
	return route;
}

List *
bx_routes_parse(const BxDefinition *definition, List *specs)
{
	List *routes = NIL;
	ListCell *cell;

	foreach(cell, specs)
		routes = lappend(routes, parse_route(definition, lfirst(cell)));
	return routes;
}

/* Spells a pattern with other wildcards, and with "escape" before those of LIKE. */
static char *
respell(const char *pattern, const char *any_run, const char *any_one, const char *escape)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *at = pattern; *at != '\0'; at++)
	{
		if (*at == '*' || *at == '?')
			appendStringInfoString(&out, *at == '*' ? any_run : any_one);
		else
			appendStringInfo(&out, "%s%c", strchr("%_\\", *at) ? escape : "", *at);
	}
	return out.data;
}

static bool
matches(const char *pattern, const char *status)
{
	if (bx_is_failure(status))
		return bx_is_failure(pattern);
	return DatumGetBool(
		DirectFunctionCall2Coll(texticlike, DEFAULT_COLLATION_OID, CStringGetTextDatum(status),
								CStringGetTextDatum(respell(pattern, "%", "_", "\\"))));
}

/* Whether "earlier" matches both the shortest and a very long status that "later" does. */
static bool
shadows(const char *earlier, const char *later)
{
	const char *filler = psprintf("%*s", (int) strlen(earlier) + 1, "");

	return matches(earlier, respell(later, "", " ", "")) &&
		   matches(earlier, respell(later, filler, " ", ""));
}

const BxRoute *
bx_route_find(const BxDefinition *definition, const BxStep *step, const char *exit_status)
{
	bool has_routes = false;
	BxRoute *implied;
	ListCell *cell;

	foreach(cell, definition->routes)
	{
		BxRoute *route = lfirst(cell);

		if (route->from != step)
			continue;
		if (matches(route->pattern, exit_status))
			return route;
		has_routes = true;
	}
	if (has_routes)
		return nullptr;

	implied = palloc0(sizeof(BxRoute));
	if (bx_is_failure(exit_status))
		implied->finish = BX_FINISH_FAILED;
	else
	{
		implied->to = definition->routes ? nullptr : bx_definition_following(definition, step);
		implied->finish = implied->to ? BX_FINISH_NONE : BX_FINISH_COMPLETED;
	}
	return implied;
}

List *
bx_routes_reach(const BxDefinition *definition, const BxStep *step)
{
	List *reached = NIL;

	if (definition->routes == NIL)
	{
		while ((step = bx_definition_following(definition, step)) != nullptr)
			reached = lappend(reached, (void *) step);
		return reached;
	}
	for (int i = -1; i < list_length(reached); i++)
	{
		const BxStep *from = i < 0 ? step : list_nth(reached, i);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, definition->routes)
		{
			BxRoute *route = lfirst(cell);

			if (route->from == from && route->to != nullptr)
				reached = list_append_unique_ptr(reached, (void *) route->to);
		}
	}
	return reached;
}

static void
check_not_shadowed(const List *routes, int index)
{
	const BxRoute *route = list_nth(routes, index);

	for (int i = 0; i < index; i++)
	{
		const BxRoute *earlier = list_nth(routes, i);

		CHECK_FOR_INTERRUPTS();
		if (earlier->from == route->from && shadows(earlier->pattern, route->pattern))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("the route from step \"%s\" on \"%s\" can never be reached",
					   route->from->name, route->pattern),
				errdetail("The earlier route on \"%s\" always matches first.", earlier->pattern),
				errhint("Put the narrower pattern first."));
	}
}

void
bx_routes_check(const BxDefinition *definition)
{
	List *reached = bx_routes_reach(definition, linitial(definition->steps));
	ListCell *cell;

	for (int i = 0; i < list_length(definition->routes); i++)
		check_not_shadowed(definition->routes, i);
	for_each_from(cell, definition->steps, 1)
	{
		if (!list_member_ptr(reached, lfirst(cell)))
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("step \"%s\" can never be reached", ((BxStep *) lfirst(cell))->name),
					errhint("With routes, the first step starts and only routes lead on."));
	}
}
