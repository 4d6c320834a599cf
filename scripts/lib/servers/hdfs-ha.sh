# shellcheck shell=bash
# A throwaway HDFS of two NameNodes, which fail over only when told to, and two DataNodes. Needs hdfs.sh.

# It is no host's name, so a client can find it only through the configuration.
NAMESERVICE=rowferry-ha
HA_NODES=(nn1 nn2 dn1 dn2)

# start_ha DIR NN1_PORT NN2_PORT DN1_PORT DN2_PORT: also writes DIR/client, its clients' configuration.
start_ha() {
  local dir=$1 url=hdfs://$NAMESERVICE node
  local -A port=([nn1]=$2 [nn2]=$3 [dn1]=$4 [dn2]=$5)
  local client=(
    "dfs.nameservices=$NAMESERVICE"
    "dfs.ha.namenodes.$NAMESERVICE=nn1,nn2"
    "dfs.namenode.rpc-address.$NAMESERVICE.nn1=127.0.0.1:${port[nn1]}"
    "dfs.namenode.rpc-address.$NAMESERVICE.nn2=127.0.0.1:${port[nn2]}"
    "dfs.client.failover.proxy.provider.$NAMESERVICE=$HDFS_SERVER.namenode.ha.ConfiguredFailoverProxyProvider"
    dfs.replication=2
  )
  mkdir -p "$dir"/{client,edits}
  hadoop_xml "fs.defaultFS=$url" >"$dir/client/core-site.xml"
  hadoop_xml "${client[@]}" >"$dir/client/hdfs-site.xml"
  # Failing over needs a fencing method, though a NameNode that steps down is never fenced.
  # Hadoop fills in the two variables from each node's system properties.
  # It has a trash, of which its clients' configuration says nothing, and ACLs.
  configure_hdfs "$dir" "$url" "${client[@]}" "dfs.namenode.shared.edits.dir=$dir/edits" \
    'dfs.ha.fencing.methods=shell(true)' dfs.ha.standby.checkpoints=false dfs.heartbeat.interval=1 \
    "dfs.ha.namenode.id=\${node}" "dfs.datanode.address=127.0.0.1:\${port}" port=0 \
    fs.trash.interval=1440 dfs.namenode.acls.enabled=true

  for node in nn1 nn2; do add_node "$dir" $node "$QUICK_JIT" -Dnode=$node "$HDFS_SERVER.namenode.NameNode"; done
  for node in dn1 dn2; do
    add_node "$dir" $node "$QUICK_JIT" -Dport="${port[$node]}" "$HDFS_SERVER.datanode.DataNode"
  done
  quietly "$dir/nn1/run" -format -nonInteractive
  cp -R "$dir/nn1/data" "$dir/nn2"
  ha_revive "$dir"
}

# ha_admin DIR ARGUMENT...
ha_admin() { quietly "$1/java" "$QUICK_JIT" org.apache.hadoop.hdfs.tools.DFSHAAdmin "${@:2}"; }

# ha_active DIR: prints the NameNode that is running and active, if there is one.
ha_active() {
  local node
  for node in nn1 nn2; do
    if is_running "$1/$node" &&
      [[ $(grep -o 'Starting services required for [a-z]*' "$1/$node/log" | tail -n 1) == *active ]]; then
      echo $node
    fi
  done
}

# ha_failover DIR: makes a running standby active, and the active NameNode, if any, a standby.
ha_failover() {
  local dir=$1 active node
  active=$(ha_active "$dir")
  for node in nn1 nn2; do
    if [[ $node == "$active" ]] || ! is_running "$dir/$node"; then continue; fi
    if [[ -n $active ]]; then
      ha_admin "$dir" -failover "$active" $node
    else
      ha_admin "$dir" -transitionToActive --forceactive $node
    fi
    return
  done
  die "no standby NameNode is running"
}

# ha_kill DIR NODE
ha_kill() {
  [[ " ${HA_NODES[*]} " == *" ${2:-} "* ]] || die "name one of ${HA_NODES[*]}"
  halt "$1/$2"
}

# ha_revive DIR: starts the nodes that are down, and returns once a NameNode is active and both know
# every replica.
ha_revive() {
  local dir=$1 node started=()
  for node in "${HA_NODES[@]}"; do
    if is_running "$dir/$node"; then continue; fi
    start_node "$dir/$node"
    started+=("$dir/$node")
  done
  # Each logs one block report for each node of the other kind.
  for node in "${started[@]}"; do
    await_start "$node" 'processReport.* from storage\|Successfully sent block report' 2
  done
  [[ -n $(ha_active "$dir") ]] || ha_failover "$dir"
}
