//! The functions of `Seq`, `List` and `Array`, each by its role in a pipeline.

use super::names::{CoreType, core_name};
use crate::model::{MethodRef, Primitive, Program, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Module {
    Seq,
    List,
    Array,
}

/// What gives items. The sequences that it takes are its last arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Range,
    Init,
    InitInfinite,
    Unfold,
    Replicate,
    Map,
    MapIndexed,
    Indexed,
    Filter,
    Choose,
    Collect,
    Concat,
    Append,
    Take,
    TakeWhile,
    Truncate,
    Skip,
    SkipWhile,
    Pairwise,
    Zip,
    Map2,
    Scan,
    Distinct,
    DistinctBy,
    Convert,
}

/// What takes the items of its last argument, and gives something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sink {
    Fold,
    Reduce,
    Iterate,
    IterateIndexed,
    Length,
    IsEmpty,
    Exists,
    ForAll,
    Find,
    TryFind,
    Pick,
    TryPick,
    Head,
    TryHead,
    FindIndex,
    TryFindIndex,
    Last,
    TryLast,
    Join,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Stage(Stage),
    Sink(Sink),
    /// It returns its argument.
    Same,
}

/// By compiled name, in each module that has it.
const STAGES: &[(&str, Stage)] = &[
    ("Initialize", Stage::Init),
    ("InitializeInfinite", Stage::InitInfinite),
    ("Unfold", Stage::Unfold),
    ("Replicate", Stage::Replicate),
    ("Map", Stage::Map),
    ("MapIndexed", Stage::MapIndexed),
    ("Indexed", Stage::Indexed),
    ("Filter", Stage::Filter),
    ("Where", Stage::Filter),
    ("Choose", Stage::Choose),
    ("Collect", Stage::Collect),
    ("Concat", Stage::Concat),
    ("Append", Stage::Append),
    ("Take", Stage::Take),
    ("TakeWhile", Stage::TakeWhile),
    ("Truncate", Stage::Truncate),
    ("Skip", Stage::Skip),
    ("SkipWhile", Stage::SkipWhile),
    ("Pairwise", Stage::Pairwise),
    ("Zip", Stage::Zip),
    ("Map2", Stage::Map2),
    ("Scan", Stage::Scan),
    ("Distinct", Stage::Distinct),
    ("DistinctBy", Stage::DistinctBy),
    ("ToSeq", Stage::Convert),
    ("ToList", Stage::Convert),
    ("ToArray", Stage::Convert),
    ("OfSeq", Stage::Convert),
    ("OfList", Stage::Convert),
    ("OfArray", Stage::Convert),
];

const SINKS: &[(&str, Sink)] = &[
    ("Fold", Sink::Fold),
    ("Reduce", Sink::Reduce),
    ("Iterate", Sink::Iterate),
    ("IterateIndexed", Sink::IterateIndexed),
    ("Length", Sink::Length),
    ("IsEmpty", Sink::IsEmpty),
    ("Exists", Sink::Exists),
    ("ForAll", Sink::ForAll),
    ("Find", Sink::Find),
    ("TryFind", Sink::TryFind),
    ("Pick", Sink::Pick),
    ("TryPick", Sink::TryPick),
    ("Head", Sink::Head),
    ("TryHead", Sink::TryHead),
    ("FindIndex", Sink::FindIndex),
    ("TryFindIndex", Sink::TryFindIndex),
    ("Last", Sink::Last),
    ("TryLast", Sink::TryLast),
];

/// What compares the items, or their keys, with the comparer of their type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyed {
    Sort,
    SortInPlace,
    Distinct,
    Group,
    Count,
}

const KEYED: &[(&str, Keyed)] = &[
    ("Sort", Keyed::Sort),
    ("SortBy", Keyed::Sort),
    ("SortInPlace", Keyed::SortInPlace),
    ("SortInPlaceBy", Keyed::SortInPlace),
    ("Distinct", Keyed::Distinct),
    ("DistinctBy", Keyed::Distinct),
    ("GroupBy", Keyed::Group),
    ("CountBy", Keyed::Count),
];

impl Keyed {
    /// A quick test, which [`Self::of`] must confirm.
    pub fn may_be_named(name: &str) -> bool {
        KEYED.iter().any(|it| it.0 == name)
    }

    pub fn of(program: &Program, method: &MethodRef) -> Option<Self> {
        KEYED.iter().find(|it| it.0 == &*method.name && is_of_collections(program, method)).map(|it| it.1)
    }
}

pub(crate) const TOP_LEVEL: CoreType<'static> = CoreType::in_core(&["ExtraTopLevelOperators"]);
pub(crate) const SEQ: CoreType<'static> = CoreType::in_collections(&["SeqModule"]);
pub(crate) const RANGES: CoreType<'static> = CoreType::in_core(&["Operators", "OperatorIntrinsics"]);

impl Module {
    /// The kind of collection that a type is.
    pub fn of(program: &Program, collection: &Type) -> Self {
        match collection {
            Type::Vector(_) => Self::Array,
            _ if CoreType::LIST.is(program, collection) => Self::List,
            _ => Self::Seq,
        }
    }

    pub fn functions(self) -> CoreType<'static> {
        match self {
            Self::Seq => SEQ,
            Self::List => CoreType::in_collections(&["ListModule"]),
            Self::Array => CoreType::in_collections(&["ArrayModule"]),
        }
    }

    /// The struct that gathers items into one. It came with FSharp.Core 6.
    pub fn collector(self) -> CoreType<'static> {
        CoreType::in_compiler_services(if self == Self::List { &["ListCollector`1"] } else { &["ArrayCollector`1"] })
    }
}

