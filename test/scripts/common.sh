# shellcheck shell=bash
#
# common.sh
#	What the scripts share: building, a staged install, and a user to run servers as.
#
# Sourcing this file changes to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}") || PG_CONFIG=pg_config
export PG_CONFIG

# The user's own connection settings must never lead a script to a real server.
unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS PGDATA

say() {
	echo "$*" >&2
}

die() {
	say "$*"
	exit 1
}

# Run make quietly, on every core unless the calling make has said how many.
build() {
	local jobs=()
	[[ ${MAKEFLAGS:-} == *-j* ]] || jobs=("-j$(getconf _NPROCESSORS_ONLN)")
	make -s --no-print-directory "${jobs[@]}" "$@"
}

# PostgreSQL refuses to run as root, so root hands over to "nobody".
as_server_user() {
	if ((EUID == 0)); then
		setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	else
		"$@"
	fi
}

# Print the name of a new directory in which only the server's user can enter home/.
new_work_dir() {
	local work
	work=$(mktemp -d -t batchx.XXXXXX)
	chmod 755 "$work"
	mkdir -m 700 "$work/home"
	((EUID != 0)) || chown nobody: "$work/home"
	echo "$work"
}

# Remove a work directory, with any server that still runs in it.
remove_work_dir() {
	local work=$1 pidfile
	while read -r pidfile; do
		(cd / && as_server_user "$("$PG_CONFIG" --bindir)/pg_ctl" stop -s -m immediate \
			-D "${pidfile%/*}" 2>/dev/null) || true
	done < <(find "$work/home" -name postmaster.pid)
	chmod -R u+rwX "$work"
	rm -rf "$work"
}

# conda's programs cannot be moved: it writes their prefix into them, padded
# with NULs.  Put the stage in front of that prefix in the same way.
move_conda_programs() {
	STAGE=$1 PREFIX=$2 perl -0777 -pi -e 'BEGIN { $room = length $ENV{STAGE} }
		s{(\Q$ENV{PREFIX}\E/[\w/]+)\0{$room}(?=\0)}{$ENV{STAGE}$1}g' "${@:3}"
}

# Mirror PostgreSQL's installation, without batchx, under a directory.  The
# server finds its libraries and extensions relative to its own executable, so
# that and the programs that start it are copies, and all else can be links.
stage_postgres() (
	local stage=$1 programs=(postgres initdb pg_ctl pg_upgrade pg_config) option dir
	umask 022
	for option in --bindir --pkglibdir --sharedir --includedir; do
		dir=$("$PG_CONFIG" "$option")
		mkdir -p "$stage$dir"
		cp -Rsf "$dir/." "$stage$dir"
	done
	find "$stage" -type l -name 'batchx*' -delete

	dir=$("$PG_CONFIG" --bindir)
	cp --remove-destination "${programs[@]/#/$dir/}" "$stage$dir"
	[[ ! -d $dir/../conda-meta ]] ||
		move_conda_programs "$stage" "${dir%/bin}" "${programs[@]/#/$stage$dir/}"
)

# Build batchx and install it into such a mirror.
stage_batchx() (
	umask 022
	build all
	build install DESTDIR="$1"
)
