//! Names the usual reasons why an untouched project does not build, and what to try.

use crate::process::Output;

const OLD_SOURCE_LEVEL: &str = "The project declares a Java version that this JDK no longer \
    compiles. Point JAVA_HOME at an older JDK, or raise the version in the scratch copy only; for \
    Maven: --build-command \"find . -name pom.xml -exec perl -pi -e \
    's/(source|target|release)>\\K(1\\.)?[5-7]</8</g' {} + && mvn -B test-compile\"";

/// Signs in the output, and the advice that they call for. The first match wins.
const KNOWN: &[(&[&str], &str)] = &[
    (
        &["is no longer supported. Use ", "release version 6 not", "release version 7 not"],
        OLD_SOURCE_LEVEL,
    ),
    (
        &["invalid target release", "invalid source release", "error: release version"],
        "The project needs a newer JDK than this one. Point JAVA_HOME at it.",
    ),
    (
        &["unmappable character"],
        "Some sources are not in the encoding that the compiler assumes. Name theirs; for Maven: \
         --build-command \"mvn -B -Dencoding=ISO-8859-1 test-compile\"",
    ),
    (
        &["Unsupported class file major version"],
        "The build tool or a plugin is too old for this JDK. Point JAVA_HOME at an older one.",
    ),
    (
        &["A compatible .NET SDK was not found", "NETSDK1045"],
        "The project or its global.json asks for a .NET SDK that is not installed. Install it; \
         `dotnet --list-sdks` shows those that are.",
    ),
    (
        &[
            "MSB3644",
            "NETSDK1100",
            "NETSDK1147",
            "NETStandard.Library",
            "ReferenceAssemblies",
            ".App.Ref",
        ],
        "The project targets a framework that is not installed and could not be fetched. Install \
         it.",
    ),
    (
        &["NU1301", "NU1101", "NU1100"],
        "NuGet could not fetch a package or a target framework. Check that `dotnet restore` works; \
         feeds that need GITHUB_TOKEN or the like need it under a name and value of their own.",
    ),
    (
        &["could not be resolved", "Could not resolve", "Non-resolvable", "Could not transfer"],
        "A dependency or plugin could not be fetched. Build the project once yourself, so that it \
         is in the local cache.",
    ),
    (
        &["was not found: install", "not found\n", "JAVA_HOME"],
        "A program is missing; `restitch doctor` lists what is installed.",
    ),
];

const GENERAL: &str = "Name the command that builds it with --build-command, or pass \
                       --validate analysis to do without a build.";

pub(crate) fn for_failed_build(output: &Output) -> String {
    if output.timed_out {
        return "Raise the time limit, or name a quicker command with --build-command.".to_owned();
    }
    let text = output.text() + "\n";
    let known = KNOWN.iter().find(|(signs, _)| signs.iter().any(|sign| text.contains(sign)));
    known.map_or(GENERAL, |(_, advice)| advice).to_owned()
}