pub(crate) fn is_of_collections(program: &Program, method: &MethodRef) -> bool {
    matches!(core_name(program, &method.owner), Some("SeqModule" | "ListModule" | "ArrayModule"))
}

pub(crate) fn item_of(collection: &Type) -> Option<Type> {
    match collection {
        Type::Vector(item) => Some(Type::clone(item)),
        Type::Primitive(Primitive::String) => Some(Type::Primitive(Primitive::Char)),
        _ => collection.arguments().first().cloned(),
    }
}

/// Whether F#'s equality of the type is the framework's. A scan does not know the type yet.
fn is_plain_key(key: Option<&Type>) -> bool {
    use Primitive::*;
    key.is_none_or(
        |key| matches!(key, Type::Primitive(it) if !matches!(it, Object | Single | Double | IntPtr | UIntPtr)),
    )
}

impl Role {
    /// A quick test, which [`Self::of`] must confirm.
    pub fn may_be_named(name: &str) -> bool {
        matches!(name, "RangeInt32" | "RangeInt64")
            || STAGES.iter().any(|it| it.0 == name)
            || SINKS.iter().any(|it| it.0 == name)
    }

    pub fn of(program: &Program, method: &MethodRef) -> Option<Self> {
        let name = &*method.name;
        match (core_name(program, &method.owner)?, name) {
            ("Operators", "CreateSequence") | ("SeqModule", "OfList") | ("ListModule", "ToSeq") => Some(Self::Same),
            ("OperatorIntrinsics", "RangeInt32" | "RangeInt64") => Some(Self::Stage(Stage::Range)),
            // The compiler writes these for `List.length` and `List.isEmpty`.
            ("FSharpList`1", "get_Length") => Some(Self::Sink(Sink::Length)),
            ("FSharpList`1", "get_IsEmpty") => Some(Self::Sink(Sink::IsEmpty)),
            ("StringModule", "Concat") => Some(Self::Sink(Sink::Join)),
            _ if !is_of_collections(program, method) => None,
            (module, "Distinct" | "DistinctBy") if module != "SeqModule" || !is_plain_key(method.arguments.last()) => {
                None
            }
            _ => (STAGES.iter().find(|it| it.0 == name).map(|it| Self::Stage(it.1)))
                .or_else(|| SINKS.iter().find(|it| it.0 == name).map(|it| Self::Sink(it.1))),
        }
    }
}

impl Stage {
    pub fn input_count(self) -> usize {
        match self {
            Self::Range | Self::Init | Self::InitInfinite | Self::Unfold | Self::Replicate => 0,
            Self::Append | Self::Zip | Self::Map2 => 2,
            _ => 1,
        }
    }

    /// Which argument is its function, and how many arguments that is given.
    pub fn function(self) -> Option<(usize, usize)> {
        match self {
            Self::Init => Some((1, 1)),
            Self::MapIndexed | Self::Map2 | Self::Scan => Some((0, 2)),
            Self::InitInfinite | Self::Unfold | Self::Map | Self::Filter | Self::Choose | Self::Collect => Some((0, 1)),
            Self::TakeWhile | Self::SkipWhile | Self::DistinctBy => Some((0, 1)),
            _ => None,
        }
    }

    /// Whether it throws at once if its first argument is negative.
    pub fn needs_count(self) -> bool {
        matches!(self, Self::Init | Self::Replicate | Self::Take)
    }

    /// Whether it may throw because an input is too short.
    pub fn may_run_short(self, module: Module) -> bool {
        matches!(self, Self::Take | Self::Skip) || (module != Module::Seq && matches!(self, Self::Zip | Self::Map2))
    }

    /// Whether it may leave items of an input unread, and not throw.
    pub fn stops_early(self, module: Module) -> bool {
        matches!(self, Self::Take | Self::Truncate | Self::TakeWhile)
            || (module == Module::Seq && matches!(self, Self::Zip | Self::Map2))
    }

    /// In `Seq`, these are written as `seq { use e = ... }`: they open their input late, and dispose of it as they end.
    pub fn owns_input(self) -> bool {
        use Stage::*;
        matches!(self, Take | TakeWhile | Truncate | Skip | SkipWhile | Pairwise | Scan | Distinct | DistinctBy)
    }

    /// In `List`, whether its result never shares a cell with its input.
    pub fn is_fresh(self) -> bool {
        use Stage::*;
        matches!(self, Init | Unfold | Map | MapIndexed | Choose | Scan)
    }
}

impl Sink {
    /// How many arguments its first, a function, is given.
    pub fn function(self) -> Option<usize> {
        match self {
            Self::Fold | Self::Reduce | Self::IterateIndexed => Some(2),
            Self::Length | Self::IsEmpty | Self::Head | Self::TryHead | Self::Last | Self::TryLast | Self::Join => None,
            _ => Some(1),
        }
    }

    pub fn stops_early(self) -> bool {
        use Sink::*;
        !matches!(self, Fold | Reduce | Iterate | IterateIndexed | Length | Last | TryLast | Join)
    }
}

/// Whether the method starts a walk through a `seq`.
pub(crate) fn is_walk(program: &Program, callee: &MethodRef) -> bool {
    &*callee.name == "GetEnumerator"
        && program.library_name(&callee.owner, "System.Collections.Generic") == Some("IEnumerable`1")
}

/// Whether the method gives a sequence that does its work when it is walked, and can be walked again.
pub(crate) fn is_lazy_stage(program: &Program, callee: &MethodRef) -> bool {
    matches!(Role::of(program, callee), Some(Role::Stage(_)))
        && Module::of(program, &callee.result_type()) == Module::Seq
}
