// An independent reader of what ilweave writes, on System.Reflection.Metadata.
//
//   same LIST             each line of LIST is BEFORE<tab>AFTER; both hold the same rows, bodies and resources
//                         AFTER is empty for a file that was refused, which must be native, mixed-mode or a reference
//   key FILE BITS         writes a new strong-name key pair
//   grown BEFORE AFTER    AFTER starts with the rows of BEFORE; prints its index widths
//   symbols BEFORE AFTER  the PDB of AFTER is sound and keeps what that of BEFORE had; prints counts
//   facts FILE            prints header fields
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.InteropServices;
using System.Security.Cryptography;

static class Inspector
{
    static int Main(string[] args)
    {
        switch (args[0])
        {
            case "same":
                int failures = 0;
                foreach (var pair in File.ReadLines(args[1]).Select(line => line.Split('\t')))
                {
                    try { if (pair[1] == "") Require(!IsWeavable(pair[0]), "refused for no reason"); else Same(pair[0], pair[1]); }
                    catch (Exception e) { failures++; Console.Error.WriteLine($"{pair[0]}: {e.Message}"); }
                }
                return failures == 0 ? 0 : 1;
            case "key":
                File.WriteAllBytes(args[1], new RSACryptoServiceProvider(int.Parse(args[2])).ExportCspBlob(true));
                return 0;
            case "grown":
                var grown = Open(args[2]).GetMetadataReader();
                Rows.Compare(Open(args[1]).GetMetadataReader(), grown, mayGrow: true);
                foreach (var table in Enum.GetValues<TableIndex>())
                    Console.WriteLine($"{table}={grown.GetTableRowSize(table)}");
                return 0;
            case "symbols":
                Symbols.Compare(args[1], args[2]);
                return 0;
            default:
                Facts(args[1]);
                return 0;
        }
    }

    public static PEReader Open(string path) => new(ImmutableCollectionsMarshal.AsImmutableArray(File.ReadAllBytes(path)));

    public static void Require(bool condition, string complaint)
    {
        if (!condition) throw new InvalidDataException(complaint);
    }

    static unsafe ReadOnlySpan<byte> At(PEReader pe, int rva, int size)
    {
        var block = pe.GetSectionData(rva);
        return new ReadOnlySpan<byte>(block.Pointer, block.Length)[..size];
    }

    static ReadOnlySpan<byte> At(PEReader pe, DirectoryEntry entry) => At(pe, entry.RelativeVirtualAddress, entry.Size);

    static bool IsWeavable(string path)
    {
        using var pe = Open(path);
        try { if (!pe.HasMetadata) return false; }
        catch (BadImageFormatException) { return false; }
        var (cli, reader) = (pe.PEHeaders.CorHeader, pe.GetMetadataReader());
        if (!cli.Flags.HasFlag(CorFlags.ILOnly) && cli.ManagedNativeHeaderDirectory.Size == 0) return false;
        StringHandle TypeName(EntityHandle constructor) => constructor.Kind == HandleKind.MethodDefinition
            ? reader.GetTypeDefinition(reader.GetMethodDefinition((MethodDefinitionHandle)constructor).GetDeclaringType()).Name
            : reader.GetTypeReference((TypeReferenceHandle)reader.GetMemberReference((MemberReferenceHandle)constructor).Parent).Name;
        return !reader.GetCustomAttributes(EntityHandle.AssemblyDefinition)
            .Any(attribute => reader.GetString(TypeName(reader.GetCustomAttribute(attribute).Constructor)) == "ReferenceAssemblyAttribute");
    }

    static void Same(string beforePath, string afterPath)
    {
        using PEReader before = Open(beforePath), after = Open(afterPath);
        MetadataReader a = before.GetMetadataReader(MetadataReaderOptions.None), b = after.GetMetadataReader(MetadataReaderOptions.None);
        Rows.Compare(a, b, mayGrow: false);
        Require(a.MetadataVersion == b.MetadataVersion, "metadata version");
        Require(a.GetGuid(a.GetModuleDefinition().Mvid) != b.GetGuid(b.GetModuleDefinition().Mvid), "the MVID stayed");

        foreach (var method in a.MethodDefinitions)
        {
            int x = a.GetMethodDefinition(method).RelativeVirtualAddress, y = b.GetMethodDefinition(method).RelativeVirtualAddress;
            Require((x == 0) == (y == 0), "a body came or went");
            if (x == 0) continue;
            int size = before.GetMethodBody(x).Size;
            Require(size == after.GetMethodBody(y).Size && At(before, x, size).SequenceEqual(At(after, y, size)), "a body differs");
            Require((At(after, y, 1)[0] & 3) == 2 || y % 4 == 0, "a fat body is misaligned");
        }
        foreach (var handle in a.FieldDefinitions)
        {
            int x = a.GetFieldDefinition(handle).GetRelativeVirtualAddress(), y = b.GetFieldDefinition(handle).GetRelativeVirtualAddress();
            if (x == 0 && y == 0) continue;
            int size = FieldSize(a, a.GetFieldDefinition(handle));
            Require(At(before, x, size).SequenceEqual(At(after, y, size)), "field data differs");
            Require(y % 8 == 0 || y % 8 == x % 8, "field data is misaligned");
            Require(IsWritable(before, x) == IsWritable(after, y) || before.PEHeaders.CorHeader.ManagedNativeHeaderDirectory.Size != 0, "field data changed its access");
        }

        CorHeader oldCli = before.PEHeaders.CorHeader, newCli = after.PEHeaders.CorHeader;
        Require(At(before, oldCli.ResourcesDirectory).SequenceEqual(At(after, newCli.ResourcesDirectory)), "managed resources differ");
        Require(Win32Resources(before).SequenceEqual(Win32Resources(after)), "Win32 resources differ");
        Require(oldCli.EntryPointTokenOrRelativeVirtualAddress == newCli.EntryPointTokenOrRelativeVirtualAddress, "entry point");
        Require(oldCli.StrongNameSignatureDirectory.Size == newCli.StrongNameSignatureDirectory.Size, "room for the signature");
        Require(newCli.ManagedNativeHeaderDirectory.Size == 0 && newCli.Flags.HasFlag(CorFlags.ILOnly), "native code stayed");
        if (oldCli.ManagedNativeHeaderDirectory.Size == 0)
            Require(Platform(before) == Platform(after), $"{Platform(before)} became {Platform(after)}");
        Require(after.ReadDebugDirectory().Length > 0, "no debug directory");
    }

