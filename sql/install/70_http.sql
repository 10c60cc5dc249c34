
CREATE FUNCTION batch_from_http(
	url text,
	server text DEFAULT NULL,
	method text DEFAULT NULL,
	headers jsonb DEFAULT NULL,
	body jsonb DEFAULT NULL,
	request_timeout interval DEFAULT NULL,
	request_rate double precision DEFAULT NULL,
	concurrency int DEFAULT NULL,
	columns text DEFAULT NULL,
	date_order text DEFAULT NULL,
	decimal_mark text DEFAULT NULL,
	items_path text DEFAULT NULL,
	paging text DEFAULT NULL,
	page_size int DEFAULT NULL,
	size_param text DEFAULT NULL,
	offset_param text DEFAULT NULL,
	page_param text DEFAULT NULL,
	cursor_param text DEFAULT NULL,
	first bigint DEFAULT NULL,
	next_path text DEFAULT NULL)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_from_http IS 'A reader of the items of a paged JSON service.';

CREATE FUNCTION batch_to_http(
	url text,
	server text DEFAULT NULL,
	method text DEFAULT NULL,
	headers jsonb DEFAULT NULL,
	request_timeout interval DEFAULT NULL,
	request_rate double precision DEFAULT NULL,
	concurrency int DEFAULT NULL,
	per text DEFAULT NULL,
	on_response text DEFAULT NULL)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_http IS
	'A writer of a request for each item or each chunk, with an idempotency key.';
