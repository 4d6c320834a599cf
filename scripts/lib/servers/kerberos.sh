# shellcheck shell=bash
# A throwaway Kerberos realm, with an HDFS and a metastore that let in only its members. Needs hive.sh.

REALM=ROWFERRY.TEST
KERBEROS_USER=etl@$REALM
METASTORE_PRINCIPAL=hive/localhost@$REALM

install_kerberos() {
  install_hdfs
  install_hive 2.3
  install_once krb5 from_conda krb5=1.22
  # rowferry loads the system's library, as it does for its users.
  if ! grep -q libgssapi_krb5.so.2 <(PATH=$PATH:/sbin ldconfig -p); then
    can_apt_install || die "libgssapi_krb5.so.2 is missing: install it (Debian's package is libgssapi-krb5-2)"
    apt_install libgssapi-krb5-2
  fi
}

# start_kdc DIR PORT: writes krb5.conf, user.keytab, user.tickets and services.keytab in DIR.
start_kdc() (
  local dir=$1 address=127.0.0.1:$2 kdc=$1/kdc principal
  export KRB5_CONFIG=$dir/krb5.conf KRB5_KDC_PROFILE=$kdc/kdc.conf PATH=$TOOLS/krb5/sbin:$TOOLS/krb5/bin:$PATH
  mkdir -p "$kdc"
  cat >"$KRB5_CONFIG" <<END
[libdefaults]
  default_realm = $REALM
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  $REALM = {
    kdc = $address
  }
[domain_realm]
  localhost = $REALM
END
  cat >"$KRB5_KDC_PROFILE" <<END
[kdcdefaults]
  kdc_listen = $address
  kdc_tcp_listen = $address
[realms]
  $REALM = {
    database_name = $kdc/principals
    key_stash_file = $kdc/stash
  }
[logging]
  default = STDERR
END
  quietly kdb5_util create -s -P "$(random_password)"
  for principal in {hdfs,HTTP,hive}/localhost; do add_principal "$principal" "$dir/services.keytab"; done
  add_principal "$KERBEROS_USER" "$dir/user.keytab"

  spawn "$kdc" krb5kdc -n -P "$kdc/krb5kdc.pid"
  await_start "$kdc" 'commencing operation'
  quietly kinit -k -t "$dir/user.keytab" -c "FILE:$dir/user.tickets" "$KERBEROS_USER"
)

# add_principal NAME KEYTAB
add_principal() {
  quietly kadmin.local add_principal -randkey "$1"
  quietly kadmin.local ktadd -k "$2" "$1"
}

# start_secure_hive DIR HDFS_PORT SQL_PORT THRIFT_PORT AUTH_PORT: starts HDFS and a metastore in the
# realm of start_kdc, and writes DIR/client, the configuration of their clients.
start_secure_hive() {
  local dir=$1 url=hdfs://localhost:$2 keytab=$1/services.keytab
  local core=(hadoop.security.authentication=kerberos hadoop.rpc.protection=privacy)
  local hdfs=(dfs.data.transfer.protection=privacy dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding
    "dfs.namenode.kerberos.principal=hdfs/_HOST@$REALM")
  local hive=(hive.metastore.sasl.enabled=true "hive.metastore.kerberos.principal=hive/_HOST@$REALM")
  mkdir -p "$dir/client"
  hadoop_xml "fs.defaultFS=$url" "${core[@]}" >"$dir/client/core-site.xml"
  hadoop_xml "${hdfs[@]}" >"$dir/client/hdfs-site.xml"
  hadoop_xml "hive.metastore.uris=thrift://localhost:$4" "${hive[@]}" >"$dir/client/hive-site.xml"

  # The servers' principals are spelt out, since they would take _HOST for the machine's name.
  # A DataNode would otherwise insist on HTTPS for its web pages, and a job on a principal for YARN.
  local JAVA=("${JAVA[@]}" -Djava.security.krb5.conf="$dir/krb5.conf")
  configure_hdfs "$dir" "$url" "${core[@]}" "${hdfs[@]}" \
    dfs.{namenode,datanode}.{"kerberos.principal=hdfs/localhost@$REALM","keytab.file=$keytab"} \
    dfs.web.authentication.kerberos.{"principal=HTTP/localhost@$REALM","keytab=$keytab"} \
    dfs.block.access.token.enable=true hadoop.proxyuser.hive.{hosts,groups}='*' \
    ignore.secure.ports.for.testing=true "yarn.resourcemanager.principal=$METASTORE_PRINCIPAL"
  launcher "$dir/shell" env KRB5CCNAME="FILE:$dir/user.tickets" "$dir/java" "$QUICK_JIT" org.apache.hadoop.fs.FsShell
  configure_hive "$dir/metastore" 2.3 "${hive[@]}" \
    "hive.metastore.kerberos.principal=$METASTORE_PRINCIPAL" "hive.metastore.kerberos.keytab.file=$keytab"

  start_hdfs "$dir" "$QUICK_JIT"
  start_hive "$dir/metastore" 2.3 "$dir" "${@:3}"
}
