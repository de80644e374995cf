//! Weaving beside other tools that rewrite assemblies.
