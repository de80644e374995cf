System.Console.WriteLine(Lib.size(Microsoft.FSharp.Collections.ListModule.Singleton(1)));
