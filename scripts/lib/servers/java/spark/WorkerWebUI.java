package org.apache.spark.deploy.worker.ui;

import java.io.File;
import org.apache.spark.deploy.worker.Worker;
import org.sparkproject.jetty.servlet.ServletContextHandler;

/** Stands in for a worker's web pages, and opens no port. */
public final class WorkerWebUI {
    public WorkerWebUI(Worker worker, File folder, int port) {}

    public void bind() {}

    public void attachHandler(ServletContextHandler handler) {}

    public String scheme() {
        return "http://";
    }

    public int boundPort() {
        return 0;
    }

    public void stop() {}
}
