//! Moved to `fsharp::functions`.

pub(crate) use crate::fsharp::functions::{FunctionCall, arity_of, function_call, is_fsharp_list};
