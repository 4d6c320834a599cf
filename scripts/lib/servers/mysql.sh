# shellcheck shell=bash
# Throwaway MySQL and MariaDB servers. Needs common.sh, tools.sh and process.sh.

# find_program NAME...: prints the first that is on PATH or where distributions keep daemons.
find_program() {
  local name
  for name; do
    PATH=$PATH:/usr/local/sbin:/usr/sbin:/usr/libexec command -v "$name" && return
  done
  return 1
}

# A recipe: Debian's MariaDB, with launchers in bin/ that find the libraries unpacked beside it.
unpack_mariadb() {
  local prefix=$1 program launcher libraries
  from_debs "$@"
  libraries=$(printf '%s:' "$prefix"/usr/lib/*-linux-* "$prefix"/lib/*-linux-*)
  mkdir -p "$prefix/bin"
  for program in sbin/mariadbd bin/mariadb bin/mariadb-install-db; do
    launcher=$prefix/bin/${program#*/}
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
      "${libraries%:}" "$prefix/usr/$program" >"$launcher"
    chmod +x "$launcher"
  done
}

# install_mysql FLAVOUR: puts the server and its client in $TOOLS/FLAVOUR/bin.
install_mysql() {
  case $1 in
    mysql-8.4) install_once "$1" from_conda mysql-server=8.4 mysql-client=8.4 ;;
    mysql-5.7) install_once "$1" from_conda mysql=5.7 ;;
    mariadb) install_once "$1" unpack_mariadb mariadb-server-core mariadb-client-core ;;
    mariadb-plugins) install_once "$1" from_debs mariadb-server ;;
  esac
}

# start_mysql DIR MYSQLD [OPTION...]: starts a new server on loopback, and sets MYSQL_PORT and
# MYSQL_PASSWORD (root's).
start_mysql() {
  local dir=$1 mysqld=$2 prefix=${2%/bin/*} installer
  shift 2
  # The socket's path is relative to the data, as an absolute one may exceed the limit of 107 bytes.
  # A server that starts deletes what others have in its tmpdir.
  local options=(--no-defaults --datadir="$dir/data" --tmpdir="$dir/tmp" --socket=mysqld.sock)
  ((EUID != 0)) || options+=(--user=root)
  # These two do not find their own files once moved from where they were built to be.
  case $prefix in
    "$TOOLS/mariadb") options+=(--basedir="$prefix/usr") ;;
    "$TOOLS/mysql-5.7") options+=(--lc-messages-dir="$prefix/share/mysql") ;;
  esac
  mkdir -p "$dir/tmp"

  if [[ $("$mysqld" --version) == *MariaDB* ]]; then
    installer=$(PATH=${mysqld%/*}:$PATH find_program mariadb-install-db mysql_install_db) ||
      die "found $mysqld but no mariadb-install-db: install the rest of MariaDB's server"
    quietly "$installer" "${options[@]}" --skip-test-db --force
  else
    quietly "$mysqld" "${options[@]}" --initialize-insecure
    options+=(--loose-mysqlx=OFF)
  fi

  MYSQL_PASSWORD=$(random_password)
  (umask 077 && echo "ALTER USER root@localhost IDENTIFIED BY '$MYSQL_PASSWORD';" >"$dir/init.sql")
  options+=(--init-file="$dir/init.sql" --bind-address=127.0.0.1)

  # The server cannot choose a free port, and one found free could be taken before it binds. So it
  # is given random ones, below the range of outgoing connections, until one binds.
  for _ in {1..10}; do
    MYSQL_PORT=$((20000 + RANDOM % 12000))
    launcher "$dir/start" "$mysqld" "${options[@]}" --port="$MYSQL_PORT" "$@"
    spawn "$dir" "$dir/start"
    if await_log "$dir" 'ready for connections'; then return; fi
    grep -q 'Bind on TCP/IP port' "$dir/log" || break
  done
  failed_to_start "$dir"
}

# make_certificates DIR: writes ca.pem, and signed by it server.pem and server.key for loopback, and client.pem
# and client.key. server-v1.pem and client-v1.pem are of X.509 version 1, as MySQL's manual makes them.
make_certificates() (
  need_program openssl openssl openssl
  mkdir -p "$1"
  cd "$1" || exit
  cat >openssl.cnf <<'END'
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature, keyEncipherment
extendedKeyUsage = serverAuth
subjectAltName = IP:127.0.0.1, DNS:localhost
authorityKeyIdentifier = keyid
[client]
extendedKeyUsage = clientAuth
END
  local request=(openssl req -config openssl.cnf -newkey rsa:2048 -nodes)
  quietly "${request[@]}" -subj '/CN=rowferry test CA' -keyout ca.key -out ca.pem \
    -x509 -days 365 -extensions authority
  quietly "${request[@]}" -subj /CN=localhost -keyout server.key -out server.csr
  quietly "${request[@]}" -subj /CN=client -keyout client.key -out client.csr
  local name signing
  for name in server client; do
    signing=(-in "$name.csr" -CA ca.pem -CAkey ca.key -set_serial "$RANDOM" -days 365)
    quietly openssl x509 -req "${signing[@]}" -out "$name.pem" -extfile openssl.cnf -extensions "$name"
    # From 3.2 on, OpenSSL must be asked for version 1.
    openssl req -config openssl.cnf -x509v1 "${signing[@]}" -out "$name-v1.pem" 2>/dev/null ||
      quietly openssl x509 -req "${signing[@]}" -out "$name-v1.pem"
  done
  # MySQL 5.7 reads only the older key format, which OpenSSL 3 must be asked for.
  openssl rsa -traditional -in server.key -out server.key 2>/dev/null ||
    quietly openssl rsa -in server.key -out server.key
  rm ca.key server.csr client.csr openssl.cnf
)
