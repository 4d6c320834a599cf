import com.google.common.collect.ImmutableMap;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.ServerSocket;
import javax.security.sasl.Sasl;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.conf.HiveConf.ConfVars;
import org.apache.hadoop.hive.metastore.HiveMetaStore.HMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore.Iface;
import org.apache.hadoop.hive.shims.ShimLoader;
import org.apache.hadoop.hive.thrift.HadoopThriftAuthBridge;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TTransportFactory;

/** Hive's own handler and transports on a socket of ours: Hive's main listens on every interface. */
final class Metastore {
    /** Held while the database is in use, since Derby deadlocks under concurrent calls. */
    static final Object DATABASE = new Object();

    private final HadoopThriftAuthBridge.Server sasl;
    private final Iface handler;

    Metastore() throws Exception {
        HiveConf conf = new HiveConf();
        // This also logs the process in, which the handler needs to reach HDFS.
        sasl = !conf.getBoolVar(ConfVars.METASTORE_USE_THRIFT_SASL) ? null
            : ShimLoader.getHadoopThriftAuthBridge().createServer(
                conf.getVar(ConfVars.METASTORE_KERBEROS_KEYTAB_FILE),
                conf.getVar(ConfVars.METASTORE_KERBEROS_PRINCIPAL));
        handler = handler(conf);
    }

    void servePlain(ServerSocket socket) throws Exception {
        serve(socket, new TUGIContainingTransport.Factory(), new TUGIBasedProcessor<>(handler));
    }

    void serveSasl(ServerSocket socket, String protection) throws Exception {
        serve(
            socket,
            sasl.createTransportFactory(ImmutableMap.of(Sasl.QOP, protection, Sasl.SERVER_AUTH, "true")),
            sasl.wrapProcessor(new ThriftHiveMetastore.Processor<>(handler)));
    }

    private static void serve(ServerSocket socket, TTransportFactory transport, TProcessor processor) throws Exception {
        TThreadPoolServer.Args server = new TThreadPoolServer.Args(new TServerSocket(socket));
        new Thread(new TThreadPoolServer(server.transportFactory(transport).processor(processor))::serve).start();
    }

    private static Iface handler(HiveConf conf) throws Exception {
        TxnTables.create(conf);
        Iface handler = RetryingHMSHandler.getProxy(conf, new HMSHandler("metastore", conf, false), false);
        InvocationHandler oneAtATime = (proxy, method, args) -> {
            synchronized (DATABASE) {
                try {
                    return method.invoke(handler, args);
                } catch (InvocationTargetException e) {
                    throw e.getCause();
                }
            }
        };
        return (Iface) Proxy.newProxyInstance(Iface.class.getClassLoader(), new Class<?>[] {Iface.class}, oneAtATime);
    }
}
