import java.io.File;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Word count as a DataStream job, well beyond Flink's own example: every subtask reads its own
 * blocks of the file, splits them with no regular expression and counts before the shuffle.
 */
public final class WordCount {
    static final int BLOCK = 1 << 16, MAX_LINE = 1024;
    static final TypeInformation<Tuple2<String, Long>> COUNT = Types.TUPLE(Types.STRING, Types.LONG);
    static final AtomicLong words = new AtomicLong(), checksum = new AtomicLong(), lastMs = new AtomicLong();

    private abstract static class Counter<T> extends AbstractStreamOperator<Tuple2<String, Long>>
            implements OneInputStreamOperator<T, Tuple2<String, Long>>, BoundedOneInput {
        final HashMap<String, long[]> counts = new HashMap<>();

        final void add(String word, long count) {
            long[] total = counts.get(word);
            if (total == null) counts.put(word, total = new long[1]);
            total[0] += count;
        }
    }

    /** Takes the number of a block, and counts the words of the lines that start in it. */
    static final class Split extends Counter<Long> {
        private final String path;
        private transient RandomAccessFile file;
        private transient byte[] bytes;

        Split(String path) { this.path = path; }

        private int afterNewline(int i, int length) {
            while (i < length && bytes[i++] != '\n') {}
            return Math.min(i, length);
        }

        @Override
        public void processElement(StreamRecord<Long> block) throws Exception {
            if (file == null) {
                LocalCluster.startClock();
                file = new RandomAccessFile(path, "r");
                bytes = new byte[BLOCK + MAX_LINE];
            }
            file.seek(block.getValue() * BLOCK);
            int length = file.read(bytes), from = block.getValue() == 0 ? 0 : afterNewline(0, length);
            for (int to = afterNewline(BLOCK, length), next; from < to; from = next) {
                next = afterNewline(from, length);
                count(new String(bytes, from, next - from, StandardCharsets.UTF_8).toLowerCase(Locale.ROOT));
            }
        }

        private void count(String line) {
            for (int start = 0, end = 0; start < line.length(); start = ++end) {
                while (end < line.length() && Character.isLetterOrDigit(line.charAt(end))) end++;
                if (end > start) add(line.substring(start, end), 1);
            }
        }

        @Override
        public void endInput() throws Exception {
            counts.forEach((word, count) -> output.collect(new StreamRecord<>(Tuple2.of(word, count[0]))));
            if (file != null) file.close();
        }
    }

    /** Its results are only summed up, where Updraft writes them out. */
    static final class Total extends Counter<Tuple2<String, Long>> {
        @Override
        public void processElement(StreamRecord<Tuple2<String, Long>> record) {
            add(record.getValue().f0, record.getValue().f1);
        }

        @Override
        public void endInput() {
            lastMs.accumulateAndGet(System.currentTimeMillis(), Math::max);
            counts.forEach((word, count) -> {
                CRC32 hash = new CRC32();
                hash.update(word.getBytes(StandardCharsets.UTF_8));
                words.addAndGet(count[0]);
                checksum.addAndGet(hash.getValue() * count[0]);
            });
        }
    }

    /** Arguments as for Density; the source is not used. */
    public static void main(String[] args) throws Exception {
        long[] rate = new long[Integer.parseInt(args[3])];
        long startupMs = 0;
        for (int i = 0; i < rate.length; i++) {
            var env = LocalCluster.environment(Integer.parseInt(args[2]));
            env.fromSequence(0, (new File(args[1]).length() - 1) / BLOCK)
                    .transform("split", COUNT, new Split(args[1]))
                    .keyBy(count -> count.f0, Types.STRING)
                    .transform("total", COUNT, new Total())
                    .sinkTo(new DiscardingSink<>());
            words.set(0);
            checksum.set(0);
            env.execute("word count");
            rate[i] = LocalCluster.perSecond(words.get(), lastMs.get());
            if (i == 0) startupMs = LocalCluster.startupMs();
        }
        System.out.printf(Locale.ROOT, "{\"words\":%d,\"checksum\":%d,\"events_per_s\":%s,\"startup_ms\":%d}%n",
                words.get(), checksum.get(), Arrays.toString(rate), startupMs);
    }
}
