import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.MetaStoreThread;
import org.apache.hadoop.hive.metastore.api.ShowCompactResponseElement;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.txn.compactor.Cleaner;
import org.apache.hadoop.hive.ql.txn.compactor.Worker;

/** Hive's compactor, run on request rather than by the clock. */
final class Compactor {
    /** Carries out every compaction that is queued, and leaves the old folders in place. */
    static void work(Session session) throws Exception {
        Session.JOBS.lock();
        try {
            for (ShowCompactResponseElement request : Hive.get(session.conf).showCompactions().getCompacts()) {
                if (request.getState().equals("initiated")) {
                    runOnce(new Worker());
                }
            }
        } finally {
            Session.JOBS.unlock();
        }
    }

    /** Deletes the folders that compactions replaced, except in tables on which a lock is held. */
    static void clean() throws Exception {
        runOnce(new Cleaner());
    }

    private static <T extends Thread & MetaStoreThread> void runOnce(T thread) throws Exception {
        AtomicBoolean stopAfterOnePass = new AtomicBoolean(true);
        synchronized (Metastore.DATABASE) {
            thread.setHiveConf(new HiveConf());
            thread.init(stopAfterOnePass, new AtomicBoolean());
            thread.run();
        }
    }
}
