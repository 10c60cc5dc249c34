/*
 * arena.h
 *		Memory for many small values that all die with their memory context.
 *
 * The values have no chunk header, so they cannot be passed to pfree().
 */
#ifndef BX_FORMAT_ARENA_H
#define BX_FORMAT_ARENA_H

constexpr int BX_ARENA_BLOCK = 8192;

/* Zero it whenever CurrentMemoryContext changes or is reset. */
typedef struct BxArena
{
	char *next;
	Size room;
} BxArena;

/* Aligned for a varlena.  Without an arena this is palloc(). */
static inline void *
bx_arena_alloc(BxArena *arena, Size size)
{
	char *result;

	size = INTALIGN(size);
	if (unlikely(arena == nullptr || size > arena->room))
	{
		if (arena == nullptr || size > BX_ARENA_BLOCK / 8)
			return palloc(size);
		arena->next = palloc(BX_ARENA_BLOCK);
		arena->room = BX_ARENA_BLOCK;
	}
	result = arena->next;
	arena->next += size;
	arena->room -= size;
	return result;
}

#endif
