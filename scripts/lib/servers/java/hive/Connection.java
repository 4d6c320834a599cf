import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.net.Socket;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import org.apache.commons.codec.binary.Hex;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.conf.HiveConf;

/** One client of the SQL port. docs/internals/development.md describes the protocol. */
final class Connection implements Runnable {
    private final Socket socket;
    private final HiveConf settings;
    private final Queue<OpenTransaction> transactions = new ArrayDeque<>();
    private final Map<String, FSDataOutputStream> files = new HashMap<>();

    Connection(Socket socket, HiveConf settings) {
        this.socket = socket;
        this.settings = settings;
    }

    @Override
    public void run() {
        try (Socket client = socket; Session session = new Session(settings); AutoCloseable held = this::release) {
            BufferedReader in = new BufferedReader(new InputStreamReader(client.getInputStream(), UTF_8));
            Writer out = new BufferedWriter(new OutputStreamWriter(client.getOutputStream(), UTF_8));
            for (String line; (line = in.readLine()) != null; out.flush()) {
                out.write(answer(session, line));
            }
        } catch (Exception e) {
            e.printStackTrace();
        }
    }

    private String answer(Session session, String line) {
        try {
            StringBuilder answer = new StringBuilder();
            for (String row : execute(session, line.trim().replaceFirst(";$", ""))) {
                answer.append("row ").append(escape(row)).append('\n');
            }
            return answer + "ok\n";
        } catch (Exception | LinkageError e) {
            e.printStackTrace();
            return "error " + escape(e.toString()) + "\n";
        }
    }

    private List<String> execute(Session session, String line) throws Exception {
        String[] request = split(line, "\\s+");
        String argument = request[1];
        switch (request[0]) {
            case "set":
            case "SET":
                String[] setting = split(argument, "\\s*=\\s*");
                session.conf.set(setting[0], setting[1]);
                break;
            case "!abort":
                session.run(argument, () -> false);
                break;
            case "!open":
                transactions.add(new OpenTransaction(session, argument));
                break;
            case "!commit":
                endTransactions(true);
                break;
            case "!rollback":
                endTransactions(false);
                break;
            case "!compact":
                Compactor.work(session);
                break;
            case "!clean":
                Compactor.clean();
                break;
            case "!write":
                String[] hexAndPath = split(argument, " ");
                write(hexAndPath[1], Hex.decodeHex(hexAndPath[0].toCharArray()));
                break;
            case "!close":
                closeFiles();
                break;
            default:
                return session.run(line, () -> true);
        }
        return Collections.emptyList();
    }

    /** Flushes as Hive's streaming does, which leaves the NameNode's idea of the length behind. */
    private void write(String name, byte[] bytes) throws Exception {
        if (!files.containsKey(name)) {
            Path path = new Path(name);
            files.put(name, path.getFileSystem(settings).create(path));
        }
        files.get(name).write(bytes);
        files.get(name).hflush();
    }

    private void closeFiles() throws Exception {
        for (FSDataOutputStream file : files.values()) {
            file.close();
        }
        files.clear();
    }

    private void endTransactions(boolean commit) throws Exception {
        while (!transactions.isEmpty()) {
            transactions.remove().end(commit);
        }
    }

    private void release() throws Exception {
        endTransactions(false);
        closeFiles();
    }

    /** The text before and after the first match of {@code separator}. */
    private static String[] split(String text, String separator) {
        String[] parts = text.split(separator, 2);
        return parts.length == 2 ? parts : new String[] {text, ""};
    }

    private static String escape(String text) {
        return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r");
    }
}
