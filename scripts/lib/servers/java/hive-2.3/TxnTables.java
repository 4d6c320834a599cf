import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;

/** The metastore's tables of transactions and locks, which it does not create by itself. */
final class TxnTables {
    static void create(HiveConf conf) throws Exception {
        TxnDbUtil.prepDb(conf);
    }
}
