/*
 * flow.c
 *		A job's flow as a diagram, coloured by how far a run has come.
 *
 * Steps go from left to right along one axis, in written order, and parallel
 * branches are stacked.  A route to the next step is a straight arrow.  Any
 * other goes over the top, in a lane above all the shorter ones that it spans,
 * and a route that ends the run is a line of text under its step.
 */
#include "console/pages/flow.h"

#include <stdlib.h>
#include <string.h>

#include "console/html.h"

/* In pixels.  All text is in a fixed-width font, so its width is known. */
constexpr int CHAR_WIDTH = 8;
constexpr int BOX_HEIGHT = 52;
constexpr int MIN_BOX_WIDTH = 124;
constexpr int PADDING = 14;
constexpr int GAP = 32;
constexpr int CAPTION_HEIGHT = 18;
constexpr int LANE_HEIGHT = 24;
constexpr int CORNER = 6;

#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* SQL that cuts "caption" to a label, and finds its width.  Wide scripts take more bytes. */
#define LABEL                                                                                      \
	"LATERAL (SELECT CASE WHEN length(caption) > 28 THEN left(caption, 25) || '...'"               \
	"                ELSE caption END) AS l (label),"                                              \
	" LATERAL (SELECT (length(label) + octet_length(label)) / 2) AS w (chars)"

/* Each step comes before those that it holds. */
static const char steps_sql[] =
	"WITH RECURSIVE tree (spec, path) AS ("
	"   SELECT flow, '{}'::bigint[] FROM batch_jobs WHERE job = $2"
	"   UNION ALL"
	"   SELECT s.spec, path || s.n"
	"   FROM tree, jsonb_array_elements(nullif(tree.spec->'steps', 'null')) WITH ORDINALITY AS s (spec, n)),"
	" latest AS MATERIALIZED ("
	"   SELECT DISTINCT ON (step) step, status, percent, child_run_id"
	"   FROM batch_steps WHERE run_id = $1::bigint ORDER BY step, position DESC)"
	" SELECT spec->>'name' AS name, spec->>'kind' AS kind, cardinality(path) AS depth, label, chars,"
	"        coalesce(status, 'unreached') AS status, child_run_id,"
	"        coalesce(status || CASE WHEN status = 'running' AND percent > 0"
	"                           THEN ' ' || floor(percent) || '%' ELSE '' END, spec->>'kind') AS note"
	" FROM tree LEFT JOIN latest ON step = spec->>'name',"
	"      concat(spec->>'name') AS caption, " LABEL " ORDER BY path";

/* Shortest first.  Steps are numbered from 0, and routes with the same ends are one. */
static const char routes_sql[] =
	"WITH job AS (SELECT flow FROM batch_jobs WHERE job = $1),"
	" top AS (SELECT s->>'name' AS name, n - 1 AS number"
	"         FROM job, jsonb_array_elements(flow->'steps') WITH ORDINALITY AS e (s, n)),"
	" route AS (SELECT r->>'step' AS step, r->>'goto' AS goto, r->>'finish' AS finish, min(n) AS n,"
	"                  string_agg(r->>'status', ', ' ORDER BY n) AS statuses"
	"           FROM job, jsonb_array_elements(nullif(flow->'routes', 'null')) WITH ORDINALITY AS e (r, n)"
	"           GROUP BY 1, 2, 3)"
	" SELECT a.number AS source, b.number AS target, finish, statuses, label,"
	"        chars + coalesce(3 + length(finish), 0) AS chars"
	" FROM route JOIN top a ON a.name = step LEFT JOIN top b ON b.name = goto,"
	"      concat(statuses) AS caption, " LABEL " ORDER BY abs(b.number - a.number), n";

typedef struct Node
{
	BxRow row;
	struct Node *child; /* the first of the steps that it holds */
	struct Node *next;
	bool is_parallel;

	int width;
	int above; /* its height over the axis, and under it */
	int below;

	/* Only for top-level steps. */
	int x;
	int gap;	 /* before the next step */
	int lanes;	 /* that are taken above it */
	int endings; /* that are written under it */
	bool has_arrow;
} Node;

typedef enum RouteShape
{
	ROUTE_ENDING,
	ROUTE_STRAIGHT,
	ROUTE_OVER
} RouteShape;

typedef struct Route
{
	BxRow row;
	RouteShape shape;
	Node *source;
	Node *target;
	int place; /* its lane or its line, from 1 */
} Route;

