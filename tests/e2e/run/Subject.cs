// A program that misbehaves on request. With CHANGED defined, `Tuning.Step` and every method that names it differ.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

public static class Tuning
{
#if CHANGED
    public const int Step = 43;
#else
    public const int Step = 42;
#endif
    public static int Answer() => Step;
}

static class Program
{
    static int Main(string[] args)
    {
        bool changed = Tuning.Answer() != 42;
        switch (args.Length > 0 ? args[0] : "")
        {
            case "answer": Console.WriteLine("the answer is"); Console.WriteLine(Tuning.Answer()); break;
            case "complain": Console.Error.WriteLine(Tuning.Answer()); break;
            case "status": return Tuning.Answer();
            case "fail-if-changed": return changed ? 1 : 0;
            case "hang-if-changed": Thread.Sleep(changed ? Timeout.Infinite : 0); break;
            case "random": Console.WriteLine($"id {Guid.NewGuid()}"); break;
            case "where": Console.WriteLine(AppContext.BaseDirectory); break;
            case "throw": Descend(changed ? 1 : 3); break;
            case "log": File.AppendAllText(args[1], $"{Tuning.Answer()} {Console.In.ReadToEnd()} {string.Join('|', args[2..])}\n"); break;
        }
        return 0;
    }

    static int Descend(int depth) => depth == 0 ? throw new InvalidOperationException("on purpose") : Descend(depth - 1) + 1;
}

// Initialisers that leave a trace, which compiling their neighbours must not set off.
static class Initialisers
{
    static readonly object Shared = Trace("type", Tuning.Step);

    static Initialisers() { }

    [ModuleInitializer]
    internal static void OnLoad() => Trace("module", 0);

    static object Trace(string what, int _)
    {
        if (Environment.GetEnvironmentVariable("SUBJECT_TRACE") is string path)
            File.AppendAllText(path, what + "\n");
        return what;
    }

    static int Uses() => Shared.GetHashCode() + Tuning.Step;
}

interface IShape<T> { int Sides(T hint) => Tuning.Step; }

interface IUnused { }

struct Square : IShape<string> { public int Sides(string hint) => Tuning.Step; }

class Box<T> where T : IComparable<T>
{
    public Box() => GC.KeepAlive(Tuning.Step);

    public virtual int Weigh(T item) => item.CompareTo(item) + Tuning.Step;

    public virtual int Pair<U>(T item, U other) where U : class, new() => new U().GetHashCode() + Tuning.Step;
}

class Plain
{
    public virtual int Virtual() => Tuning.Step;

    static int Fold<T, E>(E items) where E : struct, IEnumerator<T> => items.MoveNext() ? Tuning.Step : 0;

    static int Measure<S>(S shape) where S : struct, IShape<string> => shape.Sides("") + Tuning.Step;

    static int Impossible<S>() where S : struct, IUnused => Tuning.Step;

    static int Overload(int x) => x + Tuning.Step;

    static int Overload(string x) => x.Length;

    static int Guarded(int x)
    {
        try
        {
            switch (x)
            {
                case 0: return int.Parse("one\ntwo \u001b[31m");
                case 1: return 10;
                case 2: return Tuning.Step;
            }
        }
        catch (FormatException error) when (error.Data.Count == 0) { return -1; }
        catch (OverflowException) { return -2; }
        finally { GC.KeepAlive(1.5); }
        return x;
    }

#if CHANGED
    static string Added() => "a string that moves the others";
#else
    static long Removed() => Environment.TickCount64;
#endif

    static string Same(List<int> items) => items.Count > 0 ? string.Concat("same", items[0].ToString()) : typeof(Plain).Name;
}
