// The factory stores a placeholder, which the finished entry is meant to replace.
import java.util.concurrent.*;
import java.util.function.*;

public class Main {
    private final ConcurrentMap<String, StringBuilder> pages = new ConcurrentHashMap<>();

    public StringBuilder page(String name, Supplier<StringBuilder> render) {
        StringBuilder page = pages.get(name);
        if (page == null) {
            page = render.get();
            pages.put(name, page);
        }
        return page;
    }

    public static void main(String[] args) {
        Main site = new Main();
        System.out.println(site.page("home", () -> {
            site.page("home", () -> new StringBuilder("loading"));
            return new StringBuilder("done");
        }));
    }
}
