import java.lang.management.ManagementFactory;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Flink in this JVM, and the clock that times a job from its first record. */
final class LocalCluster {
    private static volatile long firstMs;

    /** For one run of a job, with the clock reset. */
    static StreamExecutionEnvironment environment(int parallelism) {
        firstMs = 0;
        Configuration c = new Configuration();
        c.setString("execution.runtime-mode", "STREAMING");
        c.setString("pipeline.object-reuse", "true");
        c.setString("pipeline.generic-types", "false");
        c.setString("pipeline.max-parallelism", "" + parallelism); // fewest key groups
        c.setString("state.backend.type", "hashmap");
        for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.bind-host",
                "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host"})
            c.setString(key, "127.0.0.1");
        c.setString("rest.bind-port", "21010-21019");
        c.setString("blob.server.port", "21020-21029");
        for (String name : System.getProperties().stringPropertyNames())
            if (name.startsWith("flink.")) c.setString(name.substring(6), System.getProperty(name));
        return StreamExecutionEnvironment.createLocalEnvironment(parallelism, c);
    }

    /** Only a run's first call counts. */
    static synchronized void startClock() {
        if (firstMs == 0) firstMs = System.currentTimeMillis();
    }

    static long perSecond(long events, long lastMs) {
        return events * 1000 / Math.max(1, lastMs - firstMs);
    }

    /** From the JVM's start to this run's first record. */
    static long startupMs() {
        return firstMs - ManagementFactory.getRuntimeMXBean().getStartTime();
    }
}
