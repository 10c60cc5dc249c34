
/* What \d+ says of the views of jobs and runs. */

COMMENT ON VIEW batch_jobs IS 'Each job, with its last outcome.';
COMMENT ON COLUMN batch_jobs.job IS 'The job''s name.';
COMMENT ON COLUMN batch_jobs.owner IS 'The role that it runs as.';
COMMENT ON COLUMN batch_jobs.comment IS 'What batch_define was given.';
COMMENT ON COLUMN batch_jobs.params IS 'Its parameters, as a column list.';
COMMENT ON COLUMN batch_jobs.last_run_id IS 'Its latest run.';
COMMENT ON COLUMN batch_jobs.last_status IS 'That run''s status.';
COMMENT ON COLUMN batch_jobs.last_finished_at IS 'When that run ended.';
COMMENT ON COLUMN batch_jobs.last_success_at IS 'When a run last completed, purged or not.';
COMMENT ON COLUMN batch_jobs.parameters IS 'Each parameter''s name, type and default.';
COMMENT ON COLUMN batch_jobs.flow IS 'Its steps'' names and kinds, and its routes.';

COMMENT ON VIEW batch_runs IS 'Each run: one job with one set of parameters, through all its restarts.';
COMMENT ON COLUMN batch_runs.run_id IS 'The run''s id.';
COMMENT ON COLUMN batch_runs.job IS 'Its job''s name.';
COMMENT ON COLUMN batch_runs.status IS
	'queued, running, stopping, stopped, failed, completed or abandoned.';
COMMENT ON COLUMN batch_runs.step IS 'The steps under way, or the one at which it ended.';
COMMENT ON COLUMN batch_runs.progress IS 'percent, as a bar.';
COMMENT ON COLUMN batch_runs.read IS 'Items read by its steps.';
COMMENT ON COLUMN batch_runs.written IS 'Rows written by its steps.';
COMMENT ON COLUMN batch_runs.skipped IS 'Items rejected by its steps.';
COMMENT ON COLUMN batch_runs.params IS 'Its parameters, with defaults filled in.';
COMMENT ON COLUMN batch_runs.attempt IS '1, and one more for each restart.';
COMMENT ON COLUMN batch_runs.queued_at IS 'When it was made.';
COMMENT ON COLUMN batch_runs.started_at IS 'When a worker first took it up.';
COMMENT ON COLUMN batch_runs.finished_at IS 'When it last ended.';
COMMENT ON COLUMN batch_runs.duration IS 'The time from started_at to its end, or to now.';
COMMENT ON COLUMN batch_runs.waiting IS 'What it waits for, while nothing moves.';
COMMENT ON COLUMN batch_runs.error IS 'Why it failed.';
COMMENT ON COLUMN batch_runs.sqlstate IS 'That error''s code.';
COMMENT ON COLUMN batch_runs.percent IS 'How far it is, with each step counted alike; NULL if a reader cannot tell.';
COMMENT ON COLUMN batch_runs.parent_run_id IS 'The run of which it is a child run.';
COMMENT ON COLUMN batch_runs.previous_run_id IS
	'The same job''s run before this one.';

COMMENT ON VIEW batch_steps IS 'Each step that a run has come to; in a loop, each time.';
COMMENT ON COLUMN batch_steps.run_id IS 'The run''s id.';
COMMENT ON COLUMN batch_steps.job IS 'Its job''s name.';
COMMENT ON COLUMN batch_steps.step IS 'The step''s name.';
COMMENT ON COLUMN batch_steps.status IS
	'queued, running, stopping, stopped, failed, completed or abandoned.';
COMMENT ON COLUMN batch_steps.exit_status IS
	'completed, failed, or the word that it gave batch_exit.';
COMMENT ON COLUMN batch_steps.progress IS 'percent, as a bar.';
COMMENT ON COLUMN batch_steps.percent IS 'How far it is; NULL if its reader cannot tell.';
COMMENT ON COLUMN batch_steps.read IS 'Items read.  Counts cover committed work only.';
COMMENT ON COLUMN batch_steps.written IS 'Rows written.';
COMMENT ON COLUMN batch_steps.filtered IS 'Items that the processor or the writer dropped.';
COMMENT ON COLUMN batch_steps.skipped IS 'Items rejected.';
COMMENT ON COLUMN batch_steps.chunks IS 'Chunks committed, or rounds of a repeating task.';
COMMENT ON COLUMN batch_steps.retries IS 'Tries that were made again after an error.';
COMMENT ON COLUMN batch_steps.items_per_second IS
	'Its rate since it was last started or restarted.';
COMMENT ON COLUMN batch_steps.eta IS 'The time left at that rate.';
COMMENT ON COLUMN batch_steps.workers IS
	'Workers at work on it; once it has ended, how many it could use.';
COMMENT ON COLUMN batch_steps.started_at IS 'When a worker first took it up.';
COMMENT ON COLUMN batch_steps.finished_at IS 'When it last ended.';
COMMENT ON COLUMN batch_steps.waiting IS 'What it waits for, while nothing moves.';
COMMENT ON COLUMN batch_steps.sqlstate IS 'Its error''s code.';
COMMENT ON COLUMN batch_steps.error IS 'Why it failed.';
COMMENT ON COLUMN batch_steps.kind IS 'chunk, task, sequence, parallel or subjob.';
COMMENT ON COLUMN batch_steps.parent IS 'The sequence or parallel step that holds it.';
COMMENT ON COLUMN batch_steps.position IS
	'Rises in the order in which the run came to its steps.';
COMMENT ON COLUMN batch_steps.child_run_id IS 'A subjob step''s child run.';

COMMENT ON VIEW batch_rejects IS 'The items that were skipped, for their jobs'' owners.';
COMMENT ON COLUMN batch_rejects.reject_id IS 'The reject''s id.';
COMMENT ON COLUMN batch_rejects.run_id IS 'The run''s id.';
COMMENT ON COLUMN batch_rejects.job IS 'Its job''s name.';
COMMENT ON COLUMN batch_rejects.step IS 'The step''s name.';
COMMENT ON COLUMN batch_rejects.phase IS 'Where it failed: read, process or write.';
COMMENT ON COLUMN batch_rejects.location IS 'Its file and line, or its key.';
COMMENT ON COLUMN batch_rejects.item IS
	'The item as it was read; the text of a record that could not be parsed.';
COMMENT ON COLUMN batch_rejects.sqlstate IS 'The error''s code.';
COMMENT ON COLUMN batch_rejects.error IS 'Why it was rejected.';

COMMENT ON VIEW batch_events IS 'What happened in each run, in order.';
COMMENT ON COLUMN batch_events.run_id IS 'The run''s id.';
COMMENT ON COLUMN batch_events.job IS 'Its job''s name.';
COMMENT ON COLUMN batch_events.step IS 'The step''s name; NULL for the run as a whole.';
COMMENT ON COLUMN batch_events.at IS 'When it happened.';
COMMENT ON COLUMN batch_events.event IS 'What happened, in a word.';
COMMENT ON COLUMN batch_events.detail IS 'More about it.';
