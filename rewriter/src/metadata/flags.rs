//! The attribute bits of types, methods and fields (II.23.1).

use bitflags::bitflags;

/// Who may use a member. The numbers are those of the low three bits of method and field flags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    CompilerControlled = 0,
    Private = 1,
    FamilyAndAssembly = 2,
    Assembly = 3,
    Family = 4,
    FamilyOrAssembly = 5,
    Public = 6,
}

impl Access {
    fn of_member(flags: u32) -> Self {
        use Access::*;
        [CompilerControlled, Private, FamilyAndAssembly, Assembly, Family, FamilyOrAssembly, Public, Private]
            [flags as usize & 7]
    }
}

bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct TypeFlags: u32 {
        /// A value of the visibility field, like `NESTED_ASSEMBLY`; test it with [`TypeFlags::access`].
        const PUBLIC = 0x1;
        const NESTED_ASSEMBLY = 0x5;
        const SEQUENTIAL_LAYOUT = 0x8;
        const EXPLICIT_LAYOUT = 0x10;
        const INTERFACE = 0x20;
        const ABSTRACT = 0x80;
        const SEALED = 0x100;
        const SERIALIZABLE = 0x2000;
        const HAS_SECURITY = 0x4_0000;
        const BEFORE_FIELD_INIT = 0x10_0000;
        const _ = !0;
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct MethodFlags: u32 {
        /// A value of the access field; test it with [`MethodFlags::access`].
        const ASSEMBLY = 0x3;
        const PUBLIC = 0x6;
        const STATIC = 0x10;
        const FINAL = 0x20;
        const VIRTUAL = 0x40;
        const HIDE_BY_SIG = 0x80;
        const NEW_SLOT = 0x100;
        const STRICT = 0x200;
        const ABSTRACT = 0x400;
        const SPECIAL_NAME = 0x800;
        const RT_SPECIAL_NAME = 0x1000;
        const PINVOKE = 0x2000;
        const HAS_SECURITY = 0x4000;
        const REQUIRE_SEC_OBJECT = 0x8000;
        const _ = !0;
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct ImplFlags: u32 {
        /// Either bit means that the body is not IL.
        const CODE_TYPE = 0x3;
        const NO_INLINING = 0x8;
        const SYNCHRONIZED = 0x20;
        const NO_OPTIMIZATION = 0x40;
        const AGGRESSIVE_INLINING = 0x100;
        const AGGRESSIVE_OPTIMIZATION = 0x200;
        const INTERNAL_CALL = 0x1000;
        const ASYNC = 0x2000;
        const _ = !0;
    }

    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct FieldFlags: u32 {
        /// A value of the access field; test it with [`FieldFlags::access`].
        const ASSEMBLY = 0x3;
        const STATIC = 0x10;
        const INIT_ONLY = 0x20;
        const LITERAL = 0x40;
        const HAS_RVA = 0x100;
        const _ = !0;
    }
}

impl TypeFlags {
    /// A top-level type is `Public` or `Assembly`.
    pub fn access(self) -> Access {
        use Access::*;
        [Assembly, Public, Public, Private, Family, Assembly, FamilyAndAssembly, FamilyOrAssembly]
            [self.bits() as usize & 7]
    }
}

impl MethodFlags {
    pub fn access(self) -> Access {
        Access::of_member(self.bits())
    }
}

impl FieldFlags {
    pub fn access(self) -> Access {
        Access::of_member(self.bits())
    }
}
