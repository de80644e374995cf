//! The functions of the `Seq`, `List` and `Array` modules.
