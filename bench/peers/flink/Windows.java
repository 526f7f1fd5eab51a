import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/**
 * Each target's number of reports and their greatest altitude, in tumbling windows of a minute.
 * The windows are aggregated as reports come, in keyed heap state, and closed by watermarks. The
 * results are only summed, in the task that made them.
 */
public final class Windows {
    static final long MINUTE_MS = 60_000;
    static final TypeInformation<long[]> LONGS = TypeInformation.of(long[].class);
    static final AtomicLong results = new AtomicLong(), events = new AtomicLong(),
            moment = new AtomicLong(), lastMs = new AtomicLong();

    static final class CountAndHighest implements AggregateFunction<Report, long[], long[]> {
        @Override public long[] createAccumulator() { return new long[] {0, Long.MIN_VALUE}; }
        @Override public long[] getResult(long[] total) { return total; }

        @Override
        public long[] add(Report report, long[] total) {
            total[0]++;
            total[1] = Math.max(total[1], report.cell);
            return total;
        }

        @Override
        public long[] merge(long[] a, long[] b) {
            return new long[] {a[0] + b[0], Math.max(a[1], b[1])};
        }
    }

    /** A result is (id, start, count, highest). */
    static final class Label implements WindowFunction<long[], long[], Long, TimeWindow> {
        private final long[] result = new long[4];

        @Override
        public void apply(Long id, TimeWindow window, Iterable<long[]> totals, Collector<long[]> out) {
            result[0] = id;
            result[1] = window.getStart();
            System.arraycopy(totals.iterator().next(), 0, result, 2, 2);
            out.collect(result);
        }
    }

    static final class Checksum extends AbstractStreamOperator<Long>
            implements OneInputStreamOperator<long[], Long>, BoundedOneInput {
        private long seen, counted, sum;

        @Override
        public void processElement(StreamRecord<long[]> record) {
            long[] result = record.getValue();
            seen++;
            counted += result[2];
            sum += result[2] * result[3] * (result[1] / MINUTE_MS % 60 + 1);
        }

        @Override
        public void endInput() {
            results.addAndGet(seen);
            events.addAndGet(counted);
            moment.addAndGet(sum);
            lastMs.accumulateAndGet(System.currentTimeMillis(), Math::max);
        }
    }

    static void runJob(String source, String input, int parallelism) throws Exception {
        var env = LocalCluster.environment(parallelism);
        // A round of reports takes five seconds, and comes in no order.
        var watermarks = WatermarkStrategy.<Report>forBoundedOutOfOrderness(Duration.ofSeconds(6))
                .withTimestampAssigner((report, unused) -> report.t);
        KeySelector<Report, Long> id = report -> report.id;
        env.fromSource(new Reports(source, input), watermarks, source, Density.REPORT)
                .keyBy(id, Types.LONG)
                .window(TumblingEventTimeWindows.of(Duration.ofMillis(MINUTE_MS)))
                .aggregate(new CountAndHighest(), new Label(), LONGS, LONGS)
                .transform("checksum", Types.LONG, new Checksum())
                .sinkTo(new DiscardingSink<>());
        for (AtomicLong total : new AtomicLong[] {results, events, moment}) total.set(0);
        env.execute("windows");
    }

    /** The arguments are those of Density. */
    public static void main(String[] args) throws Exception {
        long[] rate = new long[Integer.parseInt(args[3])];
        long startupMs = 0;
        for (int i = 0; i < rate.length; i++) {
            runJob(args[0], args[1], Integer.parseInt(args[2]));
            rate[i] = LocalCluster.perSecond(events.get(), lastMs.get());
            if (i == 0) startupMs = LocalCluster.startupMs();
        }
        System.out.printf("{\"events_per_s\":%s,\"startup_ms\":%d,\"results\":%d,\"events\":%d,\"moment\":%d}%n",
                Arrays.toString(rate), startupMs, results.get(), events.get(), moment.get());
    }
}
