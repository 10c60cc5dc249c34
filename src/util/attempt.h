/*
 * attempt.h
 *		Run a function and get its error back as a value.
 */
#ifndef BX_ATTEMPT_H
#define BX_ATTEMPT_H

typedef void (*BxAction)(void *arg);

/*
 * Runs "action" in a subtransaction, and returns its error or NULL.  The
 * subtransaction is rolled back on error, and also on success unless "keep".
 * The action runs in the caller's memory context, where the error is too.
 */
extern ErrorData *bx_attempt(BxAction action, void *arg, bool keep);

/* The same with no subtransaction: after an error the caller must abort or raise one. */
extern ErrorData *bx_catch(BxAction action, void *arg);

/* Runs "action", and puts "prefix: " before the message of any error. */
extern void bx_name_errors(BxAction action, void *arg, const char *prefix);

/* An error that was never raised.  "detail" and "hint" may be NULL. */
extern ErrorData *bx_error_make(int sqlerrcode, const char *message, const char *detail,
								const char *hint);

/* Message, detail and hint as one text, as the views show an error. */
extern char *bx_error_text(const ErrorData *error);

/* Raises "error" with "prefix: " before its message.  Also takes errors never raised. */
extern void bx_error_report(int elevel, const ErrorData *error, const char *prefix);

#endif
