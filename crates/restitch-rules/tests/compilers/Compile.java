import java.io.*;
import java.nio.file.*;
import java.util.*;
import javax.tools.*;

/** Answers each line "VERSION, FILE, ..." (with tabs) by the first error of those files, or an empty line. */
public class Compile {
    public static void main(String[] arguments) throws IOException {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = compiler.getStandardFileManager(null, Locale.ROOT, null);
        int newest = Runtime.version().feature(), oldest = newest < 20 ? 7 : 8;
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            List<String> words = List.of(request.split("\t"));
            int version = words.get(0).isEmpty() ? newest : Integer.parseInt(words.get(0));
            List<String> options = List.of("-proc:none", "-source", "" + Math.max(oldest, Math.min(version, newest)));
            List<Source> sources = words.stream().skip(1).map(Path::of).map(Source::new).toList();
            DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
            ((com.sun.source.util.JavacTask) compiler.getTask(null, files, found, options, null, sources)).analyze();
            System.out.println(found.getDiagnostics().stream()
                .filter(it -> it.getKind() == Diagnostic.Kind.ERROR)
                .map(it -> "line " + it.getLineNumber() + ": " + it.getMessage(Locale.ROOT).replaceAll("\\s+", " "))
                .findFirst().orElse(""));
        }
    }

    static class Source extends SimpleJavaFileObject {
        Source(Path path) {
            super(path.toUri(), Kind.SOURCE);
        }

        @Override public CharSequence getCharContent(boolean ignoreErrors) throws IOException {
            return Files.readString(Path.of(uri));
        }

        /** A case's public class need not be named after its file. */
        @Override public boolean isNameCompatible(String name, Kind kind) {
            return !name.endsWith("-info");
        }
    }
}