static int
label_width(BxRow row)
{
	return (int) bx_row_number(row, "chars") * CHAR_WIDTH;
}

/* Size a node whose children have their sizes. */
static void
measure(Node *node)
{
	int width = 0;
	int height = 0;

	for (const Node *child = node->child; child != nullptr; child = child->next)
	{
		width = node->is_parallel ? MAX(width, child->width + 2 * PADDING)
								  : width + child->width + (child->next ? GAP : 0);
		height += child->above + child->below + (child->next ? PADDING : 0);
		node->above = node->is_parallel ? height / 2 : MAX(node->above, child->above);
		node->below = node->is_parallel ? height / 2 : MAX(node->below, child->below);
	}
	node->width = MAX(MAX(width, label_width(node->row)) + 2 * PADDING, MIN_BOX_WIDTH);
	node->above += node->child ? PADDING + CAPTION_HEIGHT : BOX_HEIGHT / 2;
	node->below += node->child ? PADDING : BOX_HEIGHT / 2;
}

/* Make the node of a row, and those of the deeper rows that follow it.  Advances the row. */
static Node *
read_node(Node *nodes, BxRow *row)
{
	Node *node = &nodes[row->number];
	const char *kind = bx_row_text(*row, "kind");
	double depth = bx_row_number(*row, "depth");

	node->row = *row;
	node->is_parallel = kind != nullptr && strcmp(kind, "parallel") == 0;
	row->number++;
	for (Node **link = &node->child; bx_row_number(*row, "depth") > depth; link = &(*link)->next)
		*link = read_node(nodes, row);
	measure(node);
	return node;
}

static Node *
top_step(Node *root, double number)
{
	Node *node = root->child;

	for (int i = 0; i < number && node->next != nullptr; i++)
		node = node->next;
	return node;
}

/* Take the lowest lane that is free over both nodes and all between them. */
static int
take_lane(Node *a, Node *b)
{
	Node *end = MAX(a, b)->next;
	int lane = 0;

	for (const Node *node = MIN(a, b); node != end; node = node->next)
		lane = MAX(lane, node->lanes + 1);
	for (Node *node = MIN(a, b); node != end; node = node->next)
		node->lanes = lane;
	return lane;
}

/* Choose a route's shape, and make room for it. */
static Route
plan_route(Node *root, BxRow row)
{
	Node *source = top_step(root, bx_row_number(row, "source"));
	Route route = {.row = row, .source = source};

	if (!bx_row_has(row, "target"))
	{
		route.shape = ROUTE_ENDING;
		route.place = ++source->endings;
		source->gap = MAX(source->gap, label_width(row) + GAP - source->width);
		return route;
	}

	route.target = top_step(root, bx_row_number(row, "target"));
	if (route.target == source->next && !source->has_arrow)
	{
		route.shape = ROUTE_STRAIGHT;
		source->has_arrow = true;
		source->gap = MAX(source->gap, label_width(row) + GAP);
	}
	else
	{
		route.shape = ROUTE_OVER;
		route.place = take_lane(source, route.target);
	}
	return route;
}

static void
draw_arrow(BxRequest *request, int from, int to, int y)
{
	fprintf(request->out, "<path class='arrow' d='M%d %dH%d'/>", from, y, to);
}

static void
draw_text(BxRequest *request, BxRow row, const char *class, int x, int y, const char *markup)
{
	fprintf(request->out, "<text class='%s' x='%d' y='%d'>", class, x, y);
	bx_html(request, row, markup);
	fputs("</text>", request->out);
}

static void
draw_box(BxRequest *request, const Node *node, int x, int y)
{
	int top = y - node->above;

	bx_html(request, node->row,
			"{?child_run_id}<a href='/run{@}&amp;run={child_run_id}'>{/}"
			"<g class='is-{status}'><title>{name}: {kind}, {status}</title>");
	fprintf(request->out, "<rect class='%s' x='%d' y='%d' width='%d' height='%d' rx='8'/>",
			node->child ? "group" : "step", x, top, node->width, node->above + node->below);
	draw_text(request, node->row, "name", x + PADDING, top + 22, "{label}");
	if (node->child == nullptr)
		draw_text(request, node->row, "note", x + PADDING, top + 39, "{note}");
	bx_html(request, node->row, "</g>{?child_run_id}</a>{/}");
}

