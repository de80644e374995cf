// Checks a woven PDB against its assembly, the Portable PDB specification and the PDB from before.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Security.Cryptography;
using static Inspector;

sealed class Symbols
{
    static readonly Guid AsyncStepping = new("54FD2AC5-E925-401A-9C2A-F94F171072F8"), HoistedScopes = new("6DA9A61E-F8C7-4874-BE62-68BC5630DF71");
    static readonly Dictionary<short, OpCode> OpCodesByValue =
        typeof(OpCodes).GetFields().Select(field => (OpCode)field.GetValue(null)).ToDictionary(code => code.Value);

    readonly PEReader pe;
    readonly MetadataReader code, pdb;
    readonly MetadataReaderProvider provider;
    readonly string pdbPath;

    Symbols(string path)
    {
        pe = Open(path);
        code = pe.GetMetadataReader();
        // The call with which the runtime finds symbols for a stack trace.
        Require(pe.TryOpenAssociatedPortablePdb(path, name => File.Exists(name) ? File.OpenRead(name) : null, out provider, out pdbPath), $"{path} finds no PDB");
        pdb = provider.GetMetadataReader();
    }

    public static void Compare(string beforePath, string afterPath)
    {
        Symbols before = new(beforePath), after = new(afterPath);
        after.CheckIdentity();
        Require((before.pdbPath == null) == (after.pdbPath == null), "the PDB moved in or out of the assembly");
        Require(after.pdb.MethodDebugInformation.Count == after.code.MethodDefinitions.Count, "not one debug row for each method");
        Require(before.pdb.DebugMetadataHeader.EntryPoint == after.pdb.DebugMetadataHeader.EntryPoint, "entry point");
        Require(before.Shared().SequenceEqual(after.Shared()), "documents, imports or records of the module differ");

        var known = before.pdb.MethodDebugInformation.SelectMany(row => before.Points(row.ToDefinitionHandle())).Select(Span).ToHashSet();
        int changed = 0, variables = 0;
        foreach (var method in after.code.MethodDefinitions)
        {
            bool isOld = MetadataTokens.GetRowNumber(method) <= before.code.MethodDefinitions.Count;
            if (isOld && before.Body(method).SequenceEqual(after.Body(method)))
            {
                Require(before.Describe(method) == after.Describe(method), $"the symbols of untouched {after.Name(method)} differ");
                continue;
            }
            changed++;
            after.CheckOffsets(method);
            Require(after.Points(method).All(point => point.IsHidden || known.Contains(Span(point))), $"{after.Name(method)} has a new source span");
            variables += after.pdb.GetLocalScopes(method).Sum(scope => after.pdb.GetLocalScope(scope).GetLocalVariables().Count);
        }
        Console.WriteLine($"changed={changed}\nvariables={variables}\nembedded={after.pdbPath == null}");
        Console.WriteLine($"records={string.Join(",", after.pdb.CustomDebugInformation.Select(row => after.pdb.GetGuid(after.pdb.GetCustomDebugInformation(row).Kind)).Distinct())}");
        foreach (var table in new[] { TableIndex.MethodDebugInformation, TableIndex.LocalScope, TableIndex.CustomDebugInformation })
            Console.WriteLine($"{table}={after.pdb.GetTableRowSize(table)}");
    }

    static (DocumentHandle, int, int, int, int) Span(SequencePoint p) => (p.Document, p.StartLine, p.StartColumn, p.EndLine, p.EndColumn);

    string Name(MethodDefinitionHandle method) => $"{code.GetString(code.GetMethodDefinition(method).Name)} ({MetadataTokens.GetToken(method):x})";

    string Hex(BlobHandle blob) => Convert.ToHexString(pdb.GetBlobBytes(blob));

    SequencePoint[] Points(MethodDefinitionHandle method) => pdb.GetMethodDebugInformation(method).GetSequencePoints().ToArray();

    MethodBodyBlock Block(MethodDefinitionHandle method) => code.GetMethodDefinition(method).RelativeVirtualAddress is int rva and not 0 ? pe.GetMethodBody(rva) : null;

    byte[] Body(MethodDefinitionHandle method) => Block(method)?.GetILBytes() ?? [];

    IEnumerable<CustomDebugInformation> Records(EntityHandle owner) => pdb.GetCustomDebugInformation(owner).Select(pdb.GetCustomDebugInformation);

    string RecordText(EntityHandle owner) => string.Concat(Records(owner).Select(record => $"[{pdb.GetGuid(record.Kind)} {Hex(record.Value)}]"));

    // The checksum is the hash of the PDB with its id zeroed.
    unsafe void CheckIdentity()
    {
        byte[] bytes = new ReadOnlySpan<byte>(pdb.MetadataPointer, pdb.MetadataLength).ToArray();
        Array.Clear(bytes, pdb.DebugMetadataHeader.IdStartOffset, 20);
        var entries = pe.ReadDebugDirectory();
        var checksum = pe.ReadPdbChecksumDebugDirectoryData(entries.Single(entry => entry.Type == DebugDirectoryEntryType.PdbChecksum));
        Require(checksum.AlgorithmName == "SHA256" && checksum.Checksum.SequenceEqual(SHA256.HashData(bytes)), "the PDB checksum is wrong");
        var view = entries.Single(entry => entry.Type == DebugDirectoryEntryType.CodeView);
        Require(new BlobContentId(pdb.DebugMetadataHeader.Id) == new BlobContentId(pe.ReadCodeViewDebugDirectoryData(view).Guid, view.Stamp), "the PDB id is wrong");
    }

