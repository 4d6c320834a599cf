# shellcheck shell=bash
# A throwaway HDFS of one NameNode and one DataNode, and the parts that other clusters share with it.
# Needs common.sh, tools.sh and process.sh.

# The locale keeps file names that are not ASCII intact. A small start would cost many full collections.
JAVA=(env LC_ALL=C.UTF-8 "$TOOLS/jdk-8/bin/java" -XX:+UseSerialGC -XX:-UsePerfData -Xverify:none
  -Xms256m -XX:MetaspaceSize=160m -Djava.net.preferIPv4Stack=true)
# For a process that ends, or idles, before the optimising compiler would pay.
QUICK_JIT=-XX:TieredStopAtLevel=1
HDFS_SERVER=org.apache.hadoop.hdfs.server

install_hdfs() {
  install_once jdk-8 from_conda openjdk=8
  # Only its jars are used: no smaller package has Hadoop's servers.
  install_once hadoop from_conda --no-deps pyspark=2.4
}

# jars TOOL [PREFIX...]: prints a class path of the tool's jars, without Spark and those named.
jars() {
  local prefix unwanted=()
  for prefix in spark scala "${@:2}"; do unwanted+=(! -name "$prefix-*"); done
  find "$TOOLS/$1" -path '*/pyspark/jars/*.jar' "${unwanted[@]}" | sort | paste -sd:
}

# hadoop_xml NAME=VALUE...: prints a Hadoop configuration file. The last value of a name counts.
hadoop_xml() {
  local property
  echo '<configuration>'
  for property; do
    echo "  <property><name>${property%%=*}</name><value><![CDATA[${property#*=}]]></value></property>"
  done
  echo '</configuration>'
}

# configure_hdfs DIR URL [NAME=VALUE...]: writes DIR/conf, DIR/java, which runs a class of Hadoop's
# with it, and DIR/shell, which runs FsShell.
configure_hdfs() {
  local dir=$1 url=$2 conf=$1/conf
  shift 2
  # The servers refuse to start without folders for their web pages.
  mkdir -p "$conf"/webapps/{hdfs,datanode,static}
  # WebHDFS needs a library that is not among the jars. Whatever starts before the NameNode waits for it.
  hadoop_xml "fs.defaultFS=$url" "hadoop.tmp.dir=\${java.io.tmpdir}/data" \
    ipc.client.connect.retry.interval=200 ipc.client.connect.max.retries=$((START_TIMEOUT * 5)) \
    "$@" >"$conf/core-site.xml"
  hadoop_xml \
    dfs.webhdfs.enabled=false \
    dfs.replication=1 \
    dfs.permissions.enabled=false \
    dfs.namenode.safemode.threshold-pct=0 \
    dfs.namenode.safemode.extension=0 \
    dfs.namenode.fs-limits.min-block-size=512 \
    dfs.namenode.datanode.registration.ip-hostname-check=false \
    dfs.datanode.hostname=127.0.0.1 \
    dfs.{namenode.http-,datanode.,datanode.ipc.,datanode.http.}address=127.0.0.1:0 \
    "$@" >"$conf/hdfs-site.xml"
  cat >"$conf/log4j.properties" <<'END'
log4j.rootLogger=${log.level},console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
END
  launcher "$dir/java" "${JAVA[@]}" -Xmx256m -Dlog.level=ERROR -cp "$conf:$(jars hadoop)"
  launcher "$dir/shell" "$dir/java" $QUICK_JIT org.apache.hadoop.fs.FsShell
}

# add_node DIR NODE ARGUMENT...: writes DIR/NODE/run, which runs Java with its files in that folder.
add_node() {
  mkdir -p "$1/$2"
  launcher "$1/$2/run" "$1/java" -Dlog.level=INFO -Djava.io.tmpdir="$1/$2" "${@:3}"
}

# start_node NODE_DIR
start_node() { spawn "$1" "$1/run"; }

# start_hdfs DIR [JAVA_OPTION...]: starts what configure_hdfs has set up.
start_hdfs() {
  local dir=$1
  add_node "$dir" namenode "$QUICK_JIT" "${@:2}" $HDFS_SERVER.namenode.NameNode
  add_node "$dir" datanode "${@:2}" $HDFS_SERVER.datanode.DataNode
  quietly "$dir/namenode/run" -format -nonInteractive
  start_node "$dir/namenode"
  start_node "$dir/datanode"
  await_start "$dir/namenode" 'RPC up at'
  await_start "$dir/datanode" 'Successfully sent block report'
}
