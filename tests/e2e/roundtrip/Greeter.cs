using System;
using System.IO;

static class Greeter
{
    static ReadOnlySpan<byte> Odd => new byte[] { 1, 2, 3 };

    // The runtime reads these in place, and throws if they are misaligned.
    static ReadOnlySpan<long> Wide => new long[] { 5, 7, long.MaxValue };

    static void Main()
    {
        try
        {
            var greeting = typeof(Greeter).Assembly.GetManifestResourceStream("greeting.txt");
            Console.WriteLine($"{new StreamReader(greeting).ReadToEnd()} {Odd[2]} {Wide[2]}");
        }
        finally
        {
            Console.WriteLine("done");
        }
    }
}
