/*
 * link.h
 *		Find the next page in a Link header.
 */
#ifndef BX_HTTP_LINK_H
#define BX_HTTP_LINK_H

/* The reference of the first link whose relation is "next", or NULL. */
extern char *bx_link_next(const char *header);

#endif
