# shellcheck shell=bash
# A throwaway HDFS of one NameNode and one DataNode. Needs common.sh, tools.sh and process.sh.

install_hdfs() {
  install_once jdk-8 from_conda openjdk=8
  # Only its jars are used: no smaller package has Hadoop's servers.
  install_once hadoop from_conda --no-deps pyspark=2.4
}

# hadoop_xml NAME=VALUE...: prints a Hadoop configuration file.
hadoop_xml() {
  local property
  echo '<configuration>'
  for property; do
    echo "  <property><name>${property%%=*}</name><value><![CDATA[${property#*=}]]></value></property>"
  done
  echo '</configuration>'
}

# configure_hdfs DIR URL
configure_hdfs() {
  local conf=$1/conf
  # The servers refuse to start without folders for their web pages.
  mkdir -p "$conf"/webapps/{hdfs,datanode,static}
  hadoop_xml "fs.defaultFS=$2" "hadoop.tmp.dir=$1/data" >"$conf/core-site.xml"
  # WebHDFS needs a library that is not among the jars.
  hadoop_xml \
    dfs.webhdfs.enabled=false \
    dfs.replication=1 \
    dfs.permissions.enabled=false \
    dfs.namenode.safemode.extension=0 \
    dfs.namenode.fs-limits.min-block-size=512 \
    dfs.namenode.datanode.registration.ip-hostname-check=false \
    dfs.datanode.hostname=127.0.0.1 \
    dfs.{namenode.http-,datanode.,datanode.ipc.,datanode.http.}address=127.0.0.1:0 \
    >"$conf/hdfs-site.xml"
  cat >"$conf/log4j.properties" <<'END'
log4j.rootLogger=${log.level},console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
END
}

# start_hdfs DIR: sets HDFS_URL, and writes DIR/shell, which runs Hadoop's FsShell against it.
start_hdfs() {
  local dir=$1 jars port server=org.apache.hadoop.hdfs.server
  jars=$(find "$TOOLS/hadoop" -type d -path '*/pyspark/jars')
  # The locale keeps file names that are not ASCII intact.
  local java=(env LC_ALL=C.UTF-8 "$TOOLS/jdk-8/bin/java" -Xmx256m -XX:+UseSerialGC -XX:-UsePerfData
    -Djava.net.preferIPv4Stack=true -cp "$dir/conf:$jars/*")
  mkdir -p "$dir"/{namenode,datanode}

  # On port 0 the NameNode picks a free one, and logs it.
  configure_hdfs "$dir" hdfs://127.0.0.1:0
  quietly "${java[@]}" -Dlog.level=WARN $server.namenode.NameNode -format -nonInteractive
  spawn "$dir/namenode" "${java[@]}" -Dlog.level=INFO -Djava.io.tmpdir="$dir/namenode" $server.namenode.NameNode
  await_log "$dir/namenode" 'RPC up at' || failed_to_start "$dir/namenode"
  port=$(sed -n 's/.*RPC up at.*:\([0-9]*\)$/\1/p' "$dir/namenode/log")
  HDFS_URL=hdfs://127.0.0.1:$port

  configure_hdfs "$dir" "$HDFS_URL"
  spawn "$dir/datanode" "${java[@]}" -Dlog.level=INFO -Djava.io.tmpdir="$dir/datanode" $server.datanode.DataNode
  await_log "$dir/datanode" 'Successfully sent block report' || failed_to_start "$dir/datanode"

  # A short command ends before the optimising compiler would pay.
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' \
    "$(printf '%q ' "${java[@]}" -XX:TieredStopAtLevel=1 -Dlog.level=ERROR org.apache.hadoop.fs.FsShell)" \
    >"$dir/shell"
  chmod +x "$dir/shell"
}
