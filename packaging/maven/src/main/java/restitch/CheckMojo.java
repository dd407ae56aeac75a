package restitch;

import java.io.File;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;

/** Lists the findings in a module's main sources. */
@Mojo(name = "check", defaultPhase = LifecyclePhase.VERIFY, threadSafe = true)
public final class CheckMojo extends RestitchMojo {
    @Parameter(property = "restitch.failOnFindings", defaultValue = "true")
    private boolean failOnFindings;

    @Parameter(defaultValue = "${project.build.sourceDirectory}", readonly = true)
    private File sources;

    @Override
    public void execute() throws MojoExecutionException, MojoFailureException {
        if (!skip && sources.isDirectory() && run("check", sources) && failOnFindings) {
            throw new MojoFailureException("restitch has findings; `mvn restitch:fix` prints patches");
        }
    }
}
