// A synchronised wrapper takes the object as its lock.
import java.io.*;
import java.nio.file.*;
import java.nio.channels.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.*;
import java.util.regex.*;
import java.util.stream.*;
import java.util.logging.*;
import java.util.zip.*;

public class Main {
    public static void main(String[] args) throws Exception {
        List<Thread> pool = new ArrayList<>();
        C c = new C();
        for (int i = 0; i < 2; i++) {
            Thread t = new Thread(() -> c.hit());
            t.start();
            pool.add(t);
            Thread.sleep(30);
        }
        for (Thread t : pool) {
            t.join();
        }
        Writer w = new Writer(c) {
            public void write(char[] x, int o, int n) {
                System.out.println(CompletableFuture.supplyAsync(c::sum).join());
            }
            public void flush() {
            }
            public void close() {
            }
        };
        w.write("x");
    }
}
class C {
    private int a;
    private int b;
    synchronized void hit() {
        a -= 1;
        b += 1;
    }
    int sum() {
        return a + b;
    }
}
