// Hoisting would open the file before the class of a new object is initialised.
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
        int n;
        static {
            try {
                Files.writeString(Path.of(path), "a");
            } catch (IOException e) {
                throw new Error(e);
            }
        }
        K(int n) {
            this.n = n;
        }
    }
    public static K f(String p) throws IOException {
        return new K(new FileReader(p).read());
    }
    public static void main(String[] args) throws Exception {
        path = tmp() + "x";
        System.out.println(f(path).n);
    }
    static String tmp() throws IOException {
        return Files.writeString(Files.createTempFile("r8", ".txt"), "one\ntwo\nthree\n").toString();
    }
}
