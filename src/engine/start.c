/*
 * start.c
 *		Make a run, by the rules for runs that already exist.
 *
 * Whoever starts or restarts a run holds the lock on its job and parameters
 * until commit, so two callers cannot both find that there is none.
 */
#include "postgres.h"

#include "engine/control.h"
#include "job/owner.h"
#include "job/params.h"
#include "shared/lock.h"

Jsonb *
bx_resolve_params(const BxJob *job, const BxDefinition *definition, Jsonb *given)
{
	BxCaller caller = bx_owner_enter(job->owner, definition->settings);
	Jsonb *params = bx_params_resolve(definition->params, given);

	bx_owner_leave(caller);
	return params;
}

void
bx_refuse_second_completion(const char *job, Jsonb *params)
{
	int64 run_id = bx_job_completion(job, params);

	if (run_id != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job \"%s\" has already completed with these parameters", job),
				errdetail("It is defined with once => true, and run " INT64_FORMAT " completed.",
						  run_id),
				errhint("Give other parameters, or define the job without once."));
}

static const BxRun *
find_active(List *runs)
{
	ListCell *cell;

	foreach(cell, runs)
	{
		const BxRun *run = lfirst(cell);

		if (bx_is_active(run->status) && !run->copied)
			return run;
	}
	return nullptr;
}

static void
refuse_active(const BxRun *run)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("job \"%s\" is already running", run->job),
			errdetail("Run " INT64_FORMAT " is %s.", run->id, bx_status_names[run->status]),
			errhint("Pass if_running => 'skip' or 'queue', or wait for it with batch_wait()."));
}

static void
refuse_stopped(const BxRun *run)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("job \"%s\" has a stopped run", run->job),
			errdetail("Run " INT64_FORMAT " was stopped.", run->id),
			errhint("Resume it with batch_restart(" INT64_FORMAT
					"), or close it with batch_abandon(" INT64_FORMAT ").",
					run->id, run->id));
}

static void
refuse_failed(const BxRun *run, bool same_params)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("job \"%s\" has a run that failed part-way", run->job),
			errdetail("Run " INT64_FORMAT " committed some work.  A new run could write rows "
					  "twice, and resuming it could miss new input.",
					  run->id),
			errhint("Call batch_restart(" INT64_FORMAT ") or batch_abandon(" INT64_FORMAT
					"), or pass if_failed => %s.",
					run->id, run->id, same_params ? "'resume' or 'new'" : "'new'"));
}

/* Deals with failed and stopped runs.  Returns the one that it resumed, or 0. */
static int64
settle_old_runs(List *runs, Jsonb *params, const BxStart *start)
{
	BxIfFailed if_failed = start->if_failed;
	int64 resumed = 0;
	ListCell *cell;

	foreach(cell, runs)
	{
		BxFlow *flow = bx_control_open(((BxRun *) lfirst(cell))->id);
		bool same_params;

		if (flow == nullptr || !bx_is_resumable(flow->run->status))
			continue;
		same_params = bx_json_equal(flow->run->params, params);
		if (flow->run->status == BX_STOPPED)
			refuse_stopped(flow->run);
		else if (if_failed == BX_FAILED_NEW || !bx_run_has_progress(flow->run->id))
			bx_abandon(flow, false);
		else if (if_failed == BX_FAILED_RESUME && same_params && resumed == 0)
		{
			resumed = flow->run->id;
			flow->run->start_at = start->at;
			bx_run_save(flow->run);
		}
		else
			refuse_failed(flow->run, same_params);
	}
	if (resumed != 0)
		bx_restart(resumed, nullptr, false);
	return resumed;
}

int64
bx_start(const BxJob *job, const BxStart *start)
{
	BxDefinition *definition = bx_definition_parse(job->body);
	Jsonb *params = bx_resolve_params(job, definition, start->params);
	Jsonb *rivals = definition->exclusive ? nullptr : params;
	BxRun run = {.job = job->name,
				 .definition_id = job->definition_id,
				 .owner = job->owner,
				 .params = params,
				 .root_id = start->root_id,
				 .parent_step_id = start->parent_step_id,
				 .start_at = start->at,
				 .steps = definition->leaves};
	const BxRun *active;
	List *runs;
	int64 resumed;

	bx_lock_start(job->name, rivals);
	runs = bx_runs_unfinished(job->name, rivals);
	active = find_active(runs);
	if (active != nullptr && start->if_running == BX_RUNNING_SKIP)
		return active->id;
	if (active != nullptr && start->if_running == BX_RUNNING_ERROR)
		refuse_active(active);

	/* After looking for active runs, so that one that is just completing is seen either way. */
	if (definition->once)
		bx_refuse_second_completion(job->name, params);
	resumed = active ? 0 : settle_old_runs(runs, params, start);
	if (resumed != 0)
		return resumed;

	/* Nobody else can see the run yet, so it needs no lock. */
	bx_run_insert(&run);
	bx_flow_begin(&(BxFlow) {.run = &run, .definition = definition});
	return run.id;
}
