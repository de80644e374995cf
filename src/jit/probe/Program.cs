// Puts methods through the JIT without running them, saying where it is so that a crash can be blamed on one.
//
// Arguments: check|list ASSEMBLY APP TOKENS-FILE REFERENCE...
// Each line of output is a word, a tab and a text; src/jit/mod.rs reads them. This must compile for .NET 6.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text;

static class Program
{
    static readonly StreamWriter Output = new(Console.OpenStandardOutput(), new UTF8Encoding(false)) { AutoFlush = true };

    static void Main(string[] args)
    {
        bool listing = args[0] == "list";
        Say("runtime", Environment.Version.ToString());
        Module module;
        try
        {
            module = new InertContext(args[2], args[4..]).LoadInert(args[1]).ManifestModule;
        }
        catch (Exception error)
        {
            Say("unloadable", error.Message);
            return;
        }
        var instantiator = new Instantiator(module);
        foreach (string line in File.ReadLines(args[3]))
        {
            Say("begin", line);
            try
            {
                Compile(module.ResolveMethod(int.Parse(line)), instantiator, listing);
            }
            catch (FileNotFoundException error)
            {
                Say("missing", error.FileName?.Split(", Culture=")[0].Replace(", Version=", " "));
            }
            catch (Exception error)
            {
                Say("failed", $"{error.GetType().Name}: {error.Message}");
            }
        }
    }

    static void Compile(MethodBase method, Instantiator instantiator, bool listing)
    {
        List<Type[]> instantiations = instantiator.For(method);
        foreach (Type[] arguments in instantiations)
        {
            Say("with", string.Join<Type>(", ", arguments));
            MethodBase closed = Instantiator.Close(method, arguments);
            RuntimeTypeHandle[] handles = Array.ConvertAll(arguments, argument => argument.TypeHandle);
            // From .NET 9 on, a virtual method that has no entry point yet is silently not compiled.
            closed.MethodHandle.GetFunctionPointer();
            if (listing)
                MarkListing(method.MetadataToken);
            RuntimeHelpers.PrepareMethod(closed.MethodHandle, handles);
            if (listing)
                break;
        }
        Say(instantiations.Count > 0 ? "compiled" : "uninstantiable", "");
    }

    // The JIT's listing spells names its own way, so a method compiled just before shows which token comes next.
    static void MarkListing(int token)
    {
        var marker = new DynamicMethod($"ilweave_marker_{token}", null, null);
        marker.GetILGenerator().Emit(OpCodes.Ret);
        marker.CreateDelegate<Action>()();
    }

    static void Say(string word, string text) => Output.Write($"{word}\t{text?.ReplaceLineEndings(" ")}\n");
}
