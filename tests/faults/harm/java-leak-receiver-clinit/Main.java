// Hoisting would open the file before a class initialiser creates it.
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
        static final Properties Q = new Properties();
        static {
            try {
                Files.writeString(Path.of(path), "a=b");
            } catch (IOException e) {
                throw new Error(e);
            }
        }
    }
    public static void f(String p) throws IOException {
        K.Q.load(new FileReader(p));
    }
    public static void main(String[] args) throws Exception {
        path = tmp() + "x";
        f(path);
        System.out.println(K.Q);
    }
    static String tmp() throws IOException {
        return Files.writeString(Files.createTempFile("r8", ".txt"), "one\ntwo\nthree\n").toString();
    }
}
