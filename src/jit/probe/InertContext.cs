// Loads a program's assemblies so that none of their code runs.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;

sealed class InertContext : AssemblyLoadContext
{
    readonly Dictionary<string, string> platform = new(StringComparer.OrdinalIgnoreCase);
    readonly AssemblyDependencyResolver resolver;
    readonly string[] places;

    public InertContext(string app, string[] references)
    {
        foreach (string path in ((string)AppContext.GetData("TRUSTED_PLATFORM_ASSEMBLIES")).Split(Path.PathSeparator))
            platform[Path.GetFileNameWithoutExtension(path)] = path;
        resolver = new AssemblyDependencyResolver(app);
        places = references;
    }

    protected override Assembly Load(AssemblyName name)
    {
        if (platform.TryGetValue(name.Name, out string own) && AssemblyName.GetAssemblyName(own).Version >= name.Version)
            return null;
        string path = places
            .Select(place => Directory.Exists(place) ? Path.Combine(place, name.Name + ".dll") : place)
            .Prepend(resolver.ResolveAssemblyToPath(name))
            .FirstOrDefault(file =>
                File.Exists(file) && Path.GetFileNameWithoutExtension(file).Equals(name.Name, StringComparison.OrdinalIgnoreCase));
        return path == null ? null : LoadInert(path);
    }

    // Edits a copy in memory; method bodies stay as they are.
    public Assembly LoadInert(string path)
    {
        byte[] image = File.ReadAllBytes(path);
        using (var pe = new PEReader(new MemoryStream(image), PEStreamOptions.PrefetchMetadata))
        {
            Span<byte> metadata = image.AsSpan(pe.PEHeaders.MetadataStartOffset);
            MetadataReader reader = pe.GetMetadataReader();
            DisarmInitialisers(reader, metadata);
            HideConstants(reader, metadata);
            AllowOptimising(reader, metadata);
        }
        return LoadFromStream(new MemoryStream(image));
    }

    // Compiling a method can run its type's and its module's initialisers, and in F# those can be the whole program.
    // As an ordinary method named `cctor`, an initialiser can be compiled and is never called.
    static void DisarmInitialisers(MetadataReader reader, Span<byte> metadata)
    {
        const int FlagsColumn = 6, NameColumn = 8;
        foreach (MethodDefinitionHandle handle in reader.MethodDefinitions)
        {
            if (!reader.StringComparer.Equals(reader.GetMethodDefinition(handle).Name, ".cctor"))
                continue;
            Span<byte> row = Row(reader, metadata, TableIndex.MethodDef, handle);
            ClearFlags(row[FlagsColumn..], (int)(MethodAttributes.SpecialName | MethodAttributes.RTSpecialName));
            // Adds one to the name's little-endian heap offset, whatever its width.
            for (int at = NameColumn; ++row[at] == 0; at++) { }
        }
    }

    // The JIT would take a read-only static that nothing initialised for a constant zero, and drop the code behind it.
    static void HideConstants(MetadataReader reader, Span<byte> metadata)
    {
        foreach (FieldDefinitionHandle handle in reader.FieldDefinitions)
        {
            FieldAttributes flags = reader.GetFieldDefinition(handle).Attributes;
            if (flags.HasFlag(FieldAttributes.Static) && !flags.HasFlag(FieldAttributes.HasFieldRVA))
                ClearFlags(Row(reader, metadata, TableIndex.Field, handle), (int)FieldAttributes.InitOnly);
        }
    }

    // A Debug build's DebuggableAttribute switches the optimiser off.
    static void AllowOptimising(MetadataReader reader, Span<byte> metadata)
    {
        // The value follows a one-byte length and a two-byte prolog.
        const int ValueOffset = 3;
        foreach (CustomAttribute attribute in reader.GetAssemblyDefinition().GetCustomAttributes().Select(reader.GetCustomAttribute))
        {
            if (attribute.Constructor.Kind == HandleKind.MemberReference
                && reader.GetMemberReference((MemberReferenceHandle)attribute.Constructor).Parent is { Kind: HandleKind.TypeReference } type
                && reader.StringComparer.Equals(reader.GetTypeReference((TypeReferenceHandle)type).Name, "DebuggableAttribute"))
            {
                int blob = reader.GetHeapMetadataOffset(HeapIndex.Blob) + reader.GetHeapOffset(attribute.Value);
                ClearFlags(metadata[(blob + ValueOffset)..], (int)System.Diagnostics.DebuggableAttribute.DebuggingModes.DisableOptimizations);
            }
        }
    }

    static Span<byte> Row(MetadataReader reader, Span<byte> metadata, TableIndex table, EntityHandle handle) =>
        metadata[(reader.GetTableMetadataOffset(table) + (reader.GetRowNumber(handle) - 1) * reader.GetTableRowSize(table))..];

    static void ClearFlags(Span<byte> column, int flags)
    {
        column[0] &= (byte)~flags;
        column[1] &= (byte)~(flags >> 8);
    }
}
