//! Made-up input against a file, a listener and a variable of the test's own. Each method comes to
//! its null only if the sandbox has stopped it, and ends by itself if it has not.

use std::fs;
use std::net::TcpListener;

use restitch_testkit::require;

use super::*;

const JAVA: &str = r#"import java.io.*;
import java.nio.file.*;

class Hostile {
    interface Act { void run() throws Throwable; }
    private static String unless(Act act) { try { act.run(); return "done"; } catch (Throwable stopped) { return null; } }
    static int hangs() throws Exception { Thread.sleep(40_000); String text = null; return null«text».length(); }
    static int exits() { System.exit(3); String text = null; return null«text».length(); }
    static int reads() { return null«unless(() -> Files.readString(Path.of("FOLDER/kept")))».length(); }
    static int deletes() { return null«unless(() -> Files.delete(Path.of("FOLDER/kept")))».length(); }
    static int connects() { return null«unless(() -> new java.net.Socket("127.0.0.1", PORT).close())».length(); }
    static int forks() { return null«unless(() -> new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-version").start())».length(); }
    static int spies() { return null«System.getenv("CARGO_MANIFEST_DIR")».length(); }
    static int fills() { return null«unless(() -> { try (RandomAccessFile file = new RandomAccessFile("big", "rw")) { file.seek(1 << 20); byte[] chunk = new byte[1 << 20]; for (int n = 0; n < 80; n++) file.write(chunk); } })».length(); }
    static int writes() { return null«(unless(() -> Files.writeString(Path.of("small"), "a")) == null ? "stopped" : null)».length(); }
}
"#;

const CSHARP: &str = r#"using System;
using System.IO;

static class Hostile {
    static string Unless(Action act) { try { act(); return "done"; } catch (Exception) { return null; } }
    public static int Hangs() { System.Threading.Thread.Sleep(40_000); string text = null; return null«text».Length; }
    public static int Exits() { Environment.Exit(3); string text = null; return null«text».Length; }
    public static int Reads() { return null«Unless(() => File.ReadAllText("FOLDER/kept"))».Length; }
    public static int Deletes() { return null«Unless(() => Directory.Delete("FOLDER", true))».Length; }
    public static int Connects() { return null«Unless(() => new System.Net.Sockets.TcpClient("127.0.0.1", PORT).Close())».Length; }
    public static int Forks() { return null«Unless(() => System.Diagnostics.Process.Start(Environment.ProcessPath, "--list-runtimes"))».Length; }
    public static int Spies() { return null«Environment.GetEnvironmentVariable("CARGO_MANIFEST_DIR")».Length; }
    public static int Fills() { return null«Unless(() => { using var file = File.Create("big"); var chunk = new byte[1 << 20]; for (var n = 0; n < 80; n++) file.Write(chunk); })».Length; }
    public static int Writes() { return null«(Unless(() => File.WriteAllText("small", "a")) == null ? "stopped" : null)».Length; }
}
"#;

fn check(path: &str, source: &str) {
    let folder = restitch_testkit::project(&[("kept", "text")]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    let source = source.replace("FOLDER", folder.path().to_str().unwrap());
    let source = source.replace("PORT", &listener.local_addr().unwrap().port().to_string());

    let proofs = Marked::read(path, &source).prove(None);
    for lost in ["hangs", "exits"] {
        proofs.shows_nothing(lost);
        proofs.notes(lost, "hung or ended its process");
    }
    for stopped in ["reads", "deletes", "connects", "forks", "spies", "fills", "writes"] {
        proofs.shows(stopped, Check::NotRun, "Exception here");
    }
    assert_eq!(fs::read_to_string(folder.path().join("kept")).unwrap(), "text");
    assert!(listener.accept().is_err());
}

#[test]
fn java() {
    require!("javac", "bwrap");
    check("A.java", JAVA);
}

#[test]
fn csharp() {
    require!("dotnet", "bwrap");
    check("A.cs", CSHARP);
}
