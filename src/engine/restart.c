/*
 * restart.c
 *		Have a run go on under its job's current definition.
 *
 * Everything that can be refused is checked in the caller's transaction.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/journal.h"
#include "engine/control.h"
#include "job/params.h"
#include "shared/lock.h"

/* Gives the run its job's current definition. */
static void
adopt_definition(BxFlow *flow)
{
	BxRun *run = flow->run;
	BxJob *job = bx_job_hold(run->job);

	if (bx_is_active(run->status) && job->owner != run->owner)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job \"%s\" has another owner than run " INT64_FORMAT, run->job, run->id),
				errhint("Stop the run, and then restart it."));
	flow->definition = bx_definition_parse(job->body);
	if (run->definition_id != job->definition_id)
		run->tuning = nullptr;
	run->definition_id = job->definition_id;
	run->owner = job->owner;
	run->steps = flow->definition->leaves;
	run->params = bx_resolve_params(job, flow->definition,
									bx_params_pass(flow->definition->params, run->params, nullptr));
}

void
bx_restart_prepare(BxFlow *flow, const char *from_step, bool force)
{
	BxRun *run = flow->run;

	check_stack_depth();
	adopt_definition(flow);
	if (from_step != nullptr)
		run->entry_step = pstrdup(from_step);
	else if (run->entry_step && bx_definition_step(flow->definition, run->entry_step) == nullptr)
		bx_resume_refuse(run->id, run->entry_step,
						 "The run was restarted from this step, which is gone from the job's "
						 "definition.",
						 false);
	bx_replay_mark(&(BxResume) {flow, force},
				   from_step ? bx_definition_require_step(flow->definition, from_step) : nullptr);
	run->copied = false;
}

static void
check_live_visits(const BxFlow *flow, const BxDefinition *old)
{
	List *visits = bx_visits_of_run(flow->run->id);
	ListCell *cell;

	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);
		char *obstacle = bx_resume_obstacle(flow->definition, visit);

		/* One that did not fit the old definition either has been let pass before. */
		if (obstacle != nullptr && bx_resume_obstacle(old, visit) == nullptr &&
			(bx_is_active(visit->status) || visit->replay || bx_visit_has_progress(visit)))
			bx_resume_refuse(visit->run_id, visit->name, obstacle, false);
	}
}

static void
update_live(BxFlow *flow)
{
	const BxDefinition *old = bx_flow_definition(flow);
	BxRun *run = flow->run;

	adopt_definition(flow);
	bx_run_save(run);
	bx_event_add(run->id, nullptr, "redefined", nullptr);
	if (run->status == BX_QUEUED && run->attempt == 1)
	{
		bx_replay_nothing(&(BxResume) {flow, false});
		bx_flow_begin(flow);
		return;
	}
	check_live_visits(flow, old);
	bx_reconsider(flow);
}

/* Takes the locks in the order in which batch_start does. */
static BxFlow *
open_for_restart(int64 run_id)
{
	BxRun *run = bx_run_find(run_id);
	BxFlow *flow = nullptr;

	if (run != nullptr)
	{
		bool exclusive = bx_json_bool(bx_job_hold(run->job)->body, "exclusive", false);

		bx_lock_start(run->job, exclusive ? nullptr : run->params);
		flow = bx_control_open(run_id);
	}
	if (flow == nullptr)
		bx_run_missing(run_id);
	return flow;
}

static void
launch(BxFlow *flow, const char *from_step)
{
	BxRun *run = flow->run;
	int64 rival = bx_flow_rival(flow, PG_INT64_MAX);

	if (rival != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot restart run " INT64_FORMAT, run->id),
			errdetail("Job \"%s\" is already running, as run " INT64_FORMAT ".", run->job, rival),
			errhint("Wait for that run, or stop it."));
	if (bx_flow_definition(flow)->once)
		bx_refuse_second_completion(run->job, run->params);
	run->attempt++;
	bx_run_forget_failure(run);
	bx_run_set_status(run, BX_QUEUED, "restarted",
					  from_step ? psprintf("from step \"%s\"", from_step) : nullptr);
	bx_flow_begin(flow);
}

int64
bx_relaunch(int64 run_id)
{
	BxFlow *flow = open_for_restart(run_id);
	int64 rival;

	if (!bx_is_resumable(flow->run->status))
		return 0;
	rival = bx_flow_rival(flow, PG_INT64_MAX);
	if (rival == 0)
		launch(flow, nullptr);
	return rival;
}

void
bx_restart(int64 run_id, const char *from_step, bool force)
{
	BxFlow *flow = open_for_restart(run_id);
	BxStatus status = flow->run->status;
	BxRun *root = flow->run->root_id != run_id ? bx_run_find(flow->run->root_id) : nullptr;

	if ((status == BX_QUEUED || status == BX_RUNNING) && from_step == nullptr)
	{
		update_live(flow);
		return;
	}
	if (!bx_is_resumable(status))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restart run " INT64_FORMAT ", which is %s", run_id,
					   bx_status_names[status]),
				bx_is_active(status) ? errhint("It must have stopped first.")
									 : errhint("Make a new run with batch_start()."));
	if (root != nullptr && root->status != BX_COMPLETED && root->status != BX_ABANDONED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restart run " INT64_FORMAT ", which is a child run", run_id),
				errhint("Restart run " INT64_FORMAT " of job \"%s\".", root->id, root->job));
	bx_restart_prepare(flow, from_step, force);
	launch(flow, from_step);
}
