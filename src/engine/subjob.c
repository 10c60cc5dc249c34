/*
 * subjob.c
 *		Start or relaunch a step's child run.
 *
 * That is all that the step's unit does.  The step itself stays open, with no
 * worker, until the end of the child run reviews it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/control.h"
#include "engine/turn.h"
#include "job/params.h"
#include "shared/pool.h"

constexpr int RIVAL_POLL_MS = 200;

static int64
start_child(const BxTurn *turn, const BxJob *job)
{
	BxStart start = {
		.params = bx_params_pass(bx_json_text(job->body, "params", nullptr), turn->run->params,
								 bx_json_member(turn->step->spec, "params")),
		.at = GetCurrentTimestamp(),
		.if_running = BX_RUNNING_QUEUE,
		.root_id = turn->run->root_id,
		.parent_step_id = turn->visit->id,
	};

	return bx_start(job, &start);
}

void
bx_subjob_round(BxTurn *turn)
{
	const char *name = bx_json_text(turn->step->spec, "job", nullptr);
	BxUnit next = *turn->unit;
	BxVisit *visit = turn->visit;
	int64 child_id = visit->child_run_id;
	int64 rival = 0;
	BxJob *job;

	bx_turn_begin(turn, XACT_READ_COMMITTED, false);
	PushActiveSnapshot(GetTransactionSnapshot());
	job = bx_job_hold(name);
	bx_job_require_use(job);
	if (child_id != 0)
		rival = bx_relaunch(child_id);
	else
		child_id = start_child(turn, job);
	if (rival != 0)
	{
		turn->wait = (BxWait) {psprintf("run " INT64_FORMAT " to end", rival),
							   TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RIVAL_POLL_MS)};
		PopActiveSnapshot();
		bx_turn_end(false);
		return;
	}

	/* A stop that came first could not see the child, and one that comes later will. */
	if (bx_flow_open(turn->run->id)->run->status == BX_STOPPING)
	{
		bx_my_slot->recalled = true;
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("the run is stopping"));
	}
	visit = bx_visit_find(visit->id);
	visit->child_run_id = child_id;
	bx_visit_save(visit);
	PopActiveSnapshot();

	next.phase = BX_PHASE_DONE;
	bx_turn_commit(turn, &next, false);
}
