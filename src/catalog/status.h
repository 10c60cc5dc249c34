/*
 * status.h
 *		The states of runs, steps and units.
 */
#ifndef BX_STATUS_H
#define BX_STATUS_H

typedef enum BxStatus
{
	BX_HELD, /* a partition that waits for an earlier one's worker */
	BX_QUEUED,
	BX_RUNNING,
	BX_STOPPING,
	BX_STOPPED,
	BX_FAILED,
	BX_COMPLETED,
	BX_ABANDONED,
} BxStatus;

extern const char *const bx_status_names[];

/* The place of a stored word in a list that ends with NULL. */
extern int bx_word_index(const char *const *words, const char *word);

static inline bool
bx_is_active(BxStatus status)
{
	return status == BX_QUEUED || status == BX_RUNNING || status == BX_STOPPING;
}

static inline bool
bx_is_resumable(BxStatus status)
{
	return status == BX_STOPPED || status == BX_FAILED;
}

/* A stored error. */
typedef struct BxFailure
{
	char *sqlstate; /* NULL for none */
	char *text;
} BxFailure;

extern BxFailure bx_failure(const ErrorData *error);

#endif
