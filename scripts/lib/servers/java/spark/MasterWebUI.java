package org.apache.spark.deploy.master.ui;

import org.apache.spark.deploy.master.Master;
import org.sparkproject.jetty.servlet.ServletContextHandler;

/** Stands in for the master's web pages, and opens no port. */
public final class MasterWebUI {
    public MasterWebUI(Master master, int port) {}

    public void bind() {}

    public void attachHandler(ServletContextHandler handler) {}

    public String webUrl() {
        return "http://127.0.0.1:0";
    }

    public int boundPort() {
        return 0;
    }

    public void stop() {}
}
