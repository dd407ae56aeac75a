// A listener replaces a later one, which a loop over a copy would not see.
import java.util.*;

public class Main {
    private final List<Runnable> listeners = new ArrayList<>();

    synchronized void add(Runnable listener) { listeners.add(listener); }
    synchronized void replace(int at, Runnable listener) { listeners.set(at, listener); }

    void fire() {
        for (Runnable listener : listeners) {
            listener.run();
        }
    }

    public static void main(String[] args) {
        Main hub = new Main();
        hub.add(() -> hub.replace(1, () -> System.out.println("new")));
        hub.add(() -> System.out.println("old"));
        hub.fire();
    }
}
