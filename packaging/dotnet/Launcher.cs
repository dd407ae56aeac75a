// Runs the binary for this platform, with the same arguments, streams and exit code.

using System.Diagnostics;
using System.Runtime.InteropServices;

string system = OperatingSystem.IsWindows() ? "Windows" : OperatingSystem.IsMacOS() ? "macOS" : "Linux";
string platform = $"{system}-{RuntimeInformation.OSArchitecture.ToString().ToUpperInvariant()}";
string name = OperatingSystem.IsWindows() ? "restitch.exe" : "restitch";
string program = Path.Combine(AppContext.BaseDirectory, "bin", platform, name);
if (!File.Exists(program))
{
    Console.Error.WriteLine($"error: this package holds no restitch for {platform}; build one with cargo");
    return 2;
}

// A package keeps no permissions.
if (!OperatingSystem.IsWindows() && !File.GetUnixFileMode(program).HasFlag(UnixFileMode.UserExecute))
{
    const UnixFileMode execute = UnixFileMode.UserExecute | UnixFileMode.GroupExecute | UnixFileMode.OtherExecute;
    File.SetUnixFileMode(program, File.GetUnixFileMode(program) | execute);
}

// Ctrl-C reaches the binary too, which has a scratch copy to remove before it ends.
Console.CancelKeyPress += (_, press) => press.Cancel = true;
using Process process = Process.Start(program, args);
process.WaitForExit();
return process.ExitCode;
