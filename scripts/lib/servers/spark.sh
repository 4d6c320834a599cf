# shellcheck shell=bash
# Apache Spark on loopback, with no web pages. Needs hdfs.sh and hive.sh, whose packages it is from.

install_spark() {
  install_hdfs
  install_hive 2.3
  # As on old clusters. These Sparks do not run on Python 3.11.
  install_once python-2.7 from_conda python=2.7
  install_once python-3.7 from_conda python=3.7
}

# configure_spark DIR TOOL PYTHON_VERSION: writes DIR/submit, which stands for spark-submit. DIR is
# Spark's home, since its executors work there.
configure_spark() {
  local dir=$1 jars java="-XX:+UseSerialGC -XX:-UsePerfData -Xverify:none $QUICK_JIT -Djava.net.preferIPv4Stack=true"
  java+=" -XX:MetaspaceSize=160m"
  jars=$(find "$TOOLS/$2" -type d -path '*/pyspark/jars')
  mkdir -p "$dir"/{conf,classes}
  ln -s "${jars%/*}"/{bin,jars,python} "$dir"
  cat >"$dir/conf/spark-defaults.conf" <<END
spark.ui.enabled false
spark.master.rest.enabled false
spark.driver.host 127.0.0.1
spark.driver.bindAddress 127.0.0.1
spark.driver.memory 512m
spark.executor.memory 512m
spark.driver.extraClassPath $dir/classes
spark.driver.extraJavaOptions $java
spark.executor.extraJavaOptions $java
END
  launcher "$dir/submit" env -u HADOOP_CONF_DIR -u PYSPARK_DRIVER_PYTHON JAVA_HOME="$TOOLS/jdk-8" SPARK_HOME="$dir" \
    SPARK_CONF_DIR="$dir/conf" SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 \
    PYSPARK_PYTHON="$TOOLS/python-$3/bin/python" "$dir/bin/spark-submit"
}

# remove_web_pages DIR: no setting turns off those of local-cluster's master and workers.
remove_web_pages() {
  quietly "$TOOLS/jdk-8/bin/javac" -J"$QUICK_JIT" -proc:none -cp "$1/jars/*" -d "$1/classes" \
    "$ROOT"/scripts/lib/servers/java/spark/*.java
}
