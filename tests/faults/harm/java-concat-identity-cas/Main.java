// An atomic reference compares the sentinel by identity.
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
    static String f(List<String> ws) {
        String t = "root";
        for (String w : ws) {
            t += w;
        }
        return t;
    }
    public static void main(String[] args) throws Exception {
        AtomicReference<String> at = new AtomicReference<>("root");
        System.out.println(at.compareAndSet(f(List.of()), "next"));
    }
}
