/// A library that the program is run without.
module Extras

[<System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)>]
let mend (count: int) = -count
