// Reads an assembly with Mono.Cecil's defaults and writes it again, as a weaver that changes nothing would.
using System.IO;
using Mono.Cecil;

var resolver = new DefaultAssemblyResolver();
resolver.AddSearchDirectory(Path.GetDirectoryName(args[0]));
using var module = ModuleDefinition.ReadModule(args[0], new ReaderParameters { AssemblyResolver = resolver });
// Cecil writes a ReadyToRun image only once it is called plain IL.
module.Attributes = module.Attributes & ~ModuleAttributes.ILLibrary | ModuleAttributes.ILOnly;
module.Architecture = TargetArchitecture.I386;
module.Write(args[1]);
