// A method reference made earlier changes the list.
import java.util.*;

public class Main {
    static List<String> distinct(List<String> ws) {
        List<String> kept = new ArrayList<>();
        Runnable reset = kept::clear;
        for (String w : ws) {
            if (w.isEmpty()) reset.run();
            if (!kept.contains(w)) {
                kept.add(w);
            }
        }
        return kept;
    }
    public static void main(String[] args) throws Exception {
        System.out.println(distinct(List.of("a", "", "a")));
    }
}
