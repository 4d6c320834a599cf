import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.apache.hadoop.hive.conf.HiveConf;

/**
 * Serves a metastore and Hive's SQL on two loopback ports. They share a process because the
 * compactor needs the metastore's database, which is in memory.
 */
public final class Main {
    private static final int BACKLOG = 128;

    /** Takes the metastore's port and the SQL port. */
    public static void main(String[] args) {
        try (ServerSocket thrift = listen(args[0]); ServerSocket sql = listen(args[1])) {
            Metastore.start(thrift);
            HiveConf client = new HiveConf();
            client.setVar(HiveConf.ConfVars.METASTOREURIS, "thrift://localhost:" + thrift.getLocalPort());
            System.err.println("Ready for connections");
            while (true) {
                Socket socket = sql.accept();
                new Thread(new Connection(socket, client)).start();
            }
        } catch (Throwable e) {
            e.printStackTrace();
            // Hive's own threads would keep the process alive.
            System.exit(1);
        }
    }

    private static ServerSocket listen(String port) throws Exception {
        return new ServerSocket(Integer.parseInt(port), BACKLOG, InetAddress.getLoopbackAddress());
    }
}
