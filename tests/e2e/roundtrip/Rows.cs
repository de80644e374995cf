// Compares two assemblies row by row through the typed accessors, so by what the rows mean and not by their bytes.
using System;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using static Inspector;
using static System.Reflection.Metadata.Ecma335.MetadataTokens;

sealed class Rows(MetadataReader r)
{
    HashCode hash;

    public static void Compare(MetadataReader before, MetadataReader after, bool mayGrow)
    {
        Rows a = new(before), b = new(after);
        foreach (var table in Enum.GetValues<TableIndex>())
        {
            int count = before.GetTableRowCount(table), now = after.GetTableRowCount(table);
            Require(mayGrow ? now >= count : now == count, $"{table} had {count} rows and has {now}");
            for (int row = 1; row <= count; row++)
                if (a.Digest(table, row) != b.Digest(table, row)) Require(false, $"{table} row {row} differs");
        }
        if (before.GetHeapSize(HeapIndex.UserString) == 0) return;
        for (var text = before.GetNextHandle(default(UserStringHandle)); !text.IsNil; text = before.GetNextHandle(text))
            Require(before.GetUserString(text) == after.GetUserString(text), "a string literal differs");
    }

    unsafe Rows With(BlobReader bytes) { hash.AddBytes(new ReadOnlySpan<byte>(bytes.StartPointer, bytes.Length)); return With(bytes.Length); }
    Rows With(StringHandle text) => With(r.GetBlobReader(text));
    Rows With(BlobHandle blob) => With(r.GetBlobReader(blob));
    Rows With(EntityHandle row) => With(GetToken(row));
    Rows With(long number) { hash.Add(number); return this; }
    Rows With(Version version) => With(version.GetHashCode());

    // Tables without a case, such as ClassLayout and MethodSemantics, are read through their owners.
    int Digest(TableIndex table, int n)
    {
        hash = default;
        switch (table)
        {
            case TableIndex.Module:
                With(r.GetModuleDefinition().Name).With(r.GetModuleDefinition().Generation); break;
            case TableIndex.TypeRef:
                { var x = r.GetTypeReference(TypeReferenceHandle(n)); With(x.ResolutionScope).With(x.Name).With(x.Namespace); break; }
            case TableIndex.TypeDef:
                {
                    var x = r.GetTypeDefinition(TypeDefinitionHandle(n));
                    With((long)x.Attributes).With(x.Name).With(x.Namespace).With(x.BaseType).With(x.GetDeclaringType());
                    With(x.GetLayout().Size).With(x.GetLayout().PackingSize);
                    foreach (var member in x.GetFields()) With(member);
                    foreach (var member in x.GetMethods()) With(member);
                    foreach (var member in x.GetProperties()) With(member);
                    foreach (var member in x.GetEvents()) With(member);
                    foreach (var member in x.GetInterfaceImplementations()) With(member);
                    break;
                }
            case TableIndex.Field:
                {
                    var x = r.GetFieldDefinition(FieldDefinitionHandle(n));
                    With((long)x.Attributes).With(x.Name).With(x.Signature).With(x.GetOffset()).With(x.GetMarshallingDescriptor());
                    break;
                }
            case TableIndex.MethodDef:
                {
                    var x = r.GetMethodDefinition(MethodDefinitionHandle(n));
                    With((long)x.Attributes).With((long)x.ImplAttributes).With(x.Name).With(x.Signature);
                    var import = x.GetImport();
                    With((long)import.Attributes).With(import.Name).With(import.Module);
                    foreach (var parameter in x.GetParameters()) With(parameter);
                    break;
                }
            case TableIndex.Param:
                { var x = r.GetParameter(ParameterHandle(n)); With((long)x.Attributes).With(x.SequenceNumber).With(x.Name).With(x.GetMarshallingDescriptor()); break; }
            case TableIndex.InterfaceImpl:
                With(r.GetInterfaceImplementation(InterfaceImplementationHandle(n)).Interface); break;
            case TableIndex.MemberRef:
                { var x = r.GetMemberReference(MemberReferenceHandle(n)); With(x.Parent).With(x.Name).With(x.Signature); break; }
            case TableIndex.Constant:
                { var x = r.GetConstant(ConstantHandle(n)); With((long)x.TypeCode).With(x.Parent).With(x.Value); break; }
            case TableIndex.CustomAttribute:
                { var x = r.GetCustomAttribute(CustomAttributeHandle(n)); With(x.Parent).With(x.Constructor).With(x.Value); break; }
            case TableIndex.DeclSecurity:
                { var x = r.GetDeclarativeSecurityAttribute(DeclarativeSecurityAttributeHandle(n)); With((long)x.Action).With(x.Parent).With(x.PermissionSet); break; }
            case TableIndex.StandAloneSig:
                With(r.GetStandaloneSignature(StandaloneSignatureHandle(n)).Signature); break;
            case TableIndex.Event:
                {
                    var x = r.GetEventDefinition(EventDefinitionHandle(n));
                    var accessors = x.GetAccessors();
                    With((long)x.Attributes).With(x.Name).With(x.Type).With(accessors.Adder).With(accessors.Remover).With(accessors.Raiser);
                    break;
                }
            case TableIndex.Property:
                {
                    var x = r.GetPropertyDefinition(PropertyDefinitionHandle(n));
                    var accessors = x.GetAccessors();
                    With((long)x.Attributes).With(x.Name).With(x.Signature).With(accessors.Getter).With(accessors.Setter);
                    break;
                }
            case TableIndex.MethodImpl:
                { var x = r.GetMethodImplementation(MethodImplementationHandle(n)); With(x.Type).With(x.MethodBody).With(x.MethodDeclaration); break; }
            case TableIndex.ModuleRef:
                With(r.GetModuleReference(ModuleReferenceHandle(n)).Name); break;
            case TableIndex.TypeSpec:
                With(r.GetTypeSpecification(TypeSpecificationHandle(n)).Signature); break;
            case TableIndex.Assembly:
                { var x = r.GetAssemblyDefinition(); With((long)x.HashAlgorithm).With(x.Version).With((long)x.Flags).With(x.PublicKey).With(x.Name).With(x.Culture); break; }
            case TableIndex.AssemblyRef:
                { var x = r.GetAssemblyReference(AssemblyReferenceHandle(n)); With(x.Version).With((long)x.Flags).With(x.PublicKeyOrToken).With(x.Name).With(x.Culture).With(x.HashValue); break; }
            case TableIndex.File:
                { var x = r.GetAssemblyFile(AssemblyFileHandle(n)); With(x.ContainsMetadata ? 1 : 0).With(x.Name).With(x.HashValue); break; }
            case TableIndex.ExportedType:
                { var x = r.GetExportedType(ExportedTypeHandle(n)); With((long)x.Attributes).With(x.Name).With(x.Namespace).With(x.Implementation); break; }
            case TableIndex.ManifestResource:
                { var x = r.GetManifestResource(ManifestResourceHandle(n)); With(x.Offset).With((long)x.Attributes).With(x.Name).With(x.Implementation); break; }
            case TableIndex.GenericParam:
                { var x = r.GetGenericParameter(GenericParameterHandle(n)); With(x.Index).With((long)x.Attributes).With(x.Parent).With(x.Name); break; }
            case TableIndex.MethodSpec:
                { var x = r.GetMethodSpecification(MethodSpecificationHandle(n)); With(x.Method).With(x.Signature); break; }
            case TableIndex.GenericParamConstraint:
                { var x = r.GetGenericParameterConstraint(GenericParameterConstraintHandle(n)); With(x.Parameter).With(x.Type); break; }
        }
        return hash.ToHashCode();
    }
}
