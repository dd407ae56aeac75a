package restitch;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.maven.plugin.AbstractMojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugins.annotations.Parameter;

/** Runs the binary for this platform, which the plugin's jar holds. */
abstract class RestitchMojo extends AbstractMojo {
    /** More arguments for restitch; in the property, joined by commas. */
    @Parameter(property = "restitch.args")
    private List<String> args = new ArrayList<>();

    @Parameter(property = "restitch.skip")
    boolean skip;

    @Parameter(defaultValue = "${project.basedir}", readonly = true)
    File basedir;

    /** Returns whether findings are left. */
    boolean run(String command, File path) throws MojoExecutionException {
        try {
            Path folder = Files.createTempDirectory("restitch-maven");
            Path program = folder.resolve(isWindows() ? "restitch.exe" : "restitch");
            try {
                extract(program);
                List<String> line = new ArrayList<>(Arrays.asList(program.toString(), command, path.getPath()));
                line.addAll(args);
                int status = new ProcessBuilder(line).directory(basedir).inheritIO().start().waitFor();
                if (status != 0 && status != 1) {
                    throw new MojoExecutionException("restitch failed with status " + status + "; see its message above");
                }
                return status == 1;
            } finally {
                Files.deleteIfExists(program);
                Files.delete(folder);
            }
        } catch (IOException e) {
            throw new MojoExecutionException("cannot run restitch", e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new MojoExecutionException("interrupted", e);
        }
    }

    private static void extract(Path program) throws IOException, MojoExecutionException {
        String system = isWindows() ? "Windows" : System.getProperty("os.name").startsWith("Mac") ? "macOS" : "Linux";
        String architecture = System.getProperty("os.arch").replaceAll("amd64|x86_64", "X64").replace("aarch64", "ARM64");
        String platform = system + "-" + architecture;
        try (InputStream binary = RestitchMojo.class.getResourceAsStream("/bin/" + platform + "/" + program.getFileName())) {
            if (binary == null) {
                throw new MojoExecutionException("this plugin holds no restitch for " + platform);
            }
            Files.copy(binary, program);
        }
        if (!program.toFile().setExecutable(true)) {
            throw new IOException("cannot make " + program + " executable");
        }
    }

    private static boolean isWindows() {
        return System.getProperty("os.name").startsWith("Windows");
    }
}
