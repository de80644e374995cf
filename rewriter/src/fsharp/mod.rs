//! What FSharp.Core's types and functions mean.
