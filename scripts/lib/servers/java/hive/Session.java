import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.conf.HiveConf.ConfVars;
import org.apache.hadoop.hive.ql.Driver;
import org.apache.hadoop.hive.ql.hooks.ExecuteWithHookContext;
import org.apache.hadoop.hive.ql.hooks.HookContext;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.processors.CommandProcessorResponse;
import org.apache.hadoop.hive.ql.session.SessionState;

/** A Hive session. It belongs to the thread that made it. */
public final class Session implements AutoCloseable {
    /**
     * Held while a job runs, since local jobs share static state. A statement takes it only once it
     * has its Hive locks, so that one which waits for a table holds up no other.
     */
    static final ReentrantLock JOBS = new ReentrantLock(true);

    /** Is asked, once a statement's files are in place, whether to commit them. */
    interface Verdict {
        boolean commit() throws Exception;
    }

    private static final ThreadLocal<Session> CURRENT = new ThreadLocal<>();

    final HiveConf conf;
    private final SessionState state;
    private Verdict verdict;
    private boolean rolledBack;

    Session(HiveConf settings) {
        conf = new HiveConf(settings);
        conf.setVar(ConfVars.HIVESESSIONID, "");
        conf.setVar(ConfVars.PREEXECHOOKS, BeforeJobs.class.getName());
        conf.setVar(ConfVars.POSTEXECHOOKS, BeforeCommit.class.getName());
        state = SessionState.start(conf);
        CURRENT.set(this);
    }

    String database() {
        return state.getCurrentDatabase();
    }

    void use(String database) {
        state.setCurrentDatabase(database);
    }

    /** Gives the rows as Hive's command line prints them. */
    List<String> run(String sql, Verdict verdict) throws Exception {
        this.verdict = verdict;
        rolledBack = false;
        List<String> rows = new ArrayList<>();
        Driver driver = new Driver(conf);
        try {
            CommandProcessorResponse response = driver.run(sql);
            if (rolledBack) {
                return rows;
            }
            if (response.getResponseCode() != 0) {
                throw new IOException(response.getErrorMessage());
            }
            // A simple SELECT reads its files only now.
            JOBS.lock();
            for (List<String> batch = new ArrayList<>(); driver.getResults(batch); batch.clear()) {
                rows.addAll(batch);
            }
            return rows;
        } finally {
            while (JOBS.isHeldByCurrentThread()) {
                JOBS.unlock();
            }
            driver.close();
            driver.destroy();
        }
    }

    @Override
    public void close() throws IOException {
        state.close();
        Hive.closeCurrent();
    }

    public static final class BeforeJobs implements ExecuteWithHookContext {
        @Override
        public void run(HookContext context) {
            JOBS.lock();
        }
    }

    public static final class BeforeCommit implements ExecuteWithHookContext {
        @Override
        public void run(HookContext context) throws Exception {
            JOBS.unlock();
            Session session = CURRENT.get();
            if (!session.verdict.commit()) {
                session.rolledBack = true;
                throw new IOException("rolling back, as the client asked");
            }
        }
    }
}
