/*
 * stop.c
 *		Stop, abandon and tune a run.
 *
 * None of these touches a unit that a worker has, so none waits for a chunk.
 * The worker is recalled at commit, and sees the change as it hands back.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/journal.h"
#include "engine/control.h"
#include "shared/wake.h"

BxFlow *
bx_control_open(int64 run_id)
{
	BxFlow *flow = bx_flow_open(run_id);

	if (flow == nullptr || !flow->run->copied || !bx_is_active(flow->run->status))
		return flow;
	bx_stop(flow);
	return bx_flow_open(run_id);
}

static void
stop_leaf(BxFlow *flow, BxVisit *visit)
{
	BxFlow *child = bx_flow_open(visit->child_run_id);

	/* A child run that stops at once reviews this step by itself. */
	if (child != nullptr && bx_is_active(child->run->status))
	{
		bx_stop(child);
		visit = bx_visit_find(visit->id);
	}
	if (bx_is_active(visit->status))
		bx_flow_review(flow, visit);
}

void
bx_stop(BxFlow *flow)
{
	List *visits = bx_visits_active(flow->run->id);
	ListCell *cell;

	check_stack_depth();
	if (flow->run->status != BX_STOPPING)
		bx_run_set_status(flow->run, BX_STOPPING, nullptr,
						  flow->run->copied ? "the database is a restored or cloned copy"
											: nullptr);
	bx_wake_run(flow->run->id, true);
	foreach(cell, visits)
	{
		if (bx_visit_is_leaf(lfirst(cell)))
			stop_leaf(flow, lfirst(cell));
	}
}

static void
abandon_tree(BxFlow *flow)
{
	List *visits = bx_visits_unfinished(flow->run->id);
	ListCell *cell;

	check_stack_depth();
	foreach(cell, visits)
	{
		BxFlow *child = bx_control_open(((BxVisit *) lfirst(cell))->child_run_id);

		if (child != nullptr && bx_is_resumable(child->run->status))
			abandon_tree(child);
	}
	bx_flow_free(flow, true);
	if (flow->run->status != BX_COMPLETED)
		bx_run_set_status(flow->run, BX_ABANDONED, nullptr, nullptr);
}

void
bx_abandon(BxFlow *flow, bool force)
{
	BxRun *run = flow->run;
	bool holds_input = bx_run_holds_input(run->id);

	/* A completed run can hold input too, in a step whose failure was routed on. */
	if (!bx_is_resumable(run->status) && !(run->status == BX_COMPLETED && holds_input))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot abandon run " INT64_FORMAT ", which is %s", run->id,
					   bx_status_names[run->status]),
				bx_is_active(run->status) ? errhint("Stop it first, with batch_stop().") : 0);
	if (holds_input && !force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot abandon run " INT64_FORMAT, run->id),
				errdetail("It holds the only copy of input that it has consumed."),
				errhint("Finish it with batch_restart(), or pass force => true to batch_abandon() "
						"to lose that input."));
	abandon_tree(flow);
}

void
bx_reconsider(BxFlow *flow)
{
	if (bx_units_hurry(flow->run->id, flow->run->start_at))
		bx_wake_role(flow->run->owner, flow->run->start_at);
	bx_wake_run(flow->run->id, false);
}

void
bx_tune(BxFlow *flow, const char *step, Jsonb *values)
{
	BxRun *run = flow->run;
	List *steps = bx_definition_chunk_steps(bx_flow_definition(flow), step);
	BxJsonBuilder tuning;
	ListCell *cell;

	bx_json_begin(&tuning);
	bx_json_put_all(&tuning, run->tuning);
	foreach(cell, steps)
	{
		const BxStep *tuned = lfirst(cell);
		BxJsonBuilder merged;

		bx_json_begin(&merged);
		bx_json_put_all(&merged, bx_json_member(run->tuning, tuned->name));
		bx_json_put_all(&merged, values);
		bx_json_put(&tuning, tuned->name, bx_json_end(&merged));
	}
	run->tuning = bx_json_end(&tuning);
	bx_run_save(run);
	bx_event_add(run->id, step, "tuned", bx_json_as_text(values));
	bx_reconsider(flow);
}
