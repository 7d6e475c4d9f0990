#!/bin/sh
# Starts the server $1, loads it, checks its data, and stops it as an operator would.
# The loopback is the run's own, so every port is free.
set -eu
seconds=${2:-3}

retry() {
    until "$@" >/dev/null 2>&1; do sleep 0.1; done
}

serve() {
    "$@" >log 2>&1 &
    server=$!
}

postgresql() {
    PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH
    export PGHOST=127.0.0.1 PGUSER=owner PGDATABASE=postgres
    initdb -N -A trust -U owner data >/dev/null
    serve postgres -D data -h 127.0.0.1 -k '' -F
    retry pg_isready
    pgbench -i -q -s 2 2>/dev/null
    pgbench -n -c 8 -T "$seconds" | grep failed || true
    psql -XAtc "select 'balanced' where (select sum(abalance) from pgbench_accounts)
                                      = (select sum(delta) from pgbench_history)" | grep balanced
}

nginx() {
    seq 3000 >index.html
    temporary=$(printf '%s_temp_path temporary; ' client_body proxy fastcgi uwsgi scgi)
    echo "daemon off; worker_processes 2; pid nginx.pid; events {}
          http { access_log off; gzip on; $temporary
                 server { listen 127.0.0.1:8080; root .; } }" >nginx.conf
    serve /usr/sbin/nginx -p "$PWD" -c nginx.conf -e stderr
    retry wrk -t1 -c1 -d1 http://127.0.0.1:8080/
    wrk -t1 -c32 -d"$seconds" --timeout 60 -H 'Accept-Encoding: gzip' http://127.0.0.1:8080/ >report
    grep -E 'Socket errors|Non-2xx' report || true
}

redis() {
    serve redis-server --bind 127.0.0.1 --save ''
    retry redis-cli ping
    redis-benchmark -n $((seconds * 10000)) -t incr,lpush,set >/dev/null
    redis-cli bgsave
    retry test -f dump.rdb
    redis-cli get counter:__rand_int__
}

mariadb() {
    mkdir data
    serve mariadbd --no-defaults --datadir="$PWD/data" --socket="$PWD/socket" --skip-networking \
        --skip-grant-tables --innodb-log-file-size=8M
    retry env mariadb --no-defaults -S socket -e 'create database shop'
    for table in a b c; do
        env mariadb --no-defaults -S socket -N shop >"$table" -e "
            create table $table (key (k)) select seq, seq * 7919 % 10007 k from seq_1_to_50000;
            select count(distinct k), sum(seq) from $table" &
        clients="${clients:-} $!"
    done
    # shellcheck disable=SC2086
    wait $clients
    cat a b c
}

"$1"
kill "$server"
wait "$server"
grep -E 'Interrupted system call|PANIC|\[(alert|crit)\]|(by|got) signal' log || echo 'done'