/* Draw a node, and all that it holds, with the left end of its axis at x and y. */
static void
draw_node(BxRequest *request, const Node *node, int x, int y)
{
	int right = x + node->width;
	int left = x + PADDING;
	int top = y - node->above + PADDING + CAPTION_HEIGHT;

	draw_box(request, node, x, y);
	for (const Node *child = node->child; child != nullptr; child = child->next)
	{
		if (node->is_parallel)
		{
			int axis = top + child->above;

			fprintf(request->out, "<path d='M%d %dh%dV%dh%dm%d 0H%dV%dh%d'/>", x, y, PADDING, axis,
					PADDING, child->width, right - PADDING, y, PADDING);
			draw_node(request, child, left + PADDING, axis);
			top = axis + child->below + PADDING;
		}
		else
		{
			draw_node(request, child, left, y);
			left += child->width + GAP;
			if (child->next != nullptr)
				draw_arrow(request, left - GAP, left, y);
		}
	}
}

/* "ceiling" is the top of the highest step.  The axis is at 0. */
static void
draw_route(BxRequest *request, const Route *route, int ceiling)
{
	static const char caption[] = "<title>{statuses}</title>{label}{?finish} → {finish}{/}";
	const Node *source = route->source;
	const Node *target = route->target;
	int right = source->x + source->width;

	if (route->shape == ROUTE_ENDING)
		draw_text(request, route->row, "ending", source->x + CORNER,
				  source->below + route->place * CAPTION_HEIGHT, caption);
	else if (route->shape == ROUTE_STRAIGHT)
	{
		draw_arrow(request, right, target->x, 0);
		draw_text(request, route->row, "route", (right + target->x) / 2, -CORNER, caption);
	}
	else
	{
		int from = right - 2 * PADDING;
		int to = target->x + 2 * PADDING;
		int lane = ceiling - route->place * LANE_HEIGHT;
		int turn = to > from ? CORNER : -CORNER;

		fprintf(request->out, "<path class='arrow' d='M%d %dV%dq0 %d %d %dH%dq%d 0 %d %dV%d'/>",
				from, -source->above, lane + CORNER, -CORNER, turn, -CORNER, to - turn, turn, turn,
				CORNER, -target->above);
		draw_text(request, route->row, "route", (from + to) / 2, lane - CORNER, caption);
	}
}

static void
draw_flow(BxRequest *request, Node *root, const Route *routes, int route_count)
{
	int width = 0;
	int ceiling = 0;
	int lanes = 0;
	int bottom = 0;
	int top;

	for (Node *node = root->child; node != nullptr; node = node->next)
	{
		node->x = width;
		width += node->width + MAX(node->gap, node->next ? GAP : 0);
		ceiling = MIN(ceiling, -node->above);
		lanes = MAX(lanes, node->lanes);
		bottom = MAX(bottom, node->below + node->endings * (CAPTION_HEIGHT + 4));
	}
	top = ceiling - (lanes > 0 ? lanes * LANE_HEIGHT + CAPTION_HEIGHT : 0);

	fprintf(
		request->out,
		"<section id='flow'><h2>Flow</h2><div class='flow'><svg width='%d' height='%d'"
		" viewBox='0 %d %d %d'><marker id='tip' markerUnits='userSpaceOnUse' markerWidth='9'"
		" markerHeight='8' refX='8' refY='4' orient='auto'><polygon points='0,0 8,4 0,8'/></marker>",
		width, bottom - top, top, width, bottom - top);
	for (const Node *node = root->child; node != nullptr; node = node->next)
	{
		draw_node(request, node, node->x, 0);
		if (route_count == 0 && node->next != nullptr)
			draw_arrow(request, node->x + node->width, node->next->x, 0);
	}
	for (int i = 0; i < route_count; i++)
		draw_route(request, &routes[i], ceiling);
	fputs("</svg></div></section>", request->out);
}

void
bx_flow_show(BxRequest *request, const char *run_id, const char *job)
{
	BxRow step = bx_query(request, steps_sql, run_id, job);
	BxRow route_rows = bx_query(request, routes_sql, job);
	Node *nodes = bx_allocated(calloc(bx_row_count(step) + 1, sizeof(Node)));
	Route *routes = bx_allocated(calloc(bx_row_count(route_rows) + 1, sizeof(Route)));
	Node *root = read_node(nodes, &step);
	int count = 0;

	/* There are no steps only if the request has failed. */
	if (root->child != nullptr)
	{
		bx_each_row(row, route_rows)
			routes[count++] = plan_route(root, row);
		draw_flow(request, root, routes, count);
	}
	free(routes);
	free(nodes);
}
