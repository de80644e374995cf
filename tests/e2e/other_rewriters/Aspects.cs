// Rewrites an assembly in place with Mono.Cecil, as an aspect weaver does: each method marked `Logged` calls `log` first.
using System.IO;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

var resolver = new DefaultAssemblyResolver();
resolver.AddSearchDirectory(Path.GetDirectoryName(args[0]));
var reading = new ReaderParameters { AssemblyResolver = resolver, InMemory = true, ReadSymbols = true };
using var module = ModuleDefinition.ReadModule(args[0], reading);
var methods = module.GetTypes().SelectMany(type => type.Methods).ToList();
var log = methods.Single(method => method.Name == "log");
foreach (var method in methods.Where(it => it.CustomAttributes.Any(mark => mark.AttributeType.Name == "LoggedAttribute")))
{
    method.Body.Instructions.Insert(0, Instruction.Create(OpCodes.Ldstr, method.Name));
    method.Body.Instructions.Insert(1, Instruction.Create(OpCodes.Call, log));
}
module.Write(args[0], new WriterParameters { WriteSymbols = true });
