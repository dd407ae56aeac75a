// Hoisting would open the file before the helper's class initialiser creates it.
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
    static String path;
    static class K {
        static {
            try {
                Files.writeString(Path.of(path), "a");
            } catch (IOException e) {
                throw new Error(e);
            }
        }
        static int first(Reader r) throws IOException {
            return r.read();
        }
        static final String HEAD = "first ".trim();
    }
    public static void f(String p) throws IOException {
        System.out.println(K.HEAD + new FileReader(p).read());
    }
    public static void main(String[] args) throws Exception {
        path = tmp() + "x";
        f(path);
    }
    static String tmp() throws IOException {
        return Files.writeString(Files.createTempFile("r8", ".txt"), "one\ntwo\nthree\n").toString();
    }
}
