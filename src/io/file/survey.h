/*
 * survey.h
 *		Find the names that files hold, and judge them against the step's.
 */
#ifndef BX_FILE_SURVEY_H
#define BX_FILE_SURVEY_H

#include "io/file/columns.h"

/* Looks at the files' headers, or at their first JSON objects. */
extern BxContents bx_survey_files(const BxFileColumns *columns, const BxPlace *place, List *files);

/*
 * Once the columns are chosen, these tell the run's events which are extra and
 * which lacking: JSON keys for the step, and headers file by file.  "unread"
 * has the header's names that match no chosen column.
 */
extern void bx_survey_report_keys(const BxFileColumns *columns, const BxContents *contents,
								  const char *path);
extern void bx_survey_report_header(const BxFileColumns *columns, const BxInput *input,
									List *unread);

/* Raises an error if the file's header does not fit the chosen columns. */
extern void bx_survey_check_header(const BxFileColumns *columns, const BxInput *input);

/* Raises an error if the step wants a column of one of these names that was not chosen. */
extern void bx_survey_check_unread(const BxFileColumns *columns, const char *file, List *names);

#endif