    IEnumerable<string> Shared()
    {
        yield return RecordText(EntityHandle.ModuleDefinition);
        foreach (var handle in pdb.Documents)
        {
            var document = pdb.GetDocument(handle);
            yield return $"{pdb.GetString(document.Name)} {Hex(document.Hash)} {pdb.GetGuid(document.Language)} {RecordText(handle)}";
        }
        foreach (var scope in pdb.ImportScopes.Select(pdb.GetImportScope))
            yield return $"{MetadataTokens.GetRowNumber(scope.Parent)} {Hex(scope.ImportsBlob)}";
    }

    string Describe(MethodDefinitionHandle method)
    {
        var parts = Points(method).Select(p => $"{p.Offset} {MetadataTokens.GetRowNumber(p.Document)} {p.StartLine} {p.StartColumn} {p.EndLine} {p.EndColumn}").ToList();
        foreach (var scope in pdb.GetLocalScopes(method).Select(pdb.GetLocalScope))
        {
            parts.Add($"{scope.StartOffset}+{scope.Length} {MetadataTokens.GetRowNumber(scope.ImportScope)}");
            parts.AddRange(scope.GetLocalVariables().Select(v => $"{pdb.GetString(pdb.GetLocalVariable(v).Name)} {pdb.GetLocalVariable(v).Index} {RecordText(v)}"));
            parts.AddRange(scope.GetLocalConstants().Select(c => $"{pdb.GetString(pdb.GetLocalConstant(c).Name)} {Hex(pdb.GetLocalConstant(c).Signature)} {RecordText(c)}"));
        }
        int kickoff = MetadataTokens.GetRowNumber(pdb.GetMethodDebugInformation(method).GetStateMachineKickoffMethod());
        return $"{string.Join(";", parts)} {kickoff} {RecordText(method)}";
    }

    void CheckOffsets(MethodDefinitionHandle method)
    {
        byte[] body = Body(method);
        var starts = InstructionStarts(body);
        void AtInstruction(int offset, string what) => Require(starts.Contains(offset), $"{what} of {Name(method)} is at {offset}, where no instruction starts");
        void AtBoundary(int offset, string what) { if (offset != body.Length) AtInstruction(offset, what); }

        var points = Points(method);
        foreach (var point in points) AtInstruction(point.Offset, "a sequence point");
        var signature = Block(method)?.LocalSignature ?? default;
        Require(points.Length == 0 || pdb.GetMethodDebugInformation(method).LocalSignature == signature, $"stale local signature in {Name(method)}");

        int locals = 0;
        if (!signature.IsNil)
        {
            var reader = code.GetBlobReader(code.GetStandaloneSignature(signature).Signature);
            reader.ReadSignatureHeader();
            locals = reader.ReadCompressedInteger();
        }
        var open = new Stack<LocalScope>();
        foreach (var scope in pdb.GetLocalScopes(method).Select(pdb.GetLocalScope))
        {
            AtInstruction(scope.StartOffset, "a scope");
            AtBoundary(scope.EndOffset, "the end of a scope");
            while (open.Count > 0 && open.Peek().EndOffset <= scope.StartOffset) open.Pop();
            Require(scope.Length > 0 && open.All(outer => outer.StartOffset <= scope.StartOffset && scope.EndOffset <= outer.EndOffset), $"the scopes of {Name(method)} do not nest");
            Require(scope.GetLocalVariables().All(variable => pdb.GetLocalVariable(variable).Index < locals), $"a variable of {Name(method)} has no local");
            open.Push(scope);
        }

        foreach (var record in Records(method))
        {
            var reader = pdb.GetBlobReader(record.Value);
            if (pdb.GetGuid(record.Kind) == AsyncStepping)
            {
                if (reader.ReadInt32() is int handler and not 0) AtInstruction(handler - 1, "the catch handler");
                for (; reader.RemainingBytes > 0; reader.ReadCompressedInteger())
                {
                    AtInstruction(reader.ReadInt32(), "a yield");
                    AtInstruction(reader.ReadInt32(), "a resumption");
                }
            }
            while (pdb.GetGuid(record.Kind) == HoistedScopes && reader.RemainingBytes > 0)
            {
                int start = reader.ReadInt32();
                AtBoundary(start, "a hoisted scope");
                AtBoundary(start + reader.ReadInt32(), "the end of a hoisted scope");
            }
        }
    }

    static HashSet<int> InstructionStarts(byte[] body)
    {
        var starts = new HashSet<int>();
        for (int at = 0; at < body.Length;)
        {
            starts.Add(at);
            var opCode = OpCodesByValue[body[at] == 0xfe ? (short)(0xfe00 | body[at + 1]) : body[at]];
            at += opCode.Size;
            at += opCode.OperandType switch
            {
                OperandType.InlineNone => 0,
                OperandType.ShortInlineBrTarget or OperandType.ShortInlineI or OperandType.ShortInlineVar => 1,
                OperandType.InlineVar => 2,
                OperandType.InlineI8 or OperandType.InlineR => 8,
                OperandType.InlineSwitch => 4 + 4 * BitConverter.ToInt32(body, at),
                _ => 4,
            };
        }
        return starts;
    }
}
