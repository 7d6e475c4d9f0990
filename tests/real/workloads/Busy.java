import java.util.TreeMap;
import java.util.stream.IntStream;

/** The JVM takes SIGSEGV for null checks, safepoints and stack overflows. */
public class Busy {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long work(int seed) {
        long sum = 0;
        for (int round = 0; round < 10; round++) {
            TreeMap<Integer, String> map = new TreeMap<>();
            for (int i = 0; i < 20000; i++)
                map.put(i * 7919 % 10007, i % 500 == 0 ? null : "v" + i * seed);
            for (String value : map.values()) {
                try {
                    sum += value.length();
                } catch (NullPointerException e) {
                    sum += 1000;
                }
            }
            try {
                descend(0);
            } catch (StackOverflowError e) {
                sum++;
            }
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 4).parallel().mapToLong(Busy::work).sum());
        System.gc();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
        System.out.println("done");
    }
}
