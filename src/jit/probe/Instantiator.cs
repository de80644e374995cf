// Chooses type arguments for generic code, which the JIT compiles once for references and once for each value type.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;

sealed class Instantiator
{
    // One for each way of passing a value: an integer register, a reference, a floating-point register, the stack.
    static readonly Type[] Favourites = { typeof(int), typeof(string), typeof(double), typeof((long, long, long, long)) };

    // For constraints that no favourite meets.
    static readonly Type[] Spares =
    {
        typeof(object), typeof(Guid), typeof(DayOfWeek), typeof(Exception), typeof(Action), typeof(MemoryStream),
        typeof(List<>.Enumerator), typeof(List<>), typeof(ArraySegment<>),
    };

    const int MostAttempts = 20_000;

    readonly Lazy<Type[]> ownTypes;
    int attempts;

    public Instantiator(Module module) => ownTypes = new(() => LoadableTypes(module));

    // Arguments for the type's parameters, then the method's. Code that is not generic has one, empty, instantiation.
    public List<Type[]> For(MethodBase method)
    {
        Type[] parameters = TypeParameters(method).Concat(method.IsGenericMethod ? method.GetGenericArguments() : Type.EmptyTypes).ToArray();
        var found = new List<Type[]>();
        foreach (Type favourite in Favourites)
        {
            attempts = 0;
            var arguments = new Type[parameters.Length];
            if (Choose(parameters, arguments, 0, favourite) && !found.Any(arguments.SequenceEqual))
                found.Add(arguments);
        }
        return found;
    }

    public static MethodBase Close(MethodBase method, Type[] arguments)
    {
        int split = TypeParameters(method).Length;
        if (split > 0)
            method = MethodBase.GetMethodFromHandle(method.MethodHandle, method.DeclaringType.MakeGenericType(arguments[..split]).TypeHandle);
        return method.IsGenericMethod ? ((MethodInfo)method).MakeGenericMethod(arguments[split..]) : method;
    }

    static Type[] TypeParameters(MethodBase method) => method.DeclaringType?.GetGenericArguments() ?? Type.EmptyTypes;

    // Backtracks, since a constraint may name other parameters, as in `E : IEnumerator<T>`.
    bool Choose(Type[] parameters, Type[] arguments, int next, Type favourite)
    {
        if (next == parameters.Length)
            return true;
        foreach (Type candidate in Candidates(parameters, arguments, next, favourite))
        {
            if (++attempts > MostAttempts)
                break;
            if (candidate == null || !HasKind(parameters[next], candidate))
                continue;
            arguments[next] = candidate;
            if (MeetsConstraints(parameters, arguments) && Choose(parameters, arguments, next + 1, favourite))
                return true;
            arguments[next] = null;
        }
        return false;
    }

    IEnumerable<Type> Candidates(Type[] parameters, Type[] arguments, int next, Type favourite)
    {
        yield return favourite;
        // An interface or a class meets the constraint that names it.
        Type[] constraints = parameters[next].GetGenericParameterConstraints()
            .Select(constraint => Substitute(constraint, parameters, arguments))
            .Where(constraint => constraint?.ContainsGenericParameters == false).ToArray();
        IEnumerable<Type> others = Favourites.Concat(Spares).Concat(constraints).Concat(ownTypes.Value);
        foreach (Type type in others.OrderBy(type => type.IsValueType != favourite.IsValueType))
            yield return type.IsGenericTypeDefinition ? TryMake(type, Array.ConvertAll(type.GetGenericArguments(), _ => favourite)) : type;
    }

    static bool HasKind(Type parameter, Type candidate)
    {
        GenericParameterAttributes wanted = parameter.GenericParameterAttributes;
        if (candidate.IsByRefLike)
            return false;
        if (candidate.IsValueType)
            return !wanted.HasFlag(GenericParameterAttributes.ReferenceTypeConstraint);
        return !wanted.HasFlag(GenericParameterAttributes.NotNullableValueTypeConstraint)
            && (!wanted.HasFlag(GenericParameterAttributes.DefaultConstructorConstraint)
                || (!candidate.IsAbstract && candidate.GetConstructor(Type.EmptyTypes) != null));
    }

    // Judges the constraints whose parameters all have arguments so far.
    static bool MeetsConstraints(Type[] parameters, Type[] arguments) =>
        parameters.Zip(arguments).All(pair => pair.Second == null || pair.First.GetGenericParameterConstraints().All(constraint =>
            Substitute(constraint, parameters, arguments) is Type closed
                && (closed.ContainsGenericParameters || closed.IsAssignableFrom(pair.Second))));

    // Null if the arguments break the constraints of `type` itself.
    static Type Substitute(Type type, Type[] parameters, Type[] arguments)
    {
        if (type.IsGenericParameter)
            return Array.IndexOf(parameters, type) is >= 0 and int index ? arguments[index] ?? type : type;
        if (!type.ContainsGenericParameters)
            return type;
        if (type.IsArray)
        {
            Type element = Substitute(type.GetElementType(), parameters, arguments);
            return type.IsSZArray ? element?.MakeArrayType() : element?.MakeArrayType(type.GetArrayRank());
        }
        Type[] inner = Array.ConvertAll(type.GetGenericArguments(), argument => Substitute(argument, parameters, arguments));
        return inner.Any(argument => argument?.ContainsGenericParameters == true) ? type : TryMake(type.GetGenericTypeDefinition(), inner);
    }

    static Type TryMake(Type definition, Type[] arguments)
    {
        try
        {
            return definition.MakeGenericType(arguments);
        }
        catch (Exception error) when (error is ArgumentException or TypeLoadException or FileNotFoundException)
        {
            return null;
        }
    }

    static Type[] LoadableTypes(Module module)
    {
        try
        {
            return module.GetTypes();
        }
        catch (ReflectionTypeLoadException error)
        {
            return error.Types.OfType<Type>().ToArray();
        }
    }
}
