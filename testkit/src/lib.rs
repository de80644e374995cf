//! Finds .NET SDKs, and builds and runs F# programs.
