import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.hive.conf.HiveConf;

/** A statement that has written its files and waits, on a thread of its own, to be told how to end. */
final class OpenTransaction {
    private final CompletableFuture<Boolean> commit = new CompletableFuture<>();
    private final FutureTask<Void> statement;

    /** Runs the statement with the settings and database of {@code parent}, until it would commit. */
    OpenTransaction(Session parent, String sql) throws Exception {
        HiveConf conf = parent.conf;
        String database = parent.database();
        CompletableFuture<Boolean> written = new CompletableFuture<>();
        statement = new FutureTask<>(() -> {
            try (Session session = new Session(conf)) {
                session.use(database);
                session.run(sql, () -> {
                    written.complete(true);
                    return commit.get();
                });
                return null;
            } finally {
                written.complete(false);
            }
        });
        new Thread(statement).start();
        if (!written.get()) {
            statement.get();
        }
    }

    void end(boolean commit) throws Exception {
        this.commit.complete(commit);
        statement.get();
    }
}
