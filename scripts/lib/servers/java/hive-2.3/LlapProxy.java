package org.apache.hadoop.hive.llap.io.api;

/** Hive asks this class whether it runs inside LLAP, and the jars that we have lack it. */
public final class LlapProxy {
    public static boolean isDaemon() {
        return false;
    }
}
