import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.apache.hadoop.hive.conf.HiveConf;

/**
 * Serves a metastore and Hive's SQL on loopback ports. They share a process because the
 * compactor needs the metastore's database, which is in memory.
 */
public final class Main {
    private static final int BACKLOG = 128;

    /** Takes the SQL port, the metastore's port and, under Kerberos, one for the metastore without encryption. */
    public static void main(String[] args) {
        try (ServerSocket sql = listen(args[0]); ServerSocket thrift = listen(args[1])) {
            Metastore metastore = new Metastore();
            if (args.length > 2) {
                metastore.serveSasl(thrift, "auth-conf");
                metastore.serveSasl(listen(args[2]), "auth");
            } else {
                metastore.servePlain(thrift);
            }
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
