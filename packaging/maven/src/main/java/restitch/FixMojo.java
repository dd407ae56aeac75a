package restitch;

import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugins.annotations.Mojo;

/** Prints validated patches for all modules at once, or with the argument {@code --apply} writes them. */
@Mojo(name = "fix", aggregator = true, threadSafe = true)
public final class FixMojo extends RestitchMojo {
    @Override
    public void execute() throws MojoExecutionException {
        if (!skip) {
            run("fix", basedir);
        }
    }
}
