import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.logging.Logger;

/** Prints the runtime, then for each rule: bytes per call before and after, and each round's ratio. */
public class Harness {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final int WARM_UP_ROUNDS = 15;
    private static final int ROUNDS = 21;
    private static final long ROUND_NANOS = 5_000_000;

    // The inputs. They are not final, so the compiler cannot fold them.
    static List<String> words = new ArrayList<>();
    static Map<String, Integer> counts = new HashMap<>();
    static int[] numbers = new Random(1).ints(1000, -100, 10_000).toArray();
    static Logger log = Logger.getLogger("harness");
    static String line;
    static String wanted = "Word500";
    static int limit = 10;
    static volatile Object sink;

    public static void main(String[] args) {
        Random random = new Random(1);
        for (int i = 0; i < 1000; i++) {
            words.add("Word" + random.nextInt(2000));
            counts.put(words.get(i), i);
        }
        line = String.join(",", words.subList(0, 12));
        System.out.println("Java " + Runtime.version().feature());
        // The examples go here.
    }

    static void compare(String rule, Supplier<Object> before, Supplier<Object> after) {
        if (!before.get().equals(after.get())) {
            throw new AssertionError(rule + ": the results differ");
        }
        Timer slow = new Timer(before);
        Timer fast = new Timer(after);
        StringBuilder ratios = new StringBuilder();
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            double ratio = slow.nanosPerCall() / fast.nanosPerCall();
            if (round >= 0) {
                ratios.append(' ').append(ratio);
            }
        }
        System.out.println(rule + " " + slow.bytesPerCall + " " + fast.bytesPerCall + ratios);
    }

    private static final class Timer {
        private final Supplier<Object> code;
        private long calls = 1;
        long bytesPerCall;

        Timer(Supplier<Object> code) {
            this.code = code;
        }

        /** Doubles the number of calls until they fill a round. */
        double nanosPerCall() {
            for (; ; calls *= 2) {
                long bytes = THREADS.getCurrentThreadAllocatedBytes();
                long start = THREADS.getCurrentThreadCpuTime();
                for (long i = 0; i < calls; i++) {
                    sink = code.get();
                }
                long nanos = THREADS.getCurrentThreadCpuTime() - start;
                bytesPerCall = (THREADS.getCurrentThreadAllocatedBytes() - bytes) / calls;
                if (nanos >= ROUND_NANOS) {
                    return (double) nanos / calls;
                }
            }
        }
    }
}
