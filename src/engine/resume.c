/*
 * resume.c
 *		Whether what a step has done still stands.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/control.h"
#include "engine/pipeline.h"
#include "job/owner.h"
#include "job/params.h"
#include "job/spec.h"
#include "util/attempt.h"

void
bx_resume_refuse(int64 run_id, const char *step, const char *why, bool forcible)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot resume step \"%s\" of run " INT64_FORMAT, step, run_id),
			errdetail("%s", why),
			forcible ? errhint(BX_HINT_FROM_STEP_OR_FORCE)
					 : errhint("Put the definition back, pass from_step to batch_restart(), or "
							   "abandon the run."));
}

static const char *changed_option(Jsonb *old, Jsonb *new, bool reader);

static const char *
changed_in_any(List *old, List *new, bool reader)
{
	const char *changed = nullptr;

	if (list_length(old) != list_length(new))
		return reader ? "readers" : "writers";
	for (int i = 0; i < list_length(old) && changed == nullptr; i++)
		changed = changed_option(list_nth(old, i), list_nth(new, i), reader);
	return changed;
}

/* The first option that makes two readers, or two writers, different ones. */
static const char *
changed_option(Jsonb *old, Jsonb *new, bool reader)
{
	const char *const *option;
	const char *changed = nullptr;

	check_stack_depth();
	if (strcmp(bx_spec_kind(old), bx_spec_kind(new)) != 0)
		return "kind";
	option = reader ? bx_reader_routine(new)->identity : bx_writer_routine(new)->identity;
	for (; option != nullptr && *option != nullptr && changed == nullptr; option++)
	{
		Jsonb *before = bx_json_member(old, *option);
		Jsonb *after = bx_json_member(new, *option);

		if (strcmp(*option, "readers") == 0 || strcmp(*option, "writers") == 0)
			changed = changed_in_any(bx_json_elements(before), bx_json_elements(after), reader);
		else if (strcmp(*option, "writer") == 0)
			changed = changed_option(before, after, reader);
		else if (!bx_json_equal(before, after))
			changed = *option;
	}
	return changed;
}

static bool
is_in_place(const BxStep *step, const BxVisit *visit)
{
	if (step->parent == nullptr || visit->parent_id == 0)
		return step->parent == nullptr && visit->parent_id == 0;
	return strcmp(step->parent->name, bx_visit_find(visit->parent_id)->name) == 0;
}

char *
bx_resume_obstacle(const BxDefinition *definition, const BxVisit *visit)
{
	const BxStep *step = bx_definition_step(definition, visit->name);
	Jsonb *old = visit->spec;
	const char *option;

	if (step == nullptr)
		return "The step is gone from the job's definition.";
	if (step->kind != bx_visit_kind(visit) || !is_in_place(step, visit))
		return "The step has changed its kind or its place in the job.";
	if (visit->status == BX_COMPLETED || visit->status == BX_ABANDONED || old == nullptr)
		return nullptr;
	if (!bx_json_equal(bx_json_member(old, "job"), bx_json_member(step->spec, "job")))
		return "The step's child job has changed.";
	if (!bx_json_equal(bx_json_member(old, "params"), bx_json_member(step->spec, "params")))
		return "The parameters that the step gives its child job have changed.";
	if (step->kind != BX_STEP_CHUNK)
		return nullptr;

	option =
		changed_option(bx_json_member(old, "reader"), bx_json_member(step->spec, "reader"), true);
	if (option != nullptr)
		return psprintf("The step's source has changed: its reader's %s differs.", option);
	option =
		changed_option(bx_json_member(old, "writer"), bx_json_member(step->spec, "writer"), false);
	if (option != nullptr)
		return psprintf("The step's destination or output format has changed: its writer's %s "
						"differs.",
						option);
	return nullptr;
}

char *
bx_resume_lost_work(const List *units, BxSince since)
{
	List *marks = NIL;
	ListCell *cell;

	foreach(cell, units)
		marks = lappend(marks, ((BxUnit *) lfirst(cell))->targets);
	return bx_target_undone(marks, since);
}

/* Lets the reader refuse the partitions' positions, or move them. */
static void
resume_reader(const BxFlow *flow, BxVisit *visit, List *units)
{
	const BxStep *step = bx_definition_step(flow->definition, visit->name);
	Jsonb *spec = bx_json_member(step->spec, "reader");
	const BxReaderRoutine *routine = bx_reader_routine(spec);
	BxSplit split = {.shared = visit->source};
	BxCaller caller;
	BxScope *scope;
	ListCell *cell;

	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (routine->resume == nullptr || unit->position == nullptr ||
			unit->phase == BX_PHASE_FINISH)
			return;
		bx_split_add(&split, unit->position, unit->weight);
		((BxPartition *) llast(split.partitions))->done = unit->phase != BX_PHASE_WORK;
	}

	caller = bx_owner_enter(flow->run->owner, flow->definition->settings);
	scope = bx_pipeline_scope(BX_MODE_RUN, flow->run->job, step,
							  bx_params_bind(flow->definition->params, flow->run->params));
	bx_pipeline_place(scope, flow->run, visit);
	routine->resume(scope, spec, &split);
	bx_owner_leave(caller);

	visit->source = split.shared;
	foreach(cell, units)
	{
		BxPartition *partition = list_nth(split.partitions, foreach_current_index(cell));
		BxUnit *unit = lfirst(cell);

		unit->position = partition->position;
		if (!partition->done)
		{
			unit->phase = BX_PHASE_WORK;
			unit->status = BX_STOPPED;
		}
	}
}

void
bx_resume_chunk_step(const BxResume *resume, BxVisit *visit)
{
	const BxRun *run = resume->flow->run;
	List *units = bx_units_of_step(visit->id);
	char *lost = resume->force
					 ? nullptr
					 : bx_resume_lost_work(units, run->copied ? BX_SINCE_COPY : BX_SINCE_GAP);
	ListCell *cell;

	if (lost != nullptr)
		bx_resume_refuse(run->id, visit->name, lost, true);
	resume_reader(resume->flow, visit, units);
	bx_visit_save(visit);
	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		/* What was let pass must not be held against the step later. */
		if (resume->force || run->copied)
			unit->targets = nullptr;
		bx_unit_save(unit);
	}
}
