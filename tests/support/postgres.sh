#!/bin/sh
# A private PostgreSQL for tests, reached through a socket in its own folder.
#
#   postgres.sh new            start one and print its FOLDER; it goes when the calling process ends
#   postgres.sh new PORT       the same, and it listens on 127.0.0.1 too, with a random password
#   postgres.sh url FOLDER     print the URL for --store
#   postgres.sh reset FOLDER   drop the store that it holds
#   postgres.sh stop|start|restart|remove FOLDER
#
# The role `switchboard` needs no password on the socket. Any other role does.
set -eu

bin=$(pg_config --bindir)

# PostgreSQL refuses to run as root.
as_owner() {
    if [ "$(id -u)" = 0 ]; then
        setpriv --reuid=postgres --regid=postgres --clear-groups "$@"
    else
        "$@"
    fi
}

# pg_ctl's own wait for a start sleeps 100 ms at a time.
start() {
    as_owner "$bin/pg_ctl" -s -W -D "$folder/data" -l "$folder/log" start </dev/null >/dev/null
    for _ in $(seq 3000); do
        "$bin/pg_isready" -q -h "$folder" -p "$port" -U switchboard -d postgres && return
        sleep 0.01
    done
    cat "$folder/log" >&2
    return 1
}

stop() {
    if [ -f "$folder/data/postmaster.pid" ]; then
        as_owner "$bin/pg_ctl" -s -D "$folder/data" -m "$1" stop
    fi
}

remove() {
    stop immediate
    rm -rf "$folder"
}

run_sql() {
    "$bin/psql" -X -q -v ON_ERROR_STOP=1 -h "$folder" -p "$port" -U switchboard -d postgres
}

new() {
    # Not $TMPDIR: the server's user must be able to reach it, and a socket's path must be short.
    folder=$(mktemp -d /tmp/switchboard-pg.XXXXXX)
    [ "$(id -u)" != 0 ] || chown postgres "$folder"
    (
        while kill -0 "$PPID"; do sleep 1; done
        remove
    ) </dev/null >/dev/null 2>&1 &
    as_owner "$bin/initdb" -D "$folder/data" -U switchboard -A trust -E UTF8 --no-locale --no-sync >/dev/null
    printf '%s\n' 'local all switchboard trust' 'local all all scram-sha-256' \
        'host all all 127.0.0.1/32 scram-sha-256' >"$folder/data/pg_hba.conf"
    cat >>"$folder/data/postgresql.conf" <<CONF
listen_addresses = '${1:+127.0.0.1}'
port = $port
unix_socket_directories = '$folder'
shared_buffers = 16MB
fsync = off
CONF
    echo "$port" >"$folder/port"
    start
    if [ -n "$1" ]; then
        password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "ALTER ROLE switchboard PASSWORD '$password'" | run_sql
        echo "postgresql://switchboard:$password@127.0.0.1:$port/postgres"
    else
        echo "postgresql://switchboard@$(echo "$folder" | sed 's|/|%2F|g'):$port/postgres"
    fi >"$folder/url"
    echo "$folder"
}

cd /
if [ "${1:-}" = new ]; then
    port=${2:-5432}
else
    folder=${2:?usage: postgres.sh new [PORT], or postgres.sh ACTION FOLDER}
    port=$(cat "$folder/port")
fi
case $1 in
new) new "${2:-}" ;;
url) cat "$folder/url" ;;
reset) echo 'SET client_min_messages = error; DROP SCHEMA IF EXISTS switchboard CASCADE' | run_sql ;;
start) start ;;
stop) stop fast ;;
restart) stop fast && start ;;
remove) remove ;;
*) echo "postgres.sh: unknown action '$1'" >&2 && exit 2 ;;
esac
