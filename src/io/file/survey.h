/*
 * survey.h
 *		Find the names that files hold, and judge them against the step's.
 */
#ifndef BX_FILE_SURVEY_H
#define BX_FILE_SURVEY_H

#include "io/file/columns.h"

/* Looks at the files' headers, or at their first JSON objects. */
extern BxContents bx_survey_files(const BxFileColumns *columns, const BxPlace *place, List *files);

/* Once the columns are chosen: tells the run's events which are extra, and which lacking. */
extern void bx_survey_report(const BxFileColumns *columns, const BxContents *contents,
							 const char *path);

/* Raises an error if the file's header does not fit the chosen columns. */
extern void bx_survey_check_header(const BxFileColumns *columns, const BxInput *input);

/* Raises an error if the table has a column of one of these names that was not chosen. */
extern void bx_survey_check_unread(const BxFileColumns *columns, const char *file, List *names);

#endif