    static bool IsWritable(PEReader pe, int rva) =>
        pe.PEHeaders.SectionHeaders[pe.PEHeaders.GetContainingSectionIndex(rva)].SectionCharacteristics.HasFlag(SectionCharacteristics.MemWrite);

    static int FieldSize(MetadataReader reader, FieldDefinition field)
    {
        var signature = reader.GetBlobReader(field.Signature);
        signature.ReadSignatureHeader();
        return signature.ReadSignatureTypeCode() switch
        {
            SignatureTypeCode.TypeHandle => reader.GetTypeDefinition((TypeDefinitionHandle)signature.ReadTypeHandle()).GetLayout().Size,
            SignatureTypeCode.Int64 or SignatureTypeCode.UInt64 or SignatureTypeCode.Double => 8,
            SignatureTypeCode.Int32 or SignatureTypeCode.UInt32 or SignatureTypeCode.Single => 4,
            SignatureTypeCode.Int16 or SignatureTypeCode.UInt16 or SignatureTypeCode.Char => 2,
            _ => 1,
        };
    }

    static List<string> Win32Resources(PEReader pe)
    {
        var found = new List<string>();
        var root = pe.PEHeaders.PEHeader.ResourceTableDirectory;
        int Int(int offset) => BitConverter.ToInt32(At(pe, root.RelativeVirtualAddress + offset, 4));
        void Walk(int table, string path)
        {
            int counts = Int(table + 12);
            for (int i = 0; i < (counts & 0xffff) + (counts >>> 16); i++)
            {
                int id = Int(table + 16 + 8 * i), target = Int(table + 20 + 8 * i), text = id & int.MaxValue;
                string name = id >= 0 ? $"{id}" : Convert.ToHexString(At(pe, root.RelativeVirtualAddress + text + 2, 2 * (Int(text) & 0xffff)));
                if (target < 0) Walk(target & int.MaxValue, $"{path}/{name}");
                else found.Add($"{path}/{name} {Int(target + 8)} {Convert.ToBase64String(At(pe, Int(target), Int(target + 4)))}");
            }
        }
        if (root.Size != 0) Walk(0, "");
        return found;
    }

    static string Platform(PEReader pe)
    {
        var (coff, header) = (pe.PEHeaders.CoffHeader, pe.PEHeaders.PEHeader);
        return $"{coff.Machine} {header.Magic} {coff.Characteristics} {header.Subsystem} {header.MajorSubsystemVersion} {header.DllCharacteristics} " +
            $"{header.ImageBase} {header.SizeOfStackReserve} {pe.PEHeaders.CorHeader.Flags & ~CorFlags.StrongNameSigned}";
    }

    static void Facts(string path)
    {
        using var pe = Open(path);
        var (headers, reader) = (pe.PEHeaders, pe.GetMetadataReader());
        var signature = At(pe, headers.CorHeader.StrongNameSignatureDirectory);
        Console.WriteLine($"machine={headers.CoffHeader.Machine}\nmagic={headers.PEHeader.Magic}\ndll={headers.IsDll}");
        Console.WriteLine($"flags={headers.CorHeader.Flags}\nstamp={headers.CoffHeader.TimeDateStamp}");
        Console.WriteLine($"mvid={reader.GetGuid(reader.GetModuleDefinition().Mvid)}");
        Console.WriteLine($"signature={(signature.IsEmpty ? "none" : signature.ContainsAnyExcept((byte)0) ? "full" : "blank")}");
        Console.WriteLine($"authenticode={headers.PEHeader.CertificateTableDirectory.Size != 0}");
        Console.WriteLine($"debug={string.Join(",", pe.ReadDebugDirectory().Select(entry => entry.Type))}");
        Console.WriteLine($"win32={Win32Resources(pe).Count}");

        byte[] file = File.ReadAllBytes(path);
        Array.Clear(file, headers.PEHeaderStartOffset + 64, 4);
        uint sum = 0;
        foreach (ushort word in MemoryMarshal.Cast<byte, ushort>(file)) { sum += word; sum = (sum & 0xffff) + (sum >> 16); }
        Console.WriteLine($"checksum={(headers.PEHeader.CheckSum == 0 ? "none" : headers.PEHeader.CheckSum == sum + file.Length ? "right" : "wrong")}");
    }
}
