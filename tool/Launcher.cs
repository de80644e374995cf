// A dotnet tool must start with managed code. This runs the binary for the machine, which lies beside it.

using System;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Runtime.InteropServices;

string system = OperatingSystem.IsWindows() ? "win" : OperatingSystem.IsMacOS() ? "osx" : "linux";
string host = $"{system}-{RuntimeInformation.OSArchitecture.ToString().ToLowerInvariant()}";
string binary = Path.Combine(AppContext.BaseDirectory, "native", host, system == "win" ? "ilweave.exe" : "ilweave");

// The binary gets Ctrl-C too, and decides when to end.
Console.CancelKeyPress += (_, pressed) => pressed.Cancel = true;
try
{
    // NuGet does not promise that a restored file may be run.
    const int MayRun = 1, Runnable = 0b111_101_101;
    if (system != "win" && access(binary, MayRun) != 0)
        chmod(binary, Runnable);

    using Process process = Process.Start(binary, args);
    process.WaitForExit();
    return process.ExitCode;
}
catch (Win32Exception error)
{
    Console.Error.WriteLine($"error: cannot run ilweave for {host}: {error.Message}");
    return 2;
}

[DllImport("libc")]
static extern int access(string path, int mode);

[DllImport("libc")]
static extern int chmod(string path, int mode);
