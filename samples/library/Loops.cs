using System.Collections.Generic;
using System.Runtime.CompilerServices;

/// <summary>What a C# programmer would write in place of a fold.</summary>
public static class Loops
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Sum(List<int> items)
    {
        var sum = 0;
        foreach (var item in items)
            sum += item;
        return sum;
    }
}
