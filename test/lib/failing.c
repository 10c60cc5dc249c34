/*
 * failing.c
 *		A library to preload into a server, whose disk can then be made to fail.
 *
 * While the directory in FAILING holds a file "close" or "fsync", that call
 * reports an I/O error for the parts of an export, as a network file system may.
 */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int
call(const char *name, int fd)
{
	int (*real)(int) = (int (*)(int)) dlsym(RTLD_NEXT, name);
	int error = errno;
	char target[PATH_MAX] = "";
	char path[PATH_MAX];
	int fails;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	fails = readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "/.batchx-");
	snprintf(path, sizeof(path), "%s/%s", getenv("FAILING"), name);
	fails = fails && access(path, F_OK) == 0;

	errno = error;
	if (!fails)
		return real(fd);
	real(fd);
	errno = EIO;
	return -1;
}

int
close(int fd)
{
	return call("close", fd);
}

int
fsync(int fd)
{
	return call("fsync", fd);
}
