# shellcheck shell=bash
# A throwaway Hive metastore, with a port for Hive's SQL: see scripts/lib/servers/java/hive. Needs hdfs.sh.

# install_hive VERSION: Hive 1.2 comes with HDFS's jars.
install_hive() {
  if [[ $1 == 2.3 ]]; then install_once hive-2.3 from_conda --no-deps pyspark=3.0; fi
}

# hive_jars VERSION
hive_jars() {
  case $1 in
    1.2) jars hadoop ;;
    2.3) echo "$(jars hive-2.3 hadoop):$(jars hadoop hive orc datanucleus parquet)" ;;
  esac
}

# configure_hive DIR VERSION [NAME=VALUE...]
configure_hive() {
  local dir=$1 version=$2
  shift 2
  local metastore=(
    'javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true'
    datanucleus.schema.autoCreateAll=true
    hive.metastore.schema.verification=false
    "hive.metastore.warehouse.dir=/warehouse-$version"
  ) transactions=(
    hive.support.concurrency=true
    hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager
    hive.txn.timeout=3600s
    hive.lock.sleep.between.retries=1s
    hive.enforce.bucketing=true
    hive.exec.dynamic.partition.mode=nonstrict
    hive.input.format=org.apache.hadoop.hive.ql.io.HiveInputFormat
  ) jobs_in_this_process=(
    mapreduce.framework.name=local
    "mapreduce.jobtracker.staging.root.dir=$dir/staging"
    "hive.exec.scratchdir=/tmp/hive-$version"
    hive.exec.submit.local.task.via.child=false
    hive.auto.convert.join=false
    hive.cbo.enable=false
    hive.stats.autogather=false
    hive.query.result.fileformat=SequenceFile
    mapreduce.task.io.sort.mb=8
    hive.exec.counters.pull.interval=20
    mapreduce.client.{completion,progressmonitor}.pollinterval=20
  )
  mkdir -p "$dir/conf"
  hadoop_xml "${metastore[@]}" "${transactions[@]}" "${jobs_in_this_process[@]}" "$@" >"$dir/conf/hive-site.xml"
}

# start_hive DIR VERSION HDFS_DIR PORT...: starts what configure_hive has set up. Main.java names the ports.
start_hive() {
  local dir=$1 version=$2 path
  path=$dir/conf:$3/conf:$(hive_jars "$version")
  quietly "$TOOLS/jdk-8/bin/javac" -J"$QUICK_JIT" -proc:none -cp "$path" -d "$dir/conf" \
    "$ROOT"/scripts/lib/servers/java/hive{,-"$version"}/*.java
  spawn "$dir" "${JAVA[@]}" "$QUICK_JIT" -Xmx512m -Dlog.level=WARN -Duser.timezone=UTC -Djava.io.tmpdir="$dir" \
    -Dderby.system.home="$dir" -cp "$path" Main "${@:4}"
  await_start "$dir" 'Ready for connections'
}

# hive_sql DIR SQL_PORT: runs each line of the input, all of them statements that give no rows.
hive_sql() {
  local statement answer
  while read -r statement; do
    echo "$statement" >&3
    read -r -t "$START_TIMEOUT" -u 3 answer || answer=
    [[ $answer == ok ]] || failed_to_start "$1"
  done 3<>"/dev/tcp/127.0.0.1/$2"
}
